package capture

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A packer makes a batch of few runs, since the target merges a run at a time.
// A record joins an earlier run of its table where the order cannot matter.
type packer struct {
	env  *sdk.Env
	runs []*run
	size int
}

// A kind is what all the records of a run do.
type kind int

const (
	writes kind = iota
	deletes
	mixed
)

type run struct {
	sdk.Rows
	table *watched
	kind  kind
}

func (p *packer) take() *sdk.Batch {
	b := new(sdk.Batch)
	for _, r := range p.runs {
		b.Rows = append(b.Rows, &r.Rows)
	}
	p.runs, p.size = nil, 0
	return b
}

func (p *packer) add(w *watched, row sdk.Row) error {
	size := snapshot.SizeOf(row.Values)
	if size > sdk.MaxRecord {
		if row.Op != sdk.OpDelete {
			return p.setAside(w, row, snapshot.ErrTooLarge)
		}
		row.Values, row.Old = w.KeyOnly(row.Values), nil
	} else if old := snapshot.SizeOf(row.Old); size+old > sdk.MaxRecord {
		row.Old = w.KeyOnly(row.Old)
	} else {
		size += old
	}
	k := writes
	if row.Op == sdk.OpDelete {
		k = deletes
	} else if row.Op == sdk.OpTruncate || w.moves(row.Values, row.Old) {
		k = mixed
	}
	r := p.runFor(w, k)
	if r.kind != k {
		r.kind = mixed
	}
	r.Append(row)
	p.size += size
	return nil
}

// setAside keeps back a row that cannot be sent. If it has changed its key, the old row goes.
func (p *packer) setAside(w *watched, row sdk.Row, reason error) error {
	if w.moves(row.Values, row.Old) {
		if err := p.add(w, sdk.Row{Op: sdk.OpDelete, Values: row.Old, Version: row.Version}); err != nil {
			return err
		}
	}
	return w.SetAside(p.env, row.Values, reason)
}

// runFor lets a write pass other tables' writes unless they may be its parents, and
// a delete pass deletes unless they may be its children.
func (p *packer) runFor(w *watched, k kind) *run {
	const farthest = 64
	for _, r := range slices.Backward(p.runs[max(0, len(p.runs)-farthest):]) {
		if r.table == w {
			return r
		}
		if k == mixed || r.kind != k || (k == writes && w.refersTo(r.table)) || (k == deletes && r.table.refersTo(w)) {
			break
		}
	}
	p.runs = append(p.runs, &run{Rows: sdk.Rows{Table: w.Sent}, table: w, kind: k})
	return p.runs[len(p.runs)-1]
}

func (w *watched) refersTo(other *watched) bool {
	return slices.ContainsFunc(w.Local.Parents, func(p tables.Parent) bool { return p.Table == other.Local.Name })
}
