package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// circleTries bounds the search for the rows that can be applied together.
const circleTries = 4

// closeCircles applies the rows that wait only for each other. It writes them with
// their references null and then whole, or clears the references of rows to delete.
// Either all of a try stands or none does, so no row is left half written.
func (t *transaction) closeCircles(ctx context.Context, changes []*change) error {
	var writes, removes []*change
	for _, c := range changes {
		switch {
		case c.fault == nil || !c.fault.again || !c.keyed:
		case c.action == remove:
			removes = append(removes, c)
		case c.action == write:
			writes = append(writes, c)
		}
	}
	for _, circle := range [][]*change{writes, removes} {
		for range circleTries {
			if circle = encircled(circle); len(circle) < 2 {
				break
			}
			var err error
			if circle, err = t.tryCircle(ctx, circle); err != nil {
				return err
			}
		}
	}
	return nil
}

// encircled leaves out the writes that wait for a row which is not among them.
func encircled(changes []*change) []*change {
	inside := map[string]bool{}
	for _, c := range changes {
		inside[c.to.table.Name] = true
	}
	changes = slices.DeleteFunc(changes, func(c *change) bool {
		return c.action == write && !slices.ContainsFunc(c.to.table.Parents, func(p tables.Parent) bool { return inside[p.Table] })
	})
	for before := -1; len(changes) != before && len(changes) > 0 && changes[0].action == write; {
		before = len(changes)
		parents := parentsAmong(changes)
		// With parents first, one round removes a whole chain.
		out := map[*change]bool{}
		for _, c := range tables.ParentsFirst(changes, parents) {
			out[c] = !slices.ContainsFunc(parents(c), func(p *change) bool { return !out[p] })
		}
		changes = slices.DeleteFunc(changes, func(c *change) bool { return out[c] })
	}
	return changes
}

// tryCircle returns the changes that are worth another try.
func (t *transaction) tryCircle(ctx context.Context, circle []*change) (rest []*change, err error) {
	names := map[string]bool{}
	for _, c := range circle {
		names[c.to.table.Name] = true
	}
	var loose, whole []*change
	cut := false
	for _, c := range circle {
		first, changed := loosened(c, names)
		second := *c
		second.fault = nil
		if whole, cut = append(whole, &second), cut || changed; changed || c.action == write {
			loose = append(loose, first)
		}
	}
	if !cut {
		return nil, nil
	}
	kept, err := t.trial(ctx, func() (bool, error) {
		if err := t.pass(ctx, append(parentsFirst(loose), whole...), false); err != nil {
			return false, err
		}
		for i, c := range whole {
			if c.fault == nil {
				rest = append(rest, circle[i])
			}
		}
		return len(rest) == len(circle), nil
	})
	if err != nil || !kept {
		return rest, err
	}
	for _, c := range circle {
		c.fault = nil
	}
	return nil, nil
}

// loosened returns a change that leaves c's row with no reference to some tables, as
// far as its columns may be null, and reports whether it clears any.
func loosened(c *change, names map[string]bool) (loose *change, changed bool) {
	loose = new(*c)
	loose.fault, loose.values = nil, slices.Clone(c.values)
	if c.action == remove {
		loose.action, loose.partial, loose.old = patch, true, nil
		clear(loose.values)
		for k, v := range c.found() {
			loose.values[c.to.keyAt[k]] = v
		}
	}
	for _, p := range c.to.table.Parents {
		for at, column := range c.to.columns {
			if names[p.Table] && slices.Contains(p.Columns, column.Name) && !column.NotNull && !slices.Contains(c.to.keyAt, at) {
				loose.values[at], changed = sdk.Null(), true
			}
		}
	}
	return loose, changed
}
