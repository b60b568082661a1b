package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// errInterrupted ends a read so that a fresh copy can be made first, or a copy
// that another has overtaken.
var errInterrupted = errors.New("interrupted for a fresh copy")

// generate is the header generator: it watches the source, and starts a packet
// for each batch.
func (o *outgoing) generate(ctx context.Context) {
	bodies := o.newBodyGenerator(ctx)
	defer bodies.stop()
	hold := o.node.holder(place{task: o.task})
	for hold.persist(ctx, func() error { return o.catchUp(ctx, bodies) }) {
		if o.node.Once {
			o.copyOwed.wait(ctx, 0)
		} else {
			o.await(ctx)
		}
	}
}

// catchUp makes the copies that are owed, and then reads what is new.
func (o *outgoing) catchUp(ctx context.Context, bodies *bodyGenerator) error {
	for {
		// A source is read only once it has been told all that was taken from it.
		if err := o.tokens.acknowledge(ctx); err != nil {
			return err
		}
		var err error
		copying, owed := o.owedCopy()
		if owed {
			err = o.copy(ctx, bodies, copying)
		} else if !o.node.Once || !o.isRead() {
			err = o.source.Read(ctx, func(e service.Emitted) error {
				if _, owed := o.owedCopy(); owed {
					return errInterrupted
				}
				return o.take(ctx, bodies, &draft{Emitted: e})
			})
		}
		switch {
		case !bodies.flush(ctx):
			return ctx.Err()
		case errors.Is(err, errInterrupted):
		case err != nil:
			return fmt.Errorf("extract: %w", err)
		case !owed:
			o.mu.Lock()
			o.read = true
			o.mu.Unlock()
			return nil
		}
	}
}

func (o *outgoing) isRead() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.read
}

// await returns when the source may have more, or a copy is owed.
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
	o.copyOwed.wait(waiting, 0)
	cancel()
	<-done
}

// owedCopy returns a stream that waits for a fresh copy.
func (o *outgoing) owedCopy() (store.OutStream, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Copying {
			return s.OutStream, true
		}
	}
	return store.OutStream{}, false
}

// copy sends one recipient what the source still holds.
func (o *outgoing) copy(ctx context.Context, bodies *bodyGenerator, s store.OutStream) error {
	can, err := o.source.Copies(ctx)
	if err != nil {
		return err
	}
	if can {
		err = o.source.Copy(ctx, s.Cursor, func(e service.Emitted) error {
			if now, _ := o.owedCopy(); now.Recipient != s.Recipient || now.Epoch != s.Epoch {
				return errInterrupted
			}
			return o.take(ctx, bodies, &draft{Emitted: e, copyFor: s.Recipient, epoch: s.Epoch})
		})
	} else {
		const missing = "the source cannot be read again, so the recipient lacks what had left the outbox"
		o.node.Log.Warn(missing, "task", o.task, "peer", s.Recipient)
		o.node.Store.Log(store.Event{Action: store.Resync, Task: o.task, Peer: s.Recipient, Detail: missing})
	}
	if err != nil {
		return err
	}
	return bodies.add(ctx, &draft{copyFor: s.Recipient, epoch: s.Epoch, endsCopy: true})
}

// take passes a batch on, once every stream is under its outbox limit.
func (o *outgoing) take(ctx context.Context, bodies *bodyGenerator, d *draft) error {
	hold := o.node.holder(place{task: o.task})
	defer hold.set("")
	for since := time.Now(); ; {
		full := o.fullStream()
		if full == "" {
			return bodies.add(ctx, d)
		}
		// Waiting for a recipient that keeps signing is no fault.
		if time.Since(since) >= stallPatience {
			hold.set(fmt.Sprintf("the outbox for %s has reached its limit of %s", full, humanize.IBytes(uint64(o.node.Plan.OutboxLimit))))
		}
		if !o.roomy.wait(ctx, stallPatience) {
			return ctx.Err()
		}
	}
}

func (o *outgoing) fullStream() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Backlog() >= o.node.Plan.OutboxLimit {
			return s.Recipient
		}
	}
	return ""
}
