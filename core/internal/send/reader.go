package send

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/core/internal/wake"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

// errInterrupted ends a read so that a fresh copy or a chore can come first, or
// a copy that another has overtaken.
var errInterrupted = errors.New("interrupted")

// A reader is the first half of the header generator. It decides what the task does next
// (a file that is half parsed, a retry, a chore, a fresh copy, or a read), gets the batches
// of that, and gives them to the drafter.
type reader struct {
	env     *env
	streams *streams
	drafter *drafter
	packer  *packer
	tokens  *tokens

	// At a transforming hub source is nil, and upstream takes its place.
	source   *service.Instance
	upstream Upstream
	parser   *parse.Reader
	guard    *transform.Guard
	retries  *aside.Queue
	// reads has the requests to read the source to its end.
	reads wake.Requests
	// waited is set from a Wait of the source until the end of the next read.
	waited bool
	// attended is set once [reader.attend] has run.
	attended bool
	// chores and errands are run between reads. A chore interrupts a read, and an errand waits for its end.
	chores, errands chan func(context.Context)

	// turn is held while batches are put through the parser and the drafter, and drafting is set meanwhile.
	turn     sync.Mutex
	drafting atomic.Bool
}

func newReader(e *env, source *service.Instance, dr *drafter, owed *tokens) *reader {
	r := &reader{
		env: e, streams: dr.streams, drafter: dr, packer: dr.packer, tokens: owed, source: source,
		parser:  &parse.Reader{Task: e.task, Origin: e.origin, Outbox: e.outbox, Ledger: dr.ledger, Limits: e.pipeline.Batch},
		retries: aside.NewQueue(e.Store, store.Place{Task: e.task}, e.wakeReader),
		chores:  make(chan func(context.Context), 1),
		errands: make(chan func(context.Context), 1),
	}
	if !e.Idle {
		r.reads.Ask()
	}
	if e.atHub {
		return r
	}
	for _, b := range e.pipeline.Parses {
		r.parser.Parsers = append(r.parser.Parsers, parse.Parser{Stage: aside.NewStage(b.Kind, b.Name, 0), Pattern: b.Pattern, Instance: e.Blocks.Shared(b)})
	}
	r.guard = transform.NewGuard(transform.GuardOptions{
		Plan: e.Blocks.Plan, Pipeline: e.pipeline, Extract: e.extract, Chain: dr.transforms,
		Source: e.Blocks.Source, Transform: e.Blocks.WithSettings, Log: e.Log.With("task", e.task),
	})
	return r
}

func (r *reader) run(ctx context.Context) {
	hold := r.env.sourceHolder()
	for r.awaitResume(ctx) && hold.Persist(ctx, func() error { return r.catchUp(ctx) }) {
		switch {
		case r.env.Pause.Paused():
		case r.env.Once || r.env.atHub || r.env.Draining():
			r.env.wakeReader.Wait(ctx, 0)
		default:
			r.awaitSource(ctx)
		}
	}
}

// takeTurn waits for the right to submit batches, and returns the function that gives it up.
func (r *reader) takeTurn() (done func()) {
	r.turn.Lock()
	r.drafting.Store(true)
	return func() {
		r.drafting.Store(false)
		r.turn.Unlock()
	}
}

// catchUp does what is owed, and then reads what is new.
func (r *reader) catchUp(ctx context.Context) error {
	leave, ok := r.env.Pause.Enter()
	if !ok {
		return nil
	}
	defer leave()
	defer r.takeTurn()()
	for {
		asked := r.reads.Latest()
		done, err := r.step(ctx)
		if err := r.packer.flush(ctx); err != nil {
			return err
		}
		switch {
		case errors.Is(err, errDraining), errors.Is(err, pausing.ErrPaused):
			return nil
		case errors.Is(err, errInterrupted):
		case err != nil:
			return err
		case done && r.waited && !r.reads.IsDone(asked):
			// After Wait a source may read only what it has just noticed, and miss a table that
			// was made or renamed. Whoever asked for this read needs all of it.
			r.waited = false
		case done:
			r.waited = false
			r.reads.Done(asked)
			return nil
		}
	}
}

// step does the most urgent thing, and reports whether that was the last.
func (r *reader) step(ctx context.Context) (done bool, err error) {
	if !r.env.atHub && r.env.Draining() {
		return false, errDraining
	}
	if r.env.Pause.Paused() {
		return false, pausing.ErrPaused
	}
	// A source is read only once it has been told all that was taken from it.
	if err := r.tokens.acknowledge(ctx); err != nil {
		return false, err
	}
	resumed, err := r.resumeParsing(ctx)
	if errors.Is(err, aside.ErrFull) {
		return false, errors.Join(err, r.makeRoom(ctx))
	}
	if resumed || err != nil {
		return false, err
	}
	job, err := r.retries.Next()
	if err != nil {
		return false, err
	}
	if job != nil {
		r.attend(ctx)
		if err := r.guard.Ready(ctx); err != nil {
			return false, err
		}
		return false, r.retry(ctx, job)
	}
	if len(r.chores) > 0 {
		(<-r.chores)(ctx)
		return false, nil
	}
	if len(r.errands) > 0 {
		(<-r.errands)(ctx)
	}
	if r.env.atHub {
		return true, r.askUpstream(ctx)
	}
	if owed := r.streams.owedCopies(); len(owed) > 0 {
		return false, r.copy(ctx, owed[0])
	}
	if r.env.Once && r.reads.Idle() {
		return true, nil
	}
	return true, r.read(ctx)
}

