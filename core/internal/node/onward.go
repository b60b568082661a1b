package node

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// forward is a transforming hub's way to apply a packet: it commits what the
// packet becomes to the outbox, together with its position in the stream.
func (o *outgoing) forward(ctx context.Context, at *store.Advance, replay bool, batch service.Data) error {
	o.feeding.Lock()
	defer o.feeding.Unlock()
	if err := o.askUpstream(ctx); err != nil {
		return err
	}
	if err := o.send(ctx, &draft{Batch: store.Batch{Advance: at, Replay: replay}}, batch, o.transforms, o.recipients); err != nil {
		return err
	}
	if !o.bodies.flush(ctx) {
		return ctx.Err()
	}
	return nil
}

// askUpstream tends the fresh copies that a hub owes. It keeps no data, so it
// has the origin begin a new epoch, whose copy then passes like any packet. A
// copy's cursor is the epoch that must end.
func (o *outgoing) askUpstream(ctx context.Context) error {
	for _, s := range o.owedCopies() {
		applying, latest := o.upstream.epochs()
		d, stale := &draft{copyFor: s.Recipient, epoch: s.Epoch}, latest
		if len(s.Cursor) > 0 {
			stale = binary.BigEndian.Uint64(s.Cursor)
		}
		d.Cursor, d.EndsCopy = binary.BigEndian.AppendUint64(nil, stale), stale == 0 || applying > stale
		if d.EndsCopy || len(s.Cursor) == 0 {
			if err := o.bodies.add(ctx, d); err != nil || !o.bodies.flush(ctx) {
				return ctx.Err()
			}
		}
		if !d.EndsCopy {
			o.upstream.end(stale, fmt.Sprintf("%s, beyond this hub, needs one", s.Recipient))
		}
	}
	return nil
}

// epochs returns the epoch of the next packet to apply, and the latest heard of.
func (in *incoming) epochs() (applying, latest uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if queue := in.state.Queue(); len(queue) > 0 {
		return queue[0].Epoch, in.state.Epoch()
	}
	return in.state.Epoch(), in.state.Epoch()
}

// end asks the sender to leave an epoch.
func (in *incoming) end(epoch uint64, reason string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.state.Epoch() == epoch && in.state.Broken() == "" {
		in.state.Break(reason)
		in.owe()
		in.unsettled.raise()
	}
}

// beyond adds to a hub's receipt how the data fares after it.
func (o *outgoing) beyond(r *delivery.Receipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		r.Aside, r.Passing = r.Aside+s.Aside, r.Passing || s.Signed < s.Last
		r.Doubts += s.doubts
		if s.Held != "" && r.Reason == "" {
			r.Reason = fmt.Sprintf("at %s: %s", s.Recipient, s.Held)
		}
	}
}

// passBack tells the origin that something has changed beyond the hub.
func (o *outgoing) passBack() {
	if in := o.upstream; in != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.owe()
	}
}
