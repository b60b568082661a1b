package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// holdTimeout is how long [Recipient.CatchUp] bears a hold, and silenceTimeout how long
	// a recipient that signs for nothing.
	holdTimeout    = 10 * time.Second
	silenceTimeout = time.Minute
)

// A Recipient is a running task as it concerns one of its streams. It is what a comparison needs of a sender.
type Recipient struct {
	Route  *route.Stream
	reader *reader
	state  func() State
	// chores is where it leaves work for the reader.
	chores chan<- func(context.Context)
}

// To returns the task's side of the stream to a node, or nil if there is none.
func (t *Task) To(node string) *Recipient {
	s := t.streams.find(node)
	if s == nil {
		return nil
	}
	return &Recipient{Route: s.route, reader: t.reader, state: t.State, chores: t.reader.chores}
}

// InBackground returns the same stream for work that must not interrupt a read of the source.
func (rc *Recipient) InBackground() *Recipient {
	patient := *rc
	patient.chores = rc.reader.errands
	return &patient
}

// Hold returns what holds the stream or its source, if anything does.
func (rc *Recipient) Hold() monitor.Hold {
	task := rc.state()
	return cmp.Or(task.To(rc.Route.To).Hold, task.Hold)
}

// State returns a snapshot of the stream.
func (rc *Recipient) State() StreamState { return rc.state().To(rc.Route.To) }

// AskRead has the source read to its end. done reports whether all of that is in the outbox.
func (rc *Recipient) AskRead() (done func() bool) {
	read := rc.reader.reads.Ask()
	rc.reader.env.wakeReader.Raise()
	return func() bool { return rc.reader.reads.IsDone(read) }
}

// Watch lends see each batch of the source that enters the stream, as the recipient will get it,
// until stop is called. A stream has one watcher at a time.
func (rc *Recipient) Watch(see func(batch []byte)) (stop func()) {
	return rc.reader.drafter.watchers.add(rc.Route.To, see)
}

// Resync starts a fresh copy for the recipient, unless it is retired.
func (rc *Recipient) Resync(reason string) error {
	return rc.reader.streams.resync(rc.Route.To, reason)
}

// HasSource reports whether the data is extracted here, which it is not at a transforming hub.
func (rc *Recipient) HasSource() bool { return !rc.reader.env.atHub }

// WindowFull reports whether the next packet must wait for a receipt. It reads the store.
func (rc *Recipient) WindowFull() bool { return rc.reader.streams.windowFull(rc.Route.To) }

// Scanner returns another instance of the source, which the caller closes.
func (rc *Recipient) Scanner() *service.Instance { return rc.reader.source.Another() }

// Transforms returns all that the recipient's rows pass at this node.
func (rc *Recipient) Transforms() transform.Chain {
	return slices.Concat(rc.reader.drafter.transforms, rc.reader.drafter.routes[rc.Route.To])
}

// Peers lists the task's recipients that are not retired.
func (rc *Recipient) Peers() (nodes []string) {
	for _, s := range rc.state().Streams {
		if !s.Retired {
			nodes = append(nodes, s.Recipient)
		}
	}
	return nodes
}

// CatchUp returns once the source has been read to its end, and the recipient has signed for
// it. It does not wait for what the source gives later.
func (rc *Recipient) CatchUp(ctx context.Context) error {
	to, read := rc.Route.To, rc.AskRead()
	var goal delivery.Position
	var signed uint64
	lastProgress := time.Now()
	for pause.For(ctx, 4*shortPoll) {
		reading := !read()
		task := rc.state()
		s := task.To(to)
		for _, hold := range []monitor.Hold{task.Hold, s.Hold} {
			if hold.Outlasts(holdTimeout) {
				return errors.New(hold.String())
			}
		}
		reading = reading || s.Remaining.Has(Copying)
		if reading || s.Signed != signed {
			lastProgress, signed = time.Now(), s.Signed
		}
		if reading {
			continue
		}
		if goal.Epoch != s.Epoch {
			goal = delivery.Position{Epoch: s.Epoch, Seq: s.Last}
		}
		switch {
		case s.Retired:
			return fmt.Errorf("%s is retired", to)
		case !s.Remaining.Has(Unsigned) || s.Signed >= goal.Seq:
			return nil
		case time.Since(lastProgress) > silenceTimeout:
			return fmt.Errorf("%s has not signed for %d packets; it and its hub must be running", to, s.Last-s.Signed)
		}
	}
	return ctx.Err()
}

// CheckTables fails unless the settings that name tables fit the source, which has these.
func (rc *Recipient) CheckTables(ctx context.Context, tables []string) error {
	guard := rc.reader.guard
	if guard == nil {
		return nil
	}
	return rc.betweenReads(ctx, func(taskCtx context.Context) error { return guard.Check(taskCtx, tables) })
}

// Inject calls produce while the source is not being read, and all that it has given is in the
// outbox. The rows that produce emits enter the recipient's stream as they are.
func (rc *Recipient) Inject(ctx context.Context, produce func(emit func(*sdk.Rows) error) error) error {
	return rc.betweenReads(ctx, func(taskCtx context.Context) error {
		return produce(func(rows *sdk.Rows) error {
			// A drain waits for the reader, and a repair may send a whole table.
			if rc.reader.env.Draining() {
				return errDraining
			}
			if rc.reader.env.Pause.Paused() {
				return pausing.ErrPaused
			}
			data, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).Bytes()
			if err != nil {
				return err
			}
			d := &draft{}
			if err := d.add(service.Data{Bytes: data}, rc.Route.To); err != nil {
				return err
			}
			if err := rc.reader.drafter.awaitRoom(taskCtx); err != nil {
				return err
			}
			return rc.reader.packer.add(taskCtx, d)
		})
	})
}

// betweenReads has the reader run a chore. The chore gets the task's context, which any draft must have.
// It fails if a pause keeps the chore from beginning.
func (rc *Recipient) betweenReads(ctx context.Context, chore func(taskCtx context.Context) error) error {
	done := make(chan error, 1)
	// taken is set by the reader to begin the chore, or here to withdraw it.
	var taken atomic.Bool
	run := func(taskCtx context.Context) {
		// A chore may wait long for its turn, and its asker give up.
		if ctx.Err() == nil && taken.CompareAndSwap(false, true) {
			done <- chore(taskCtx)
		}
	}
	for queue := rc.chores; ; {
		select {
		case queue <- run:
			queue = nil
			rc.reader.env.wakeReader.Raise()
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(longPoll):
			if rc.reader.env.Pause.Paused() && taken.CompareAndSwap(false, true) {
				return pausing.ErrPaused
			}
		}
	}
}
