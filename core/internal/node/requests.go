package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
)

// An Action is what a command may ask of a node.
type Action string

// The actions.
const (
	Verify Action = "verify"
	Repair Action = "repair"
	// Reclaim is a Repair that also deletes extra rows which the target had before the pipeline.
	Reclaim Action = "reclaim"
	Resync  Action = "resync"
	Retire  Action = "retire"
)

// A Request reaches a running node through its state folder.
type Request struct {
	Action Action `json:"action"`
	// Retire has no Task, and may have a Pipeline.
	Task      string `json:"task,omitempty"`
	Pipeline  string `json:"pipeline,omitempty"`
	Recipient string `json:"recipient"`
}

// A Reply has what its request's action gives.
type Reply struct {
	Error   string        `json:"error,omitempty"`
	Tables  []TableReport `json:"tables,omitempty"`
	Retired store.Retired `json:"retired"`
	// Known is set if there was a stream to resync.
	Known bool `json:"known,omitempty"`
}

// Alter does a Resync or a Retire to the state of a node, while no stream of it moves.
func Alter(s *store.Store, r Request) (reply Reply, err error) {
	if r.Action == Retire {
		reply.Retired, err = s.Retire(r.Recipient, r.Pipeline)
		s.Log(store.Event{Action: store.Retiring, Peer: r.Recipient, Detail: fmt.Sprintf("%d packets dropped", reply.Retired.Packets)})
	} else {
		reply.Known, err = s.Outbox(r.Task).Resync(r.Recipient)
		s.Log(store.Event{Action: store.Resync, Task: r.Task, Peer: r.Recipient, Detail: "an operator asked for it"})
	}
	return reply, err
}

// requests tracks those that a node is working on.
type requests struct {
	mu     sync.Mutex
	active map[int64]context.CancelFunc
	// polled is set once the node has looked for any.
	polled bool
}

func (r *requests) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.polled || len(r.active) > 0
}

// serve starts the requests that are new, and stops those that were withdrawn.
func (n *Node) serve(ctx context.Context, wg *sync.WaitGroup) {
	r := &n.requests
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting, err := n.store.Requests()
	if r.polled = true; err != nil {
		n.log.Warn("cannot look for commands", "cause", err)
		return
	}
	for id, cancel := range r.active {
		if !slices.ContainsFunc(waiting, func(w store.Request) bool { return w.ID == id }) {
			cancel()
		}
	}
	for _, w := range waiting {
		if r.active[w.ID] != nil {
			continue
		}
		if r.active == nil {
			r.active = map[int64]context.CancelFunc{}
		}
		asked, cancel := context.WithCancel(ctx)
		r.active[w.ID] = cancel
		wg.Go(func() {
			defer cancel()
			n.answer(asked, w)
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.active, w.ID)
		})
	}
}

func (n *Node) answer(ctx context.Context, w store.Request) {
	var r Request
	var reply Reply
	err := json.Unmarshal(w.Request, &r)
	if err == nil {
		reply, err = n.perform(ctx, r)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	text, err := json.Marshal(reply)
	if err == nil && ctx.Err() == nil {
		err = n.store.Answer(w.ID, text)
	}
	if err != nil {
		n.log.Warn("cannot answer a command", "cause", err)
	}
}

func (n *Node) perform(ctx context.Context, r Request) (reply Reply, err error) {
	o := n.view().outgoing[r.Task]
	switch {
	case r.Action == Retire:
		return n.alter(r)
	case o == nil || o.stream(r.Recipient) == nil:
		return reply, fmt.Errorf("the running node has no stream of %s to %s; it has not read the present files", r.Task, r.Recipient)
	case r.Action == Resync:
		return n.alter(r)
	case (r.Action == Verify || r.Action == Repair || r.Action == Reclaim) && o.source != nil:
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(o.part.life, cancel)()
		reply.Tables, err = o.verify(ctx, r.Recipient, r.Action)
		return reply, err
	}
	return reply, fmt.Errorf("the running node cannot %s", r.Action)
}

// alter changes streams in the store, and then takes them up again.
func (n *Node) alter(r Request) (Reply, error) {
	n.altering.Lock()
	defer n.altering.Unlock()
	tasks := n.view().outgoing
	for _, o := range tasks {
		o.mu.Lock()
		defer o.mu.Unlock()
	}
	reply, err := Alter(n.store, r)
	for _, o := range tasks {
		if s := o.stream(r.Recipient); s != nil && (r.Task == o.task || (r.Action == Retire && (r.Pipeline == "" || r.Pipeline == o.pipeline.ID))) {
			err = errors.Join(err, o.reload(s))
		}
	}
	return reply, err
}

func (o *outgoing) reload(s *outStream) error {
	stored, err := o.outbox.Streams()
	for _, now := range stored {
		if now.Recipient == s.Recipient {
			s.OutStream = now
		}
	}
	s.local.set("")
	s.remote.set("")
	s.probeNow()
	if s.Retired {
		s.probeAt, s.probing = time.Time{}, false
		err = errors.Join(err, o.hearDoubts(s, 0))
	}
	for _, wake := range []signal{o.due, o.roomy, o.publishable} {
		wake.raise()
	}
	o.tokens.wake()
	return err
}
