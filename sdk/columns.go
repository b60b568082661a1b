package sdk

import (
	"fmt"
	"iter"
	"slices"
)

// Select returns a run like r with the records for which keep is set. It panics unless keep has
// an entry for each. The result lives in buffer if that has a capacity of [Rows.Size], and in
// new memory if not.
func (r *Rows) Select(keep []bool, buffer []byte) *Rows {
	if len(keep) != r.count {
		panic(fmt.Sprintf("a selection of %d rows does not fit the %d of table %q", len(keep), r.count, r.Table.Name))
	}
	out := r.Like()
	for _, kept := range keep {
		out.count += bit(kept)
	}
	if out.count == 0 {
		return out
	}
	free := slices.Grow(buffer[:0], r.Size())[:r.Size()]
	take := func(size int) []byte {
		section := free[:size:size]
		free = free[size:]
		return section
	}
	size, keepOld := selectHeads(free, r.heads, keep)
	out.heads = take(size)
	out.cells, out.olds = make([][]byte, len(r.cells)), make([][]byte, len(r.cells))
	for i := range r.cells {
		out.cells[i] = take(selectCells(free, r.cells[i], keep))
		out.olds[i] = take(selectCells(free, r.olds[i], keepOld))
	}
	return out
}

// Chunks yields r's records in runs of up to n, which borrow from r. Only the first run may be First,
// and only the last Last. An empty run is yielded as it is. It panics if n is less than 1.
func (r *Rows) Chunks(n int) iter.Seq[*Rows] {
	if n < 1 {
		panic("a chunk cannot have less than one row")
	}
	return func(yield func(*Rows) bool) {
		rest := *r
		rest.cells, rest.olds = slices.Clone(r.cells), slices.Clone(r.olds)
		for rest.count > n {
			if !yield(rest.cut(n)) {
				return
			}
		}
		yield(&rest)
	}
}

// cut takes the first n records off r, which has more.
func (r *Rows) cut(n int) *Rows {
	first := r.Like()
	first.count, first.Last = n, false
	r.count, r.First = r.count-n, false
	size, withOld := 0, 0
	for range n {
		withOld += bit(r.heads[size]&hasOld != 0)
		size = headEnd(r.heads, size)
	}
	first.heads, r.heads = r.heads[:size:size], r.heads[size:]
	first.cells, first.olds = cutCells(r.cells, n), cutCells(r.olds, withOld)
	return first
}

// Cells holds the values of one column. With it a transform passes on the columns that it
// does not change without reading them. The zero Cells is empty.
type Cells struct {
	data  []byte
	count int
}

// Append copies a value to the end.
func (c *Cells) Append(v Value) {
	c.data = appendCell(c.data, v)
	c.count++
}

// Reset empties cells that were filled by Append, and keeps their memory.
func (c *Cells) Reset() {
	c.data = c.data[:0]
	c.count = 0
}

// Cells returns the values of the column at a position, borrowed. Old values are not among them.
func (r *Rows) Cells(column int) Cells {
	if r.count == 0 {
		return Cells{}
	}
	return Cells{data: slices.Clip(r.cells[column]), count: r.count}
}

// WithCells returns r's records as those of table t, with columns for their values. It copies nothing, so
// the result borrows from r and from columns. It panics if a record has old values, or unless
// columns has a value for each record and each column of t.
func (r *Rows) WithCells(t Table, columns []Cells) *Rows {
	if slices.ContainsFunc(r.olds, func(old []byte) bool { return len(old) > 0 }) {
		panic(fmt.Sprintf("the rows of table %q have old values, which would not fit other columns", r.Table.Name))
	}
	if len(columns) != len(t.Columns) || slices.ContainsFunc(columns, func(c Cells) bool { return c.count != r.count }) {
		panic(fmt.Sprintf("the cells do not fit the %d columns and %d rows of table %q", len(t.Columns), r.count, t.Name))
	}
	out := r.Like()
	out.Table = t
	out.count = r.count
	out.heads = slices.Clip(r.heads)
	out.cells, out.olds = make([][]byte, len(columns)), make([][]byte, len(columns))
	for i, c := range columns {
		out.cells[i] = slices.Clip(c.data)
	}
	return out
}
