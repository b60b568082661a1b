package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// errInterrupted ends a read so that a fresh copy or a chore can come first, or
// a copy that another has overtaken.
var errInterrupted = errors.New("interrupted")

// generate is the header generator: it watches the source, and starts a packet
// for each batch.
func (o *outgoing) generate(ctx context.Context) {
	hold := o.node.holder(place{task: o.task})
	for hold.persist(ctx, func() error { return o.catchUp(ctx) }) {
		if o.node.once || o.source == nil || o.node.draining.Load() {
			o.due.wait(ctx, 0)
		} else {
			o.await(ctx)
		}
	}
}

// catchUp does what is owed, and then reads what is new.
func (o *outgoing) catchUp(ctx context.Context) error {
	o.feeding.Lock()
	defer o.feeding.Unlock()
	for {
		asked := o.reads.asked.Load()
		done, err := o.step(ctx)
		switch {
		case !o.bodies.flush(ctx):
			return ctx.Err()
		case errors.Is(err, errDraining):
			return nil
		case errors.Is(err, errInterrupted):
		case err != nil:
			return err
		case done:
			o.reads.answered.Store(asked)
			return nil
		}
	}
}

// step does the most urgent thing, and reports whether that was the last.
func (o *outgoing) step(ctx context.Context) (done bool, err error) {
	if o.source != nil && o.node.draining.Load() {
		return false, errDraining
	}
	// A source is read only once it has been told all that was taken from it.
	if err := o.tokens.acknowledge(ctx); err != nil {
		return false, err
	}
	if resumed, err := o.resume(ctx); errors.Is(err, errAsideFull) {
		return false, errors.Join(err, o.makeRoom(ctx))
	} else if resumed || err != nil {
		return false, err
	}
	if job, err := o.retries.next(); err != nil {
		return false, err
	} else if job != nil {
		if err := o.guard.Ready(ctx); err != nil {
			return false, err
		}
		return false, o.retry(ctx, job)
	}
	if len(o.chores) > 0 {
		(<-o.chores)(ctx)
		return false, nil
	}
	if o.source == nil {
		return true, o.askUpstream(ctx)
	}
	if s, owed := o.owedCopy(); owed {
		return false, o.copy(ctx, s)
	}
	if o.node.once && o.reads.idle() {
		return true, nil
	}
	if err := o.guard.Ready(ctx); err != nil {
		return false, err
	}
	return true, o.fromSource(func(emit func(service.Emitted) error) error { return o.source.Read(ctx, emit) }, func(e service.Emitted) error {
		if _, owed := o.owedCopy(); owed || len(o.chores) > 0 {
			return errInterrupted
		}
		return o.take(ctx, parse.Ticket{Finish: e.Finish}, e)
	})
}

// fromSource runs a read, and tells the source's faults from those of later stages.
func (o *outgoing) fromSource(read func(func(service.Emitted) error) error, take func(service.Emitted) error) error {
	var later error
	o.watch.start()
	err := read(func(e service.Emitted) error {
		defer o.watch.start()
		o.watch.lap(sdk.KindExtract, o.streams[0].route.Extract.Name, len(e.Batch.Bytes))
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

// take sends a source's batch on, through the parsers if there are any.
func (o *outgoing) take(ctx context.Context, t parse.Ticket, e service.Emitted) error {
	own := o.ledger.Notes(o.origin)
	if err := own.Add(aside.NewStage(sdk.KindExtract, o.streams[0].route.Extract.Name, 0), e.Batch.Bytes, e.Aside); err != nil {
		return err
	}
	emit := func(out parse.Output, batch service.Data) error {
		if err := o.guard.Admit(ctx, batch.Bytes); err != nil {
			return err
		}
		d := draftOf(out)
		if out.First {
			d.State, d.Ack, d.Aside.Truncated = e.State, e.Ack, append(own.Truncated, d.Aside.Truncated...)
			d.Aside.Superseded, d.Aside.Added = append(own.Superseded, d.Aside.Superseded...), append(own.Added, d.Aside.Added...)
		}
		return o.send(ctx, d, batch, o.transforms, o.recipients)
	}
	if len(o.parser.Parsers) == 0 {
		return emit(parse.Output{Ticket: t, First: true, Last: true, Aside: o.ledger.Notes(o.origin).AsideChanges}, e.Batch)
	}
	return o.parser.Take(ctx, t, e.Batch.Bytes, func(out parse.Output) error {
		o.watch.lap(sdk.KindParse, o.parserName(), len(out.Batch))
		return emit(out, service.Data{Bytes: out.Batch})
	})
}

func draftOf(out parse.Output) *draft {
	d := &draft{Batch: store.Batch{Cursor: out.Cursor, Aside: out.Aside, Spool: out.Spool}, copyFor: out.CopyFor, epoch: out.Epoch}
	if out.Last {
		d.Finish = out.Finish
	}
	return d
}

// sendParsed sends records that no read of the source is waiting for.
func (o *outgoing) sendParsed(ctx context.Context, out parse.Output) (err error) {
	d := draftOf(out)
	if out.Last && out.Job != 0 {
		if d.job, err = o.retries.job(); err != nil {
			return err
		}
		// If its own was cancelled meanwhile, this is another, whose items have not been tried.
		if d.job != nil && d.job.Number != out.Job {
			d.job = nil
		}
	}
	return o.send(ctx, d, service.Data{Bytes: out.Batch}, o.transforms, o.recipients)
}

// resume finishes a batch that a fault or a crash left partly parsed.
func (o *outgoing) resume(ctx context.Context) (resumed bool, err error) {
	err = o.parser.Resume(ctx, func(out parse.Output) error {
		resumed = true
		return o.sendParsed(ctx, out)
	})
	return resumed, err
}

// await returns when the source may have more, or something else is due.
func (o *outgoing) await(ctx context.Context) {
	waiting, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		// A fault shows in the read that follows.
		if err := o.source.Wait(waiting); err != nil {
			retry.Sleep(waiting, retry.Standard().Min)
		}
	}()
	o.due.wait(waiting, 0)
	cancel()
	<-done
}

// owedCopy returns a stream that waits for a fresh copy.
func (o *outgoing) owedCopy() (store.OutStream, bool) {
	if owed := o.owedCopies(); len(owed) > 0 {
		return owed[0], true
	}
	return store.OutStream{}, false
}

func (o *outgoing) owedCopies() (owed []store.OutStream) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Copying {
			owed = append(owed, s.OutStream)
		}
	}
	return owed
}

