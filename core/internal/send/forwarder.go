package send

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// An Upstream is the stream that a transforming hub's task has in place of a source.
type Upstream interface {
	// Epochs returns the epoch of the next packet to apply, and the latest heard of.
	Epochs() (applying, latest uint64)
	// EndEpoch asks the sender to leave an epoch, and so to send a fresh copy.
	EndEpoch(epoch uint64, reason string)
	// RequestReceipt has a receipt sent soon.
	RequestReceipt()
}

// A Forwarder is how a transforming hub, the paper's exchange engine, applies packets:
// it makes packets of its own of them.
type Forwarder struct {
	reader *reader
}

// Follow makes upstream the source of a hub's task. It must come before [Task.Run].
func (t *Task) Follow(upstream Upstream) Forwarder {
	t.reader.upstream = upstream
	return Forwarder{reader: t.reader}
}

// Forward commits what a batch becomes to the outbox, together with its position in the
// upstream. It sets at.Aside. ctx must end when that of [Task.Run] does, and no sooner.
func (f Forwarder) Forward(ctx context.Context, at *store.Advance, replay bool, batch service.Data) error {
	r := f.reader
	defer r.takeTurn()()
	if err := r.askUpstream(ctx); err != nil {
		return err
	}
	if err := r.drafter.submit(ctx, &draft{Batch: store.Batch{Advance: at, Replay: replay}}, batch); err != nil {
		return err
	}
	return r.packer.flush(ctx)
}

// UpstreamIdle says that the upstream has nothing to apply. A copy that the hub owes may
// have been waiting for the epoch that it has now reached.
func (f Forwarder) UpstreamIdle() { f.reader.env.wakeReader.Raise() }

// Annotate adds to a hub's receipt how the data fares beyond it.
func (f Forwarder) Annotate(r *delivery.Receipt) {
	for _, s := range f.reader.streams.snapshot() {
		r.Aside += s.Aside
		r.Doubts += s.Doubts
		r.Passing = r.Passing || s.Remaining.Has(Unsigned)
		if s.Held != "" && r.Reason == "" {
			r.Reason = fmt.Sprintf("at %s: %s", s.Recipient, s.Held)
		}
	}
}

// askUpstream tends the fresh copies that a hub owes. It keeps no data, so it
// has the origin begin a new epoch, whose copy then passes like any packet. A
// copy's cursor is the epoch that must end.
func (r *reader) askUpstream(ctx context.Context) error {
	for _, s := range r.streams.owedCopies() {
		applying, stale := r.upstream.Epochs()
		if len(s.Cursor) > 0 {
			stale = binary.BigEndian.Uint64(s.Cursor)
		}
		d := &draft{copyFor: s.Recipient, epoch: s.Epoch}
		d.Cursor = binary.BigEndian.AppendUint64(nil, stale)
		d.EndsCopy = stale == 0 || applying > stale
		if d.EndsCopy || len(s.Cursor) == 0 {
			if err := r.packer.add(ctx, d); err != nil {
				return err
			}
			if err := r.packer.flush(ctx); err != nil {
				return err
			}
		}
		if !d.EndsCopy {
			r.upstream.EndEpoch(stale, s.Recipient+", beyond this hub, needs one")
		}
	}
	return nil
}
