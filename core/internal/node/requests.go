package node

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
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

// concerns reports whether a Resync or a Retire may change a task's streams.
func (r Request) concerns(task string) bool {
	if r.Action == Retire {
		return r.Pipeline == "" || strings.HasPrefix(task, r.Pipeline+"/")
	}
	return r.Task == task
}

// A Reply has what its request's action gives.
type Reply struct {
	Error   string               `json:"error,omitempty"`
	Tables  []verify.TableReport `json:"tables,omitempty"`
	Retired store.Retired        `json:"retired"`
	// Known is set if there was a stream to resync.
	Known bool `json:"known,omitempty"`
}

// Alter does a Resync or a Retire to the state of a node that is not running.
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

// requests answers those that commands leave in a node's store.
type requests struct {
	env *env
	// altering is held while every task's streams are locked, or a reload reads them.
	altering sync.Mutex

	mu     sync.Mutex
	active map[int64]context.CancelFunc
	// polled is set once the node has looked for any.
	polled bool
}

func newRequests(e *env) *requests { return &requests{env: e, active: map[int64]context.CancelFunc{}} }

func (rs *requests) busy() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return !rs.polled || len(rs.active) > 0
}

// pauseAlterations keeps any Resync or Retire waiting until resume is called.
func (rs *requests) pauseAlterations() (resume func()) {
	rs.altering.Lock()
	return rs.altering.Unlock
}

// poll starts the requests that are new, in wg, and stops those that were withdrawn.
func (rs *requests) poll(ctx context.Context, wg *sync.WaitGroup) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.polled = true
	waiting, err := rs.env.store.Requests()
	if err != nil {
		rs.env.log.Warn("cannot look for commands", "cause", err)
		return
	}
	for id, cancel := range rs.active {
		if !slices.ContainsFunc(waiting, func(w store.Request) bool { return w.ID == id }) {
			cancel()
		}
	}
	for _, w := range waiting {
		if rs.active[w.ID] != nil {
			continue
		}
		asked, cancel := context.WithCancel(ctx)
		rs.active[w.ID] = cancel
		wg.Go(func() {
			defer cancel()
			rs.answer(asked, w)
			rs.mu.Lock()
			defer rs.mu.Unlock()
			delete(rs.active, w.ID)
		})
	}
}

func (rs *requests) answer(ctx context.Context, w store.Request) {
	var r Request
	var reply Reply
	err := json.Unmarshal(w.Request, &r)
	if err == nil {
		reply, err = rs.perform(ctx, r)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	text, err := json.Marshal(reply)
	if err == nil && ctx.Err() == nil {
		err = rs.env.store.Answer(w.ID, text)
	}
	if err != nil {
		rs.env.log.Warn("cannot answer a command", "cause", err)
	}
}

func (rs *requests) perform(ctx context.Context, r Request) (Reply, error) {
	v := rs.env.view.Load()
	to := v.recipient(r.Task, r.Recipient)
	switch {
	case r.Action == Retire:
		return rs.alter(r)
	case to == nil:
		return Reply{}, fmt.Errorf("the running node has no stream of %s to %s; it has not read the present files", r.Task, r.Recipient)
	case r.Action == Resync:
		return rs.alter(r)
	case (r.Action == Verify || r.Action == Repair || r.Action == Reclaim) && to.HasSource():
		return rs.compare(ctx, v.tasks[r.Task], to, r.Action)
	}
	return Reply{}, fmt.Errorf("the running node cannot %s", r.Action)
}

func (rs *requests) compare(ctx context.Context, t outbound, to *send.Recipient, action Action) (reply Reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	verifier := &verify.Verifier{
		Route: to.Route, Sender: to, Via: rs.env.link, Answers: &rs.env.answers, Scratch: rs.env.scratch(),
		Doubts: t.blocks.Doubts(to.Route.Extract), Repair: action != Verify, Reclaim: action == Reclaim,
	}
	reply.Tables, err = t.source.auditor.Verify(ctx, verifier)
	return reply, err
}

func (rs *requests) alter(r Request) (reply Reply, err error) {
	defer rs.pauseAlterations()()
	var tasks []*send.Task
	for _, t := range rs.env.view.Load().tasks {
		tasks = append(tasks, t.Task)
	}
	change := func() (err error) {
		reply, err = Alter(rs.env.store, r)
		return err
	}
	err = send.Alter(tasks, send.Alteration{Recipient: r.Recipient, Concerns: r.concerns, Change: change})
	for _, p := range rs.env.view.Load().pipelines {
		for _, s := range p.sources() {
			s.auditor.Wake()
		}
	}
	return reply, err
}
