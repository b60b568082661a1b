package send

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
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
	// parsed is the memory of the parsers' batch, which a piece may share.
	parsed []byte

	// weight is its share of the packer's budget.
	weight int64
	// packed is closed when the bodies are on disk, or the task stops.
	packed chan struct{}
}

// A piece is what some recipients get of a batch. It becomes one packet.
type piece struct {
	to     []string
	data   service.Data
	tally  monitor.Tally
	steps  []store.Step
	packet *store.Packet
}

func draftOf(out parse.Output) *draft {
	d := &draft{Batch: store.Batch{Cursor: out.Cursor, Aside: out.Aside, Spool: out.Spool}, copyFor: out.CopyFor, epoch: out.Epoch, parsed: out.Batch}
	if out.Last {
		d.Finish = out.Finish
	}
	return d
}

// add takes data as a piece, unless it has nothing to say or nobody to go to.
func (d *draft) add(data service.Data, to ...string) error {
	tally, err := monitor.TallyOf(data.Bytes)
	if err != nil {
		data.Release()
		return fmt.Errorf("a plugin's batch is damaged: %w", err)
	}
	if tally.Empty || len(to) == 0 {
		data.Release()
		return nil
	}
	d.pieces = append(d.pieces, &piece{to: to, data: data, tally: tally})
	return nil
}

func (d *draft) release() {
	for _, p := range d.pieces {
		p.data.Release()
		p.data = service.Data{}
	}
	buffer.Put(d.parsed)
	d.parsed = nil
}

func (d *draft) isPacked() bool {
	select {
	case <-d.packed:
		return true
	default:
		return false
	}
}

// address returns the commit of a draft among streams. The packets of a copy
// that a later epoch has overtaken go to nobody.
func (d *draft) address(all []*store.OutStream) store.Batch {
	b := d.Batch
	if d.copyFor != "" {
		i := slices.IndexFunc(all, func(s *store.OutStream) bool { return s.Recipient == d.copyFor && s.Epoch == d.epoch && !s.Retired })
		if i < 0 {
			return b
		}
		b.Copy = all[i]
	}
	for _, p := range d.pieces {
		to := slices.DeleteFunc(slices.Clone(all), func(s *store.OutStream) bool { return s.Retired || !slices.Contains(p.to, s.Recipient) })
		if len(to) > 0 {
			b.Packets = append(b.Packets, store.Addressed{Packet: p.packet, To: to})
		}
	}
	return b
}
