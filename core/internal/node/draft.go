package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// A draft is one commit on its way to the outbox: a checkpoint, and the packets
// that a batch becomes.
type draft struct {
	// Batch gets its packets and its stream when it is committed.
	store.Batch
	// copyFor and epoch name the stream of a fresh copy.
	copyFor string
	epoch   uint64
	// job is the retry that the draft ends, if any.
	job    *aside.Job
	pieces []*piece

	weight int64
	// made is closed when the bodies are on disk, or the node stops.
	made chan struct{}
}

// A piece is what some recipients get of a batch.
type piece struct {
	to     []string
	data   service.Data
	tally  tally
	watch  stopwatch
	packet *store.Packet
}

func (d *draft) release() {
	for _, p := range d.pieces {
		p.data.Release()
	}
}

// send passes a batch through transforms and the routes of its recipients, and
// gives the result to the body generator. The batch stays the caller's.
func (o *outgoing) send(ctx context.Context, d *draft, batch service.Data, chain transform.Chain, to []string) (err error) {
	if o.source != nil && o.node.draining.Load() {
		return errDraining
	}
	notes := o.ledger.Notes(o.origin)
	if d.Aside != nil {
		notes.AsideChanges = d.Aside
	}
	if d.Aside = notes.AsideChanges; d.copyFor != "" {
		to = []string{d.copyFor}
	}
	if len(batch.Bytes) > 0 {
		err = o.divide(ctx, d, notes, batch, chain, to)
	}
	defer o.watch.start()
	if d.job != nil {
		d.job.End(d.Aside)
	} else if err == nil && len(d.Aside.Added) > 0 {
		err = o.node.roomAside()
	}
	if d.Advance != nil {
		d.Advance.Aside = len(d.Aside.Added)
	}
	if err == nil {
		err = o.awaitLock(ctx)
	}
	if err == nil {
		err = o.awaitRoom(ctx)
	}
	if err == nil {
		err = o.bodies.add(ctx, d)
	}
	if err != nil {
		d.release()
	}
	return err
}

// divide makes a piece for each recipient with a route, and one for the rest.
func (o *outgoing) divide(ctx context.Context, d *draft, notes aside.Notes, batch service.Data, chain transform.Chain, to []string) error {
	defer o.watch.handTo(d)
	batch, err := o.watch.run(ctx, chain, notes, batch)
	if err != nil {
		return err
	}
	defer batch.Release()
	var shared []string
	for _, recipient := range to {
		if o.routes[recipient] == nil {
			shared = append(shared, recipient)
			continue
		}
		own, err := o.watch.run(ctx, o.routes[recipient], notes, batch)
		if err != nil {
			return err
		}
		if err := d.add(own, recipient); err != nil {
			return err
		}
	}
	return d.add(batch.Share(), shared...)
}

// add takes data as a piece, unless it has nothing to say or nobody to go to.
func (d *draft) add(data service.Data, to ...string) error {
	t, empty, err := tallyOf(data.Bytes)
	if err != nil || empty || len(to) == 0 {
		data.Release()
	} else {
		d.pieces = append(d.pieces, &piece{to: to, data: data, tally: t})
	}
	if err != nil {
		return fmt.Errorf("a plugin's batch is damaged: %w", err)
	}
	return nil
}

// address returns the commit of a draft among streams. The packets of a copy
// that a later epoch has overtaken go to nobody.
func (d *draft) address(streams []*store.OutStream) store.Batch {
	b := d.Batch
	if d.copyFor != "" {
		i := slices.IndexFunc(streams, func(s *store.OutStream) bool { return s.Recipient == d.copyFor && s.Epoch == d.epoch && !s.Retired })
		if i < 0 {
			return b
		}
		b.Copy = streams[i]
	}
	for _, p := range d.pieces {
		to := slices.DeleteFunc(slices.Clone(streams), func(s *store.OutStream) bool { return s.Retired || !slices.Contains(p.to, s.Recipient) })
		if len(to) > 0 {
			b.Packets = append(b.Packets, store.Addressed{Packet: p.packet, To: to})
		}
	}
	return b
}
