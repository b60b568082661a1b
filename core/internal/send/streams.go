package send

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/wake"
)

// streams owns the sending ends of a task's streams. Each change is made on a copy, stored,
// and only then adopted, all under one lock, so that memory is never ahead of the store.
// Its other methods are in streams_*.go.
type streams struct {
	env    *env
	doubts doubtReporter
	// yielded is raised when a stream is left to a twin.
	yielded wake.Signal

	// mu guards each stream but for its route. The list itself never changes.
	mu   sync.Mutex
	list []*stream
	// commits has the times of the latest.
	commits []time.Time
}

// A stream is the sending end of one stream.
type stream struct {
	route *route.Stream
	store.OutStream

	// probeAt is when the next probe is due, and zero if none is.
	probeAt      time.Time
	probeBackoff retry.Backoff
	// probing is set from when a probe is asked for until it is confirmed.
	probing bool
	// signedAt is when the recipient last signed for a packet.
	signedAt time.Time
	// retryAt delays publishing after a failure.
	retryAt      time.Time
	retryBackoff retry.Backoff
	// local is held by a failure to publish, and remote by the recipient.
	local, remote *monitor.Holder
	doubts        recipientDoubts
	// kept is [store.Outbox.Kept].
	kept bool
}

func (s *stream) place() monitor.Place { return monitor.Place{Task: s.route.Task, Peer: s.route.To} }

func (s *stream) probeNow() { s.probeAt, s.probing = time.Now(), true }

func (s *stream) cancelProbe() { s.probeAt, s.probing = time.Time{}, false }

// loadStreams reads a task's streams, and stores those that are new.
func loadStreams(e *env) (*streams, error) {
	stored, err := e.outbox.Streams()
	if err != nil {
		return nil, err
	}
	ss := &streams{env: e, doubts: doubtReporter{e}, yielded: wake.NewSignal()}
	var fresh []*store.OutStream
	for _, r := range e.Routes {
		s := &stream{route: r, retryBackoff: retry.Standard(), probeBackoff: retry.Backoff{Min: time.Second, Max: 2 * time.Minute}}
		s.local, s.remote = e.Holds.Holder(s.place()), e.Holds.Holder(s.place())
		if i := slices.IndexFunc(stored, func(old store.OutStream) bool { return old.Recipient == r.To }); i >= 0 {
			s.OutStream = stored[i]
		} else {
			// A recipient added later starts with a copy of what the others have had.
			s.OutStream = store.OutStream{Recipient: r.To, Sender: delivery.Sender{Epoch: store.Clock()}, Copying: len(stored) > 0}
			fresh = append(fresh, &s.OutStream)
		}
		if s.kept, err = e.outbox.Kept(r.To); err != nil {
			return nil, err
		}
		// Only a receipt can tell that nothing waits beyond a hub, or for a held table.
		s.Passing = (r.Onward != "" && s.Last > 0) || (s.kept && !s.Retired)
		if !s.Retired {
			s.probeNow()
		}
		ss.list = append(ss.list, s)
	}
	for _, old := range stored {
		s := ss.find(old.Recipient)
		if s == nil && (old.Signed < old.Last || old.Copying) {
			e.Log.Warn("a node that is no longer a recipient is still waited for, so the source deletes and archives nothing; xflow retire gives it up",
				"task", e.task, "peer", old.Recipient, "packets", old.Last-old.Signed)
		}
		if s == nil || s.Retired {
			err = ss.doubts.forget(old.Recipient)
		} else {
			s.doubts, err = ss.doubts.recall(old.Recipient)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(fresh) > 0 {
		err = e.outbox.Save(fresh...)
	}
	return ss, err
}

// find returns a recipient's stream, or nil. It needs no lock.
func (ss *streams) find(recipient string) *stream {
	for _, s := range ss.list {
		if s.route.To == recipient {
			return s
		}
	}
	return nil
}

func (ss *streams) snapshot() []StreamState {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	states := make([]StreamState, len(ss.list))
	for i, s := range ss.list {
		states[i] = StreamState{
			Route: s.route, OutStream: s.OutStream, Remaining: s.remaining(), Doubts: s.doubts.count,
			Hold: ss.env.Holds.Oldest(s.place()), HeldRemotely: s.remote.Held() && !s.local.Held(),
		}
	}
	return states
}

// owedCopies returns the streams that wait for a fresh copy.
func (ss *streams) owedCopies() (owed []store.OutStream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.list {
		if s.Copying {
			owed = append(owed, s.OutStream)
		}
	}
	return owed
}

// commit numbers the packets of drafts in each of their streams, and stores them with their
// checkpoints in one transaction. It then calls committed, before anything can be published.
// A packet that went to nobody is left with no ID.
func (ss *streams) commit(drafts []*draft, committed func(active []*route.Stream)) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	next := make([]*store.OutStream, len(ss.list))
	for i, s := range ss.list {
		next[i] = new(s.OutStream)
	}
	batches := make([]store.Batch, len(drafts))
	for i, d := range drafts {
		batches[i] = d.address(next)
	}
	if err := ss.env.outbox.Commit(batches, next); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	var active []*route.Stream
	for i, s := range ss.list {
		s.OutStream = *next[i]
		if !s.Retired {
			active = append(active, s.route)
		}
	}
	ss.noteCommit(time.Now())
	committed(active)
	ss.env.wakePublisher.Raise()
	return nil
}

// awaitWrites returns once a change that is being stored has been.
func (ss *streams) awaitWrites() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
}

// An Alteration changes the stored streams to one recipient, as an operator's retire or resync does.
type Alteration struct {
	Recipient string
	// Concerns reports whether Change may touch a task.
	Concerns func(task string) bool
	Change   func() error
}

// Alter makes an alteration while no stream of tasks moves, and then has them take up what
// is stored. Calls that have a task in common must not overlap.
func Alter(tasks []*Task, a Alteration) error {
	for _, t := range tasks {
		t.streams.mu.Lock()
		defer t.streams.mu.Unlock()
	}
	err := a.Change()
	for _, t := range tasks {
		if s := t.streams.find(a.Recipient); s != nil && a.Concerns(t.Name()) {
			err = errors.Join(err, t.streams.reload(s))
		}
	}
	return err
}

// resync starts a fresh copy for a recipient that is not retired.
func (ss *streams) resync(recipient, reason string) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.find(recipient)
	if s.Retired {
		return nil
	}
	ss.env.Store.Log(store.Event{Action: store.Resync, Task: ss.env.task, Peer: recipient, Detail: reason})
	_, err := ss.env.outbox.Resync(recipient)
	return errors.Join(err, ss.reload(s))
}

// reload takes a stream from the store again. It needs the lock.
func (ss *streams) reload(s *stream) error {
	stored, err := ss.env.outbox.Streams()
	for _, now := range stored {
		if now.Recipient == s.Recipient {
			s.OutStream = now
		}
	}
	s.local.Release()
	s.remote.Release()
	if s.Retired {
		s.cancelProbe()
		err = errors.Join(err, ss.doubts.hear(s.Recipient, &s.doubts, 0))
	} else {
		s.probeNow()
	}
	ss.env.wakeReader.Raise()
	ss.env.roomFreed.Raise()
	ss.env.wakePublisher.Raise()
	ss.env.askForTokens()
	return err
}
