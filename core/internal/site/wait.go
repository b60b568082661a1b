package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/pause"
)

// A LongRequest may take any time, and outlasts restarts of its nodes.
type LongRequest struct {
	// Request is put to each stream's sender, with that stream's task and recipient.
	Request node.Request
	// Host is run if a sender is not running at the start. One that stops later is waited for.
	Host Host
	// Tell is given what is being waited for, several times a second.
	Tell func(pending []string)
}

// Await returns the replies in the order of the streams. Some may be empty if it fails.
func (r LongRequest) Await(ctx context.Context, streams []SentStream) ([]node.Reply, error) {
	ctx, end := context.WithCancelCause(ctx)
	var hosting sync.WaitGroup
	defer hosting.Wait()
	defer end(nil)
	replies := make([]node.Reply, len(streams))
	ids := make([]int64, len(streams))
	for i, s := range streams {
		id, err := s.Sender.ask(r.Request.About(s.Task, s.To))
		if err != nil {
			return replies, err
		}
		ids[i] = id
		// A request that stays lapses by itself.
		defer func() { _ = s.Sender.Store.Withdraw(id) }()
	}
	if slices.ContainsFunc(streams, func(s SentStream) bool { return !s.Sender.Running() }) {
		hosting.Go(func() {
			// Another process may have started the node meanwhile, and then answers.
			if err := r.Host(ctx); err != nil && !errors.Is(err, store.ErrInUse) {
				end(err)
			}
		})
	}
	for {
		pending, err := look(streams, ids, replies)
		if len(pending) == 0 {
			return replies, err
		}
		r.Tell(pending)
		if !pause.For(ctx, pollInterval) {
			return replies, errors.Join(context.Cause(ctx), err)
		}
	}
}

// look fills in the replies that have come, and says what the others wait for. Its error joins those of the replies.
func look(streams []SentStream, ids []int64, replies []node.Reply) (pending []string, errs error) {
	for i, s := range streams {
		text, err := s.Sender.Store.Reply(ids[i])
		if err != nil {
			return nil, err
		}
		if text == nil {
			pending = append(pending, s.Sender.pending(ids[i])...)
			continue
		}
		if replies[i], err = readReply(text); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s to %s: %w", s.From, s.To, err))
		}
	}
	slices.Sort(pending)
	return slices.Compact(pending), errs
}

// pending returns what the node last said that a request waits for. It is never empty.
func (c Client) pending(id int64) []string {
	if !c.Running() {
		return []string{c.Node + " is not running"}
	}
	var r node.Request
	// A note that cannot be read is only one that is missing.
	if text, err := c.Store.RequestText(id); err != nil || json.Unmarshal(text, &r) != nil || len(r.Pending) == 0 {
		return []string{c.Node + " has yet to begin"}
	}
	return r.Pending
}

// AwaitStart gives a node that has only just been started some time to take its state folder, so that
// a command which follows `xflow run &` does not take it first. running reports whether it has.
func AwaitStart(ctx context.Context, patience time.Duration, running func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !running() {
		if !pause.For(ctx, pollInterval) {
			return
		}
	}
}
