// Package batch makes the records of a batch fit the tables that they are bound to. Each becomes
// a [Change], which the other parts of a load order, judge and write.
package batch

import (
	"cmp"
	"iter"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Options are the settings of a load that bear on single records.
type Options struct {
	// IgnoreDeletes leaves out deletes and truncations.
	IgnoreDeletes bool
	// Shared, unless nil, reports whether several nodes feed the load, so that none may empty a table.
	Shared func() bool
	convert.Options
}

// A Batch holds the changes of one try at a batch of records. It keeps its memory from one to the next.
type Batch struct {
	Source *sdk.Batch
	// Bindings has one for each run that has rows.
	Bindings []*schema.Binding
	// Changes has one for each record that is to be applied, once Prepare has returned.
	Changes []Change

	options Options
	// Prepare has a fitter to itself, so that it can run beside the other methods.
	preparing, altering fit.Fitter
	values              []sdk.Value
	// skipped counts the first records, which have been written without changes being kept.
	skipped int
	// records holds the runs that have been looked into.
	records  [][]sdk.Row
	spellers map[*schema.Binding]*Speller
}

// New returns an empty batch.
func New(o Options) (*Batch, error) {
	first, err := convert.New(o.Options)
	if err != nil {
		return nil, err
	}
	second, err := convert.New(o.Options)
	return &Batch{options: o, preparing: fit.Fitter{Converter: first}, altering: fit.Fitter{Converter: second}}, err
}

// Reset begins a try at source. The changes of the last are no longer valid.
func (b *Batch) Reset(source *sdk.Batch, bindings []*schema.Binding) {
	b.Source, b.Bindings = source, bindings
	b.Changes = b.Changes[:0]
	b.skipped = 0
	b.records = nil
	b.spellers = nil
	b.preparing.Reset()
	b.altering.Reset()
}

// Prepare makes a change of each record that is to be applied. histories has one for each run,
// or nil: it leaves out the records that are in it, and adds the others. If ready is not nil, it is given
// the first fifth of the changes, which a database takes about as long to write as the rest take to be made.
func (b *Batch) Prepare(histories []*History, ready func([]*Change)) []*Change {
	starts := b.starts()
	rows, cells := 0, 0
	for i, to := range b.Bindings {
		if to != nil {
			left := b.Source.Rows[i].Len() - starts[i]
			rows += left
			cells += left * len(to.Columns)
		}
	}
	b.Changes = slices.Grow(b.Changes[:0], rows)
	b.values = slices.Grow(b.values[:0], cells)
	changes := make([]*Change, 0, rows)
	room := b.values[:cells]
	for i, run := range b.Source.Rows {
		to, h := b.Bindings[i], histories[i]
		if starts[i] == run.Len() {
			continue
		}
		var first, last int64
		for j, row := range run.All() {
			if j < starts[i] {
				continue
			}
			if h != nil && row.Number > 0 {
				last = row.Number
				first = cmp.Or(first, last)
				if h.Has(last) {
					continue
				}
			}
			if row.Op >= sdk.OpDelete && b.options.IgnoreDeletes {
				continue
			}
			width := len(to.Columns)
			b.Changes = append(b.Changes, Change{
				To: to, Run: i, Row: j, Number: row.Number, Values: room[:width:width],
				Version: sdk.Version{Clock: row.Version.Clock, Node: row.Version.Node}, Trail: row.Version.Trail,
			})
			room = room[width:]
			c := &b.Changes[len(b.Changes)-1]
			b.fit(&b.preparing, c, row)
			changes = append(changes, c)
			if ready != nil && len(changes) == rows/5 {
				ready(changes)
			}
		}
		if first > 0 {
			h.Add(first, last)
		}
	}
	return changes
}

// Fitted yields a change for each record of a run, which is valid only until the next. It comes before Prepare.
func (b *Batch) Fitted(run int) iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		to := b.Bindings[run]
		if to == nil {
			return
		}
		c := &Change{To: to, Run: run, Values: make([]sdk.Value, len(to.Columns))}
		for j, row := range b.Source.Rows[run].All() {
			c.Row, c.Number = j, row.Number
			b.fit(&b.preparing, c, row)
			if !yield(c) {
				return
			}
		}
	}
}

// Skip has Prepare pass over some more of the batch's first records.
func (b *Batch) Skip(records int) { b.skipped += records }

// starts returns how many records of each run are skipped.
func (b *Batch) starts() []int {
	starts, left := make([]int, len(b.Source.Rows)), b.skipped
	for i, run := range b.Source.Rows {
		starts[i] = min(left, run.Len())
		left -= starts[i]
	}
	return starts
}

// Run returns the run of a change's record.
func (b *Batch) Run(c *Change) *sdk.Rows { return b.Source.Rows[c.Run] }

// Record returns the record that a change stands for.
func (b *Batch) Record(c *Change) sdk.Row {
	if c.Altered != nil {
		return *c.Altered
	}
	if b.records == nil {
		b.records = make([][]sdk.Row, len(b.Source.Rows))
	}
	if b.records[c.Run] == nil {
		b.records[c.Run] = b.Run(c).Collect()
	}
	return b.records[c.Run][c.Row]
}

// Alter makes c stand for another record of its run's layout. It has a fault only if that does not fit.
func (b *Batch) Alter(c *Change, row sdk.Row) {
	c.Altered = &row
	b.fit(&b.altering, c, row)
}

// Fit returns a value of xflow's own making as a column would hold it. It lasts until Reset.
func (b *Batch) Fit(v sdk.Value, to *tables.Column) (sdk.Value, error) {
	return b.altering.Fit(v, &sdk.Column{Type: v.Type()}, to)
}

// BindingOf returns one of the batch's bindings to a local table, or nil.
func (b *Batch) BindingOf(table string) *schema.Binding {
	for _, to := range b.Bindings {
		if to != nil && to.Table != nil && to.Table.Name == table {
			return to
		}
	}
	return nil
}
