package capture

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Table is one whose changes are followed.
type Table struct {
	*snapshot.Unit
	// Index finds and names its rows by their key.
	Index *rowkey.Index
}

// NewTable is given a unit that has a key.
func NewTable(u *snapshot.Unit) *Table {
	return &Table{Unit: u, Index: rowkey.NewIndex(u.Local, u.Local.Key())}
}

// Moves reports whether an update changes its row's key.
func (t *Table) Moves(values, old []sdk.Value) bool {
	return old != nil && slices.ContainsFunc(t.Index.At, func(i int) bool { return !values[i].Equal(old[i]) })
}

// A Packer is for any [Reader] to use. It makes a batch of few runs, since the target merges a run at a time.
// A record joins an earlier run of its table where the order cannot matter.
type Packer struct {
	env  *sdk.Env
	runs []*run
	size int
	// spare, unless it is nil, is an empty run whose memory the next one of its table takes.
	spare *run
}

// NewPacker returns an empty one.
func NewPacker(env *sdk.Env) *Packer { return &Packer{env: env} }

// Size returns about how many bytes it holds.
func (p *Packer) Size() int { return p.size }

// A kind is what all the records of a run do.
type kind int

const (
	writes kind = iota
	deletes
	mixed
)

type run struct {
	sdk.Rows
	table *Table
	kind  kind
}

// Take returns the batch, and leaves the packer empty.
func (p *Packer) Take() *sdk.Batch {
	b := new(sdk.Batch)
	for _, r := range p.runs {
		b.Rows = append(b.Rows, &r.Rows)
	}
	p.runs, p.size = nil, 0
	return b
}

// Lend gives emit the batch, and leaves the packer empty. If that was one run,
// as in a large transaction, the next batch is made in the same memory.
func (p *Packer) Lend(emit func(*sdk.Batch) error) error {
	runs := p.runs
	p.spare = nil
	if len(runs) == 1 && p.size <= 2*p.env.Batch.Bytes {
		p.spare = runs[0]
		defer p.spare.Reset()
	}
	return emit(p.Take())
}

// Add copies a change into the batch, or sets it aside if it is too large.
func (p *Packer) Add(t *Table, row sdk.Row) error {
	size := snapshot.SizeOf(row.Values)
	if size > sdk.MaxRecord {
		if row.Op != sdk.OpDelete {
			return p.SetAside(t, row, snapshot.ErrTooLarge)
		}
		row.Values, row.Old = t.KeyOnly(row.Values), nil
	} else if old := snapshot.SizeOf(row.Old); size+old > sdk.MaxRecord {
		row.Old = t.KeyOnly(row.Old)
	} else {
		size += old
	}
	k := writes
	if row.Op == sdk.OpDelete {
		k = deletes
	} else if row.Op == sdk.OpTruncate || t.Moves(row.Values, row.Old) {
		k = mixed
	}
	r := p.runFor(t, k)
	if r.kind != k {
		r.kind = mixed
	}
	r.Append(row)
	p.size += size
	return nil
}

// SetAside keeps back a row that cannot be sent. If it has changed its key, the old row goes.
func (p *Packer) SetAside(t *Table, row sdk.Row, reason error) error {
	if t.Moves(row.Values, row.Old) {
		if err := p.Add(t, sdk.Row{Op: sdk.OpDelete, Values: row.Old, Version: row.Version}); err != nil {
			return err
		}
	}
	return t.SetAside(p.env, row.Values, reason)
}

// runFor lets a write pass other tables' writes unless they may be its parents, and
// a delete pass deletes unless they may be its children.
func (p *Packer) runFor(t *Table, k kind) *run {
	const farthest = 64
	for _, r := range slices.Backward(p.runs[max(0, len(p.runs)-farthest):]) {
		if r.table == t {
			return r
		}
		if k == mixed || r.kind != k || (k == writes && t.refersTo(r.table)) || (k == deletes && r.table.refersTo(t)) {
			break
		}
	}
	r := p.spare
	if r == nil || r.table != t {
		r = &run{Rows: sdk.Rows{Table: t.Sent}, table: t}
	}
	r.kind = k
	p.runs, p.spare = append(p.runs, r), nil
	return r
}

func (t *Table) refersTo(other *Table) bool {
	return slices.ContainsFunc(t.Local.Parents, func(p tables.Parent) bool { return p.Table == other.Local.Name })
}
