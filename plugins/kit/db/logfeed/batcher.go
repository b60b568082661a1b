package logfeed

import (
	"context"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/sdk"
)

// A batcher packs steps, and knows the position that each batch ends at. It cuts a
// transaction only if that fills a batch by itself, so a batch may be up to twice its limits.
type batcher struct {
	limits sdk.Limits
	packer *capture.Packer

	// at and split are the position after the steps so far, but for the open transaction's.
	at    Position
	split *split
	// begin is the offset of the open transaction, or 0, and counts has the number of each table's last change in it.
	begin  uint64
	counts map[*followed]int64
	// last is the table of the latest change that was counted, and number is its. They are not in counts yet.
	last   *followed
	number int64

	// rows counts the changes in the batch. before is the batch's extent when the open transaction began.
	rows   int
	before extent
	// tables has those that it has changes of, and reread is set if any of its rows was read again.
	tables map[*followed]bool
	reread bool

	// transactions counts all that have begun.
	transactions int64
}

// An extent is how much of a batch is filled.
type extent struct{ rows, bytes int }

func newBatcher(env *sdk.Env, from position) *batcher {
	limits := sdk.Limits{Rows: max(env.Batch.Rows, 1), Bytes: max(env.Batch.Bytes, 1)}
	return &batcher{
		limits: limits, packer: capture.NewPacker(env), at: from.Position, split: from.Split,
		counts: map[*followed]int64{}, tables: map[*followed]bool{},
	}
}

// add packs a step, and reports whether the batch is full. If the step is lacking, its rows are in present.
func (b *batcher) add(s *step, present *capture.Lookup) (full bool, err error) {
	switch s.kind {
	case Change:
		err = b.pack(s, present)
		own := b.transaction()
		return own.rows > b.limits.Rows || own.bytes >= b.limits.Bytes, err
	case Begin:
		b.begin = s.at.Offset
		b.transactions++
		b.before = extent{rows: b.rows, bytes: b.packer.Size()}
		return false, nil
	default:
		return b.commit(s.at), nil
	}
}

func (b *batcher) pack(s *step, present *capture.Lookup) error {
	b.rows++
	if s.table != b.last {
		b.tables[s.table] = true
	}
	if s.number > 0 {
		if s.table != b.last {
			b.keepCount()
		}
		b.last, b.number = s.table, s.number
	}
	t := s.table.Table
	if !s.lacking {
		return b.packer.Add(t, s.row)
	}
	b.reread = true
	if err := present.Pack(b.packer, t, s.row, s.unsure); err != nil {
		return err
	}
	if s.unsure && s.row.Op != sdk.OpDelete && present.Gone(t, s.row.Values) {
		// No later change need say so.
		return b.packer.Add(t, sdk.Row{Op: sdk.OpDelete, Values: s.row.Values, Version: s.row.Version})
	}
	return nil
}

func (b *batcher) keepCount() {
	if b.last != nil {
		b.counts[b.last] = b.number
	}
}

// transaction returns the open transaction's share of the batch.
func (b *batcher) transaction() extent {
	return extent{rows: b.rows - b.before.rows, bytes: b.packer.Size() - b.before.bytes}
}

// commit reports whether another transaction like the one that has ended would overfill the batch.
func (b *batcher) commit(at Position) (full bool) {
	var own extent
	if b.begin != 0 {
		own = b.transaction()
	}
	b.at, b.begin = at, 0
	b.last = nil
	clear(b.counts)
	if b.split != nil && b.split.Begin <= at.Offset {
		b.split = nil
	}
	return b.rows+own.rows > b.limits.Rows || b.packer.Size()+own.bytes > b.limits.Bytes
}

// flush emits the batch, even if it is empty, and moves the ledger to its end.
func (b *batcher) flush(ctx context.Context, l *ledger, emit capture.Emit) error {
	if b.begin != 0 {
		b.keepCount()
		next := &split{Begin: b.begin, Rows: map[string]int64{}}
		if b.split != nil && b.split.Begin == b.begin {
			maps.Copy(next.Rows, b.split.Rows)
		}
		for t, number := range b.counts {
			next.Rows[t.Sent.Name] = number
		}
		b.split = next
	}
	l.position.Position, l.position.Split = b.at, b.split
	b.rows, b.before = 0, extent{}
	b.last, b.reread = nil, false
	clear(b.tables)
	return b.packer.Lend(func(batch *sdk.Batch) error { return l.emit(ctx, batch, emit) })
}
