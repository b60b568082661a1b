package transform

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// An insertPlan does a plan's work on a run of inserts, such as a file or a copy gives, with the
// same results. It reads only the columns that its expressions name, and passes the rest on as they are.
type insertPlan struct {
	// reads lists the positions of the columns that step needs.
	reads []int
	// step returns whether a row stays, and its values for the computed columns, which last
	// until the next call. An error sets the row aside.
	step func(e *expr.Evaluator, row *sdk.Row) (keep bool, values []sdk.Value, err error)
	// from has, for each column that comes out, the position of the one that it is, or computed.
	// It is nil if the columns stay as they are.
	from []int
}

// computed stands for the next of the values that an [insertPlan]'s step gives.
const computed = -1

func union(lists ...[]int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// maxReused is the size of the largest run whose memory is kept for the next batch.
const maxReused = 8 << 20

// A workspace holds what an [insertPlan] makes of one run.
type workspace struct {
	// row is the one in hand.
	row      sdk.Row
	keep     []bool
	columns  []sdk.Cells
	failures []failure
	// size counts the bytes of the computed values.
	size int
	// selected is the memory of the rows that are kept.
	selected []byte
}

// A failure is why the row at a position is set aside.
type failure struct {
	row    int
	reason error
}

func (w *workspace) reset(p *insertPlan) {
	width := 0
	for _, from := range p.from {
		if from == computed {
			width++
		}
	}
	if len(w.columns) != width {
		w.columns = make([]sdk.Cells, width)
	}
	for i := range w.columns {
		w.columns[i].Reset()
	}
	w.keep = w.keep[:0]
	w.failures = nil
	w.size = 0
}

// evaluate runs the plan's step on each row. It gives up at one that is no plain insert, and once the
// computed values take more than room bytes.
func (w *workspace) evaluate(e *expr.Evaluator, p *insertPlan, run *sdk.Rows, room int) (done bool) {
	w.reset(p)
	blank := make([]sdk.Value, len(w.columns))
	for i, row := range run.Project(p.reads) {
		if row.Op != sdk.OpInsert || row.Old != nil {
			return false
		}
		w.row = row
		e.Begin(&w.row)
		keep, values, err := p.step(e, &w.row)
		if err != nil {
			w.failures = append(w.failures, failure{i, err})
			keep, values = false, blank
		}
		w.size += sizeOf(values)
		if w.size > room {
			return false
		}
		for c, v := range values {
			w.columns[c].Append(v)
		}
		w.keep = append(w.keep, keep)
	}
	return true
}

// result returns the run that comes out, or nil if every row stays as it is.
func (w *workspace) result(p plan, run *sdk.Rows) *sdk.Rows {
	var out *sdk.Rows
	if from := p.inserts.from; from != nil {
		columns, made := make([]sdk.Cells, len(from)), w.columns
		for i := range columns {
			if from[i] == computed {
				columns[i], made = made[0], made[1:]
			} else {
				columns[i] = run.Cells(from[i])
			}
		}
		out = run.WithCells(p.table, columns)
		run = out
	}
	if slices.Contains(w.keep, false) {
		w.selected = slices.Grow(w.selected[:0], run.Size())
		out = run.Select(w.keep, w.selected)
		out.Table = p.table
	}
	return out
}

// rewriteInserts is [stage.rewrite] by the plan for inserts. If done is false it has done nothing: the run
// has other records, or is so large that a row or the batch may pass its limit.
func (s *stage) rewriteInserts(run *sdk.Rows, p plan) (out *sdk.Rows, done bool, err error) {
	// The results of earlier runs live until the batch ends, so only one run can have the stage's memory.
	w := &workspace{}
	if !s.spareTaken {
		w = s.spare
		s.spareTaken = true
	}
	room := min(sdk.MaxRecord, sdk.MaxOutput-s.made) - run.Size()
	done = room > 0 && w.evaluate(s.evaluator, p.inserts, run, room)
	if w == s.spare && run.Size()+w.size > maxReused {
		s.spare = &workspace{}
	}
	if !done {
		return nil, false, nil
	}
	if err := s.setFailuresAside(run, w.failures); err != nil {
		return nil, true, err
	}
	out = w.result(p, run)
	if p.inserts.from != nil {
		s.made += out.Size()
	}
	return out, true, nil
}

func (s *stage) setFailuresAside(run *sdk.Rows, failures []failure) error {
	for i, row := range run.All() {
		if len(failures) == 0 {
			break
		}
		if i != failures[0].row {
			continue
		}
		if err := s.setAside(run, row, failures[0].reason); err != nil {
			return err
		}
		failures = failures[1:]
	}
	return nil
}
