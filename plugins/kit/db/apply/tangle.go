package apply

import (
	"context"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A tangle is refused changes to one table, of which some want unique values that the
// rows of others still hold, as when ranks are shifted or swapped.
type tangle struct {
	*speller
	changes []*change
	// present has the row that each change finds.
	present map[*change][]sdk.Value
	waits   map[*change][]wait
}

// A wait is for the change whose row holds a value of an index.
type wait struct {
	holder *change
	index  []*tables.Column
}

// untangle applies the changes that clash only with each other's rows.
func (t *transaction) untangle(ctx context.Context, changes []*change) error {
	var bindings []*binding
	waiting, clashes := map[*binding][]*change{}, map[*binding]int{}
	for _, c := range changes {
		if !c.waiting() || !c.keyed {
			continue
		}
		if waiting[c.to] == nil {
			bindings = append(bindings, c.to)
		}
		waiting[c.to] = append(waiting[c.to], c)
		if c.fault.clash {
			clashes[c.to]++
		}
	}
	for _, b := range bindings {
		if clashes[b] < 2 {
			continue
		}
		g, err := t.newTangle(ctx, waiting[b])
		if err != nil {
			return err
		}
		for try := 0; try < circleTries && len(g.changes) > 0 && len(g.waits) > 0; try++ {
			if err := t.tryTangle(ctx, g); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transaction) newTangle(ctx context.Context, changes []*change) (*tangle, error) {
	b := changes[0].to
	speller, err := t.speller(ctx, b)
	if err != nil {
		return nil, err
	}
	g := &tangle{speller: speller, changes: changes, waits: map[*change][]wait{}}
	if g.present, err = t.presentRows(ctx, speller, changes); err != nil {
		return nil, err
	}
	for _, index := range b.table.Unique {
		if slices.ContainsFunc(index, func(c *tables.Column) bool { return !slices.Contains(b.key, c) }) {
			g.add(index, g.holders(index))
		}
	}
	if len(g.waits) == 0 {
		g.add(g.inferIndex())
	}
	return g, nil
}

func (g *tangle) add(index []*tables.Column, holders map[*change]*change) {
	for c, holder := range holders {
		g.waits[c] = append(g.waits[c], wait{holder, index})
	}
}

// before returns what a change's row has in a column, and after what it is to have.
func (g *tangle) before(c *change, column *tables.Column) sdk.Value {
	if row := g.present[c]; row != nil {
		return row[slices.Index(g.to.table.Columns, column)]
	}
	return sdk.Value{}
}

func (g *tangle) after(c *change, column *tables.Column) sdk.Value {
	if v := c.value(column); v.Type() != sdk.TypeAbsent || c.action == remove {
		return v
	}
	return g.before(c, column)
}

func (g *tangle) alters(c *change, column *tables.Column) bool {
	return !slices.Contains(g.to.key, column) && !g.index.Same(column, g.before(c, column), g.after(c, column))
}

// holders returns, for each change, the other whose row holds the values that it wants
// in some columns. It is nil if those are not unique among the rows.
func (g *tangle) holders(index []*tables.Column) map[*change]*change {
	held := map[string]*change{}
	for _, c := range g.changes {
		text := g.text(index, func(i int) sdk.Value { return g.before(c, index[i]) })
		if held[text] != nil {
			return nil
		}
		if text != "" {
			held[text] = c
		}
	}
	holders := map[*change]*change{}
	for _, c := range g.changes {
		holder := held[g.text(index, func(i int) sdk.Value { return g.after(c, index[i]) })]
		if holder != nil && holder != c {
			holders[c] = holder
		}
	}
	return holders
}

// inferIndex stands in for an index that is partial or on an expression, which the
// table's description leaves out. It returns the column or the pair that explains most.
func (g *tangle) inferIndex() (index []*tables.Column, holders map[*change]*change) {
	const mostTries = 64
	sample := slices.IndexFunc(g.changes, func(c *change) bool { return c.fault.clash && g.present[c] != nil })
	if sample < 0 {
		return nil, nil
	}
	var singles, pairs [][]*tables.Column
	for _, column := range g.to.columns {
		if !g.alters(g.changes[sample], column) {
			continue
		}
		singles = append(singles, []*tables.Column{column})
		for _, other := range g.to.columns {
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
func (g *tangle) order() (ordered []*change, circles []wait) {
	ordered = tables.ParentsFirst(g.changes, func(c *change) (holders []*change) {
		for _, w := range g.waits[c] {
			holders = append(holders, w.holder)
		}
		return holders
	})
	done := make(map[*change]bool, len(ordered))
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
func (g *tangle) without(out []*change) {
	waiters := map[*change][]*change{}
	for c, waits := range g.waits {
		for _, w := range waits {
			waiters[w.holder] = append(waiters[w.holder], c)
		}
	}
	gone := map[*change]bool{}
	for i := 0; i < len(out); i++ {
		if !gone[out[i]] {
			gone[out[i]] = true
			out = append(out, waiters[out[i]]...)
		}
	}
	g.changes = slices.DeleteFunc(g.changes, func(c *change) bool { return gone[c] })
	maps.DeleteFunc(g.waits, func(c *change, _ []wait) bool { return gone[c] })
}

// tryTangle writes the changes in order, once a row of each circle is parked at a spare
// value. If a row would stay parked it undoes all, and leaves in g what is worth another try.
func (t *transaction) tryTangle(ctx context.Context, g *tangle) error {
	ordered, circles := g.order()
	copies := make([]*change, len(ordered))
	for i, c := range ordered {
		copies[i] = new(*c)
		copies[i].fault = nil
	}
	var stuck []*change
	kept, err := t.trial(ctx, func() (bool, error) {
		var err error
		if stuck, err = t.park(ctx, g, circles); err != nil || len(stuck) > 0 {
			return false, err
		}
		if err := t.pass(ctx, copies, false); err != nil {
			return false, err
		}
		refused := map[*change]bool{}
		for i, c := range ordered {
			if copies[i].fault != nil {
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
		t.failed.stirred = t.failed.stirred || copies[i].fault == nil
		c.fault = copies[i].fault
	}
	g.changes = nil
	return nil
}