// copy sends one recipient what the source still holds.
func (o *outgoing) copy(ctx context.Context, s store.OutStream) error {
	if err := o.guard.Ready(ctx); err != nil {
		return err
	}
	can, err := o.source.Copies(ctx)
	if err != nil {
		return fmt.Errorf("extract: %w", err)
	}
	if can {
		err = o.fromSource(func(emit func(service.Emitted) error) error { return o.source.Copy(ctx, s.Cursor, emit) }, func(e service.Emitted) error {
			if now, _ := o.owedCopy(); now.Recipient != s.Recipient || now.Epoch != s.Epoch {
				return errInterrupted
			}
			return o.take(ctx, parse.Ticket{CopyFor: s.Recipient, Epoch: s.Epoch, Cursor: e.Cursor}, e)
		})
	} else {
		const missing = "the source cannot be read again, so the recipient lacks what had left the outbox"
		o.node.log.Warn(missing, "task", o.task, "peer", s.Recipient)
		o.node.store.Log(store.Event{Action: store.Resync, Task: o.task, Peer: s.Recipient, Detail: missing})
	}
	if err != nil {
		return err
	}
	unfinished := &store.SpoolChanges{Drop: []string{o.parser.CopyFiles(s.Recipient)}}
	return o.bodies.add(ctx, &draft{copyFor: s.Recipient, epoch: s.Epoch, Batch: store.Batch{EndsCopy: true, Spool: unfinished}})
}

// awaitRoom returns once every stream is under its outbox limit.
func (o *outgoing) awaitRoom(ctx context.Context) error {
	hold := o.node.holder(place{task: o.task})
	defer hold.set("")
	for since := time.Now(); ; {
		full := o.lackOfRoom()
		if full == "" {
			return nil
		}
		if o.node.draining.Load() {
			return errDraining
		}
		// Waiting for a recipient that keeps signing is no fault.
		if time.Since(since) >= stallPatience {
			hold.set(full)
		}
		if !o.roomy.wait(ctx, tick) {
			return ctx.Err()
		}
	}
}

// lackOfRoom says why the outbox can take no more, or is empty.
func (o *outgoing) lackOfRoom() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var full []string
	for _, s := range o.streams {
		if s.Backlog() >= o.node.view().plan.OutboxLimit {
			full = append(full, s.Recipient)
		}
	}
	switch {
	case !slices.ContainsFunc(o.streams, func(s *outStream) bool { return !s.Retired }):
		return "every recipient is retired; xflow resync brings one back"
	case len(full) == 0:
		return ""
	}
	return fmt.Sprintf("the outbox for %s has reached its limit of %s; if it is gone for good, xflow retire %s",
		strings.Join(full, " and "), humanize.IBytes(uint64(o.node.view().plan.OutboxLimit)), full[0])
}
