package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/cutover"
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
	Wait    Action = "wait"
	Cutover Action = "cutover"
	Pause   Action = "pause"
	Resume  Action = "resume"
	// List names the tables of a stream's source, which may have none.
	List Action = "list"
)

// A Request reaches a running node through its state folder.
type Request struct {
	Action Action `json:"action"`
	// Retire has no Task, and may have a Pipeline. Pause and Resume have only that.
	Task      string `json:"task,omitempty"`
	Pipeline  string `json:"pipeline,omitempty"`
	Recipient string `json:"recipient"`
	// Tables, unless it is empty, keeps a comparison or a Resync to some.
	Tables []string `json:"tables,omitempty"`
	// Patience is how long a Wait or a Cutover bears a hold, and QuietPeriod how long a Cutover watches for writes.
	Patience    time.Duration `json:"patience,omitempty"`
	QuietPeriod time.Duration `json:"quiet_period,omitempty"`
	// Pending is filled in by the node, with what it is waiting for.
	Pending []string `json:"pending,omitempty"`
}

// someTables ends the stored action of a request that has Tables. An older node, which would
// pass over those and act on every table, then refuses it.
const someTables = " some tables"

// About returns the request as it is stored for one stream.
func (r Request) About(task, recipient string) Request {
	r.Task, r.Recipient = task, recipient
	if len(r.Tables) > 0 {
		r.Action += someTables
	}
	return r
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
	// Known is set if there was a stream to resync, or if a Pause or a Resume has changed anything.
	Known bool `json:"known,omitempty"`
	// Busy is set if work that began before a Pause has yet to end.
	Busy bool `json:"busy,omitempty"`
	// Copied has the tables of a Resync of some.
	Copied []string `json:"copied,omitempty"`
	// Listed has the tables of a List.
	Listed []string `json:"listed,omitempty"`
	// IsRetired is set if the recipient is.
	IsRetired bool            `json:"is_retired,omitempty"`
	Status    catchup.Status  `json:"status,omitzero"`
	Cutover   cutover.Outcome `json:"cutover,omitzero"`
}

// Alter does a Resync, a Retire, a Pause or a Resume to the state of a node that is not running.
func Alter(s *store.Store, r Request) (reply Reply, err error) {
	switch r.Action {
	case Pause, Resume:
		reply.Known, err = s.Pauses().Set(r.Pipeline, r.Action == Pause)
	case Retire:
		reply.Retired, err = s.Retire(r.Recipient, r.Pipeline)
		s.Log(store.Event{Action: store.Retiring, Peer: r.Recipient, Detail: fmt.Sprintf("%d packets dropped", reply.Retired.Packets)})
	default:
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
func (rs *requests) poll(ctx context.Context, wg *sync.WaitGroup) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.polled = true
	waiting, err := rs.env.store.Requests()
	if err != nil {
		return err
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
	return nil
}

func (rs *requests) answer(ctx context.Context, w store.Request) {
	var r Request
	var reply Reply
	err := json.Unmarshal(w.Request, &r)
	if err == nil {
		reply, err = rs.perform(ctx, r, rs.teller(w.ID, r))
	}
	// The pipeline that takes its place goes on with it.
	if errors.Is(err, errRestarted) && r.Action == Wait {
		return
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

// teller returns a function that tells a command what its request is waiting for.
func (rs *requests) teller(id int64, r Request) func(pending []string) {
	return func(pending []string) {
		if slices.Equal(pending, r.Pending) {
			return
		}
		r.Pending = pending
		if text, err := json.Marshal(r); err == nil {
			// The command can do without it.
			_ = rs.env.store.Amend(id, text)
		}
	}
}

func (rs *requests) perform(ctx context.Context, r Request, tell func(pending []string)) (Reply, error) {
	r.Action = Action(strings.TrimSuffix(string(r.Action), someTables))
	v := rs.env.view.Load()
	to := v.recipient(r.Task, r.Recipient)
	switch {
	case r.Action == Retire:
		return rs.alter(r)
	case r.Action == Pause || r.Action == Resume:
		return rs.pause(ctx, r)
	case to == nil:
		return Reply{}, fmt.Errorf("the running node has no stream of %s to %s; it has not read the present files", r.Task, r.Recipient)
	case r.Action == Resync && len(r.Tables) == 0:
		return rs.alter(r)
	case to.HasSource():
		return command{Request: r, env: rs.env, task: v.tasks[r.Task], to: to, tell: tell}.run(ctx)
	}
	return Reply{}, fmt.Errorf("the running node cannot %s", r.Action)
}

// quietPatience is how long a Pause waits for the work that is under way.
const quietPatience = 30 * time.Second

// pause does a Pause or a Resume.
func (rs *requests) pause(ctx context.Context, r Request) (Reply, error) {
	resume := rs.pauseAlterations()
	reply, err := Alter(rs.env.store, r)
	p := rs.env.view.Load().pipeline(r.Pipeline)
	if err == nil && p != nil {
		p.setPaused(r.Action == Pause)
	}
	resume()
	if err == nil && p != nil && r.Action == Pause {
		ctx, cancel := context.WithTimeout(ctx, quietPatience)
		defer cancel()
		reply.Busy = !p.pause.AwaitQuiet(ctx)
	}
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
