package order

import (
	"context"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A tangle is refused changes to one table, of which some want unique values that the
// rows of others still hold, as when ranks are shifted or swapped.
type tangle struct {
	*batch.Speller
	changes []*batch.Change
	// present has the row that each change finds.
	present map[*batch.Change][]sdk.Value
	waits   map[*batch.Change][]wait
}

// A wait is for the change whose row holds a value of an index.
type wait struct {
	holder *batch.Change
	index  []*tables.Column
}

// untangle applies the changes that clash only with each other's rows.
func (r *retrier) untangle(ctx context.Context, changes []*batch.Change) error {
	if !r.mayImprovise() {
		return nil
	}
	var bindings []*schema.Binding
	waiting, clashes := map[*schema.Binding][]*batch.Change{}, map[*schema.Binding]int{}
	for _, c := range changes {
		if !c.Waiting() || !c.Keyed {
			continue
		}
		if waiting[c.To] == nil {
			bindings = append(bindings, c.To)
		}
		waiting[c.To] = append(waiting[c.To], c)
		if c.Fault.Clash {
			clashes[c.To]++
		}
	}
	for _, b := range bindings {
		if clashes[b] < 2 {
			continue
		}
		g, err := r.newTangle(ctx, waiting[b])
		if err != nil {
			return err
		}
		for try := 0; try < circleTries && len(g.changes) > 0 && len(g.waits) > 0; try++ {
			if err := r.tryTangle(ctx, g); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *retrier) newTangle(ctx context.Context, changes []*batch.Change) (*tangle, error) {
	b := changes[0].To
	speller, err := r.passer.batch.Speller(ctx, r.passer.conn, b)
	if err != nil {
		return nil, err
	}
	g := &tangle{Speller: speller, changes: changes, waits: map[*batch.Change][]wait{}}
	if g.present, err = speller.PresentRows(ctx, r.passer.conn, changes); err != nil {
		return nil, err
	}
	for _, index := range b.Table.Unique {
		if slices.ContainsFunc(index, func(c *tables.Column) bool { return !slices.Contains(b.Key, c) }) {
			g.add(index, g.holders(index))
		}
	}
	if len(g.waits) == 0 {
		g.add(g.inferIndex())
	}
	return g, nil
}

func (g *tangle) add(index []*tables.Column, holders map[*batch.Change]*batch.Change) {
	for c, holder := range holders {
		g.waits[c] = append(g.waits[c], wait{holder, index})
	}
}

// before returns what a change's row has in a column, and after what it is to have.
func (g *tangle) before(c *batch.Change, column *tables.Column) sdk.Value {
	if row := g.present[c]; row != nil {
		return row[slices.Index(g.To.Table.Columns, column)]
	}
	return sdk.Value{}
}

func (g *tangle) after(c *batch.Change, column *tables.Column) sdk.Value {
	if v := c.Value(column); v.Type() != sdk.TypeAbsent || c.Action == batch.Delete {
		return v
	}
	return g.before(c, column)
}

func (g *tangle) alters(c *batch.Change, column *tables.Column) bool {
	return !slices.Contains(g.To.Key, column) && !g.Index.Same(column, g.before(c, column), g.after(c, column))
}

// holders returns, for each change, the other whose row holds the values that it wants
// in some columns. It is nil if those are not unique among the rows.
func (g *tangle) holders(index []*tables.Column) map[*batch.Change]*batch.Change {
	held := map[string]*batch.Change{}
	for _, c := range g.changes {
		text := g.Text(index, func(i int) sdk.Value { return g.before(c, index[i]) })
		if held[text] != nil {
			return nil
		}
		if text != "" {
			held[text] = c
		}
	}
	holders := map[*batch.Change]*batch.Change{}
	for _, c := range g.changes {
		holder := held[g.Text(index, func(i int) sdk.Value { return g.after(c, index[i]) })]
		if holder != nil && holder != c {
			holders[c] = holder
		}
	}
	return holders
}

// inferIndex stands in for an index that is partial or on an expression, which the
// table's description leaves out. It returns the column or the pair that explains most.
func (g *tangle) inferIndex() (index []*tables.Column, holders map[*batch.Change]*batch.Change) {
	const mostTries = 64
	sample := slices.IndexFunc(g.changes, func(c *batch.Change) bool { return c.Fault.Clash && g.present[c] != nil })
	if sample < 0 {
		return nil, nil
	}
	var singles, pairs [][]*tables.Column
	for _, column := range g.To.Columns {
		if !g.alters(g.changes[sample], column) {
			continue
		}
		singles = append(singles, []*tables.Column{column})
		for _, other := range g.To.Columns {
			if other != column {
				pairs = append(pairs, []*tables.Column{column, other})
			}
		}
	}
	candidates := slices.Concat(singles, pairs)
	for _, candidate := range candidates[:min(len(candidates), mostTries)] {
		if found := g.holders(candidate); len(found) > len(holders) {
			index, holders = candidate, found
		}
	}
	return index, holders
}

// order returns the changes with each after those that it waits for, and the waits that
// this cannot meet because they close a circle.
func (g *tangle) order() (ordered []*batch.Change, circles []wait) {
	ordered = tables.ParentsFirst(g.changes, func(c *batch.Change) (holders []*batch.Change) {
		for _, w := range g.waits[c] {
			holders = append(holders, w.holder)
		}
		return holders
	})
	done := make(map[*batch.Change]bool, len(ordered))
	for _, c := range ordered {
		done[c] = true
		for _, w := range g.waits[c] {
			if !done[w.holder] {
				circles = append(circles, w)
			}
		}
	}
	return ordered, circles
}

// without leaves out some changes, and all that wait for them.
func (g *tangle) without(out []*batch.Change) {
	waiters := map[*batch.Change][]*batch.Change{}
	for c, waits := range g.waits {
		for _, w := range waits {
			waiters[w.holder] = append(waiters[w.holder], c)
		}
	}
	gone := map[*batch.Change]bool{}
	for i := 0; i < len(out); i++ {
		if !gone[out[i]] {
			gone[out[i]] = true
			out = append(out, waiters[out[i]]...)
		}
	}
	g.changes = slices.DeleteFunc(g.changes, func(c *batch.Change) bool { return gone[c] })
	maps.DeleteFunc(g.waits, func(c *batch.Change, _ []wait) bool { return gone[c] })
}

// tryTangle writes the changes in order, once a row of each circle is parked at a spare
// value. If a row would stay parked it undoes all, and leaves in g what is worth another try.
func (r *retrier) tryTangle(ctx context.Context, g *tangle) error {
	ordered, circles := g.order()
	copies := make([]*batch.Change, len(ordered))
	for i, c := range ordered {
		copies[i] = new(*c)
		copies[i].Fault = nil
	}
	var stuck []*batch.Change
	kept, err := r.passer.trial(ctx, func() (bool, error) {
		var err error
		if stuck, err = r.park(ctx, g, circles); err != nil || len(stuck) > 0 {
			return false, err
		}
		if err := r.passer.pass(ctx, copies, false); err != nil {
			return false, err
		}
		refused := map[*batch.Change]bool{}
		for i, c := range ordered {
			if copies[i].Fault != nil {
				refused[c] = true
				stuck = append(stuck, c)
			}
		}
		return !slices.ContainsFunc(circles, func(w wait) bool { return refused[w.holder] }), nil
	})
	if err != nil || !kept {
		g.without(stuck)
		return err
	}
	for i, c := range ordered {
		r.passer.progressed = r.passer.progressed || copies[i].Fault == nil
		c.Fault = copies[i].Fault
	}
	g.changes = nil
	return nil
}