// read sends what the source has that is new.
func (r *reader) read(ctx context.Context) error {
	if err := r.checkSettings(ctx); err != nil {
		return err
	}
	read := func(emit func(service.Emitted) error) error { return r.source.Read(ctx, emit) }
	return r.fromSource(read, func(e service.Emitted) error {
		if len(r.streams.owedCopies()) > 0 || len(r.chores) > 0 {
			return errInterrupted
		}
		return r.take(ctx, parse.Ticket{Finish: e.Finish}, e)
	})
}

// copy sends one recipient what the source still holds.
func (r *reader) copy(ctx context.Context, s store.OutStream) error {
	if err := r.checkSettings(ctx); err != nil {
		return err
	}
	can, err := r.source.Copies(ctx)
	if err != nil {
		return fmt.Errorf("extract: %w", err)
	}
	if can {
		if err := r.readCopy(ctx, s); err != nil {
			return err
		}
	} else {
		const missing = "the source cannot be read again, so the recipient lacks what had left the outbox"
		r.env.Log.Warn(missing, "task", r.env.task, "peer", s.Recipient)
		r.env.Store.Log(store.Event{Action: store.Resync, Task: r.env.task, Peer: s.Recipient, Detail: missing})
	}
	unfinished := &store.SpoolChanges{Drop: []string{r.parser.CopyFiles(s.Recipient)}}
	return r.packer.add(ctx, &draft{copyFor: s.Recipient, epoch: s.Epoch, Batch: store.Batch{EndsCopy: true, Spool: unfinished}})
}

func (r *reader) readCopy(ctx context.Context, s store.OutStream) error {
	place, err := readCopyPlace(s.Cursor)
	if err != nil {
		return err
	}
	read := func(emit func(service.Emitted) error) error {
		return r.source.CopyTables(ctx, place.tables(), place.Cursor, emit)
	}
	return r.fromSource(read, func(e service.Emitted) (err error) {
		owed := r.streams.owedCopies()
		if len(owed) == 0 || owed[0].Recipient != s.Recipient || owed[0].Epoch != s.Epoch {
			return errInterrupted
		}
		if e.Batch, err = place.wanted(e.Batch); err != nil {
			return err
		}
		return r.take(ctx, parse.Ticket{CopyFor: s.Recipient, Epoch: s.Epoch, Cursor: place.storedAt(e.Cursor)}, e)
	})
}

// fromSource runs a read, and tells the source's faults from those of later stages.
func (r *reader) fromSource(read func(func(service.Emitted) error) error, take func(service.Emitted) error) error {
	var later error
	watch := &r.drafter.watch
	watch.Start()
	err := read(func(e service.Emitted) error {
		defer watch.Start()
		watch.Lap(sdk.KindExtract, r.env.extract.Name, len(e.Batch.Bytes))
		if later = take(e); later == nil {
			e.Batch.Release()
		}
		return later
	})
	if later != nil || err == nil {
		return later
	}
	return fmt.Errorf("extract: %w", err)
}

// take submits a source's batch, through the parsers if there are any.
func (r *reader) take(ctx context.Context, t parse.Ticket, e service.Emitted) error {
	own := r.drafter.notes()
	if err := own.Add(aside.NewStage(sdk.KindExtract, r.env.extract.Name, 0), e.Batch.Bytes, e.Aside); err != nil {
		return err
	}
	doubts := doubt.NewKeeper(r.env.Store, r.env.Log, r.env.Blocks.Plan.Node.Name, r.env.pipeline, r.env.extract)
	if err := doubts.FollowRenames(e.Batch.Bytes); err != nil {
		return err
	}
	emit := func(out parse.Output, batch service.Data) error {
		if err := r.guard.Admit(ctx, batch.Bytes); err != nil {
			return err
		}
		d := draftOf(out)
		if out.First {
			d.State, d.Ack = e.State, e.Ack
			d.Aside.Truncated = append(own.Truncated, d.Aside.Truncated...)
			d.Aside.Superseded = append(own.Superseded, d.Aside.Superseded...)
			d.Aside.Added = append(own.Added, d.Aside.Added...)
		}
		return r.drafter.submit(ctx, d, batch)
	}
	if len(r.parser.Parsers) == 0 {
		return emit(parse.Output{Ticket: t, First: true, Last: true, Aside: r.drafter.notes().AsideChanges}, e.Batch)
	}
	return r.parser.Take(ctx, t, e.Batch.Bytes, func(out parse.Output) error {
		r.drafter.watch.Lap(sdk.KindParse, parserNames(r.env.pipeline), len(out.Batch))
		return emit(out, service.Data{Bytes: out.Batch})
	})
}

// parserNames names the parse blocks, any of which may have made a batch.
func parserNames(p *config.Pipeline) string {
	var all []string
	for _, b := range p.Parses {
		all = append(all, b.Name)
	}
	return strings.Join(all, "|")
}

// awaitSource returns when the source may have more, or something else is due.
func (r *reader) awaitSource(ctx context.Context) {
	r.waited = true
	began := time.Now()
	waiting, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer cancel()
		// A fault shows in the read that follows.
		if err := r.source.Wait(waiting); err != nil {
			pause.For(waiting, retry.Standard().Min)
		}
		pause.For(waiting, r.streams.readGap(time.Now())-time.Since(began))
	})
	r.env.wakeReader.Wait(waiting, 0)
	cancel()
	wg.Wait()
}
