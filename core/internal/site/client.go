package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/pause"
)

// pollInterval is how often a client looks for a node's answer.
const pollInterval = 100 * time.Millisecond

var errUnanswered = errors.New("the node stopped before it had answered")

// A Client reaches one node through its state folder, which it does not lock.
// Requests and replies are rows there.
type Client struct {
	Node  string
	Store *store.Store
}

// Running reports whether a process runs the node now.
func (c Client) Running() bool { return c.Store.Running() }

// Alter has a running node change its streams, or else changes them itself.
func (c Client) Alter(ctx context.Context, r node.Request) (node.Reply, error) {
	reply, err := c.alter(ctx, r)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", c.Node, err)
	}
	return reply, nil
}

func (c Client) alter(ctx context.Context, r node.Request) (node.Reply, error) {
	locked, err := store.Open(c.Store.Dir())
	if err == nil {
		reply, err := node.Alter(locked, r)
		return reply, errors.Join(err, locked.Close())
	}
	if !errors.Is(err, store.ErrInUse) {
		return node.Reply{}, err
	}
	id, err := c.ask(r)
	if err != nil {
		return node.Reply{}, err
	}
	return c.await(ctx, id, c.Running)
}

// ask leaves a request for the node, and returns its number.
func (c Client) ask(r node.Request) (int64, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return 0, err
	}
	return c.Store.Ask(text)
}

// await returns the reply to a request, which it withdraws however it ends. It gives
// up once alive reports false.
func (c Client) await(ctx context.Context, id int64, alive func() bool) (reply node.Reply, err error) {
	defer func() { err = errors.Join(err, c.Store.Withdraw(id)) }()
	for {
		// A node may answer and then stop, so this comes first.
		running := alive()
		text, err := c.Store.Reply(id)
		switch {
		case err != nil:
			return reply, err
		case text != nil:
			return readReply(text)
		case !running:
			return reply, errUnanswered
		case !pause.For(ctx, pollInterval):
			return reply, context.Cause(ctx)
		}
	}
}

func readReply(text []byte) (reply node.Reply, err error) {
	if err := json.Unmarshal(text, &reply); err != nil {
		return reply, err
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// Clients are those of the nodes that have run here.
type Clients []Client

// Close lets go of the state folders.
func (clients Clients) Close() {
	for _, c := range clients {
		// Every change has been committed by now.
		_ = c.Store.Close()
	}
}

// Find returns the client of a node.
func (clients Clients) Find(node string) (Client, bool) {
	i := slices.IndexFunc(clients, func(c Client) bool { return c.Node == node })
	if i < 0 {
		return Client{}, false
	}
	return clients[i], true
}

// Stopped names the nodes that are not running.
func (clients Clients) Stopped() (nodes []string) {
	for _, c := range clients {
		if !c.Running() {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

// A SentStream is a stream whose sender has state here.
type SentStream struct {
	*route.Stream
	Sender Client
	// Tables, unless it is empty, keeps what [AskSenders] asks to some.
	Tables []string
}

// Sent returns the streams of a pipeline that these nodes send, to one recipient unless that is empty.
func (clients Clients) Sent(c *config.Config, pipeline, to string) ([]SentStream, error) {
	p, err := FindPipeline(c, pipeline)
	if err != nil {
		return nil, err
	}
	var streams []SentStream
	var senders, recipients []string
	for _, s := range route.New(c).Streams {
		if s.Pipeline != p {
			continue
		}
		recipients = append(recipients, s.To)
		if to != "" && s.To != to {
			continue
		}
		senders = append(senders, s.From)
		if sender, here := clients.Find(s.From); here {
			streams = append(streams, SentStream{Stream: s, Sender: sender})
		}
	}
	switch {
	case len(senders) == 0:
		slices.Sort(recipients)
		return nil, usageError("pipeline %q sends nothing to %q. %s", pipeline, to, config.Suggest(to, slices.Compact(recipients)))
	case len(streams) == 0:
		return nil, usageError("this is done by the sender, %s, which has not run with this state folder; use its machine, or --state", senders[0])
	}
	return streams, nil
}

// Extracted is [Clients.Sent] for the streams that begin at a source. A recipient beyond a transforming hub is reached through the hub's.
func (clients Clients) Extracted(c *config.Config, p *config.Pipeline, to string) ([]SentStream, error) {
	streams, err := clients.Sent(c, p.Name, to)
	if err != nil {
		return nil, err
	}
	hub := streams[0]
	streams = slices.DeleteFunc(streams, func(s SentStream) bool { return s.From != s.Origin })
	if len(streams) == 0 {
		return nil, usageError("this is done where the source is, at %s, for all the recipients beyond %s together", hub.Origin, hub.From)
	}
	return streams, nil
}
