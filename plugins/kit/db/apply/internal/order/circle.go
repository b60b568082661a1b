package order

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// circleTries bounds the search for the rows that can be applied together.
const circleTries = 4

// closeCircles applies the rows that wait only for each other. It writes them with
// their references null and then whole, or clears the references of rows to delete.
// Either all of a try stands or none does, so no row is left half written.
func (r *retrier) closeCircles(ctx context.Context, changes []*batch.Change) error {
	var writes, removes []*batch.Change
	for _, c := range changes {
		switch {
		case c.Fault == nil || !c.Fault.Again || !c.Keyed:
		case c.Action == batch.Delete:
			removes = append(removes, c)
		case c.Action == batch.Upsert:
			writes = append(writes, c)
		}
	}
	for _, circle := range [][]*batch.Change{writes, removes} {
		for range circleTries {
			circle = encircled(circle)
			if len(circle) < 2 {
				break
			}
			var err error
			if circle, err = r.tryCircle(ctx, circle); err != nil {
				return err
			}
		}
	}
	return nil
}

// encircled leaves out the writes that wait for a row which is not among them.
func encircled(changes []*batch.Change) []*batch.Change {
	inside := map[string]bool{}
	for _, c := range changes {
		inside[c.To.Table.Name] = true
	}
	changes = slices.DeleteFunc(changes, func(c *batch.Change) bool {
		return c.Action == batch.Upsert && !slices.ContainsFunc(c.To.Table.Parents, func(p tables.Parent) bool { return inside[p.Table] })
	})
	for before := -1; len(changes) != before && len(changes) > 0 && changes[0].Action == batch.Upsert; {
		before = len(changes)
		parents := parentsAmong(changes)
		// With parents first, one round removes a whole chain.
		out := map[*batch.Change]bool{}
		for _, c := range tables.ParentsFirst(changes, parents) {
			out[c] = !slices.ContainsFunc(parents(c), func(p *batch.Change) bool { return !out[p] })
		}
		changes = slices.DeleteFunc(changes, func(c *batch.Change) bool { return out[c] })
	}
	return changes
}

// tryCircle returns the changes that are worth another try.
func (r *retrier) tryCircle(ctx context.Context, circle []*batch.Change) (rest []*batch.Change, err error) {
	names := map[string]bool{}
	for _, c := range circle {
		names[c.To.Table.Name] = true
	}
	var loose, whole []*batch.Change
	cut := false
	for _, c := range circle {
		first, changed := loosened(c, names)
		second := *c
		second.Fault = nil
		whole = append(whole, &second)
		cut = cut || changed
		if changed || c.Action == batch.Upsert {
			loose = append(loose, first)
		}
	}
	if !cut {
		return nil, nil
	}
	kept, err := r.passer.trial(ctx, func() (bool, error) {
		if err := r.passer.pass(ctx, append(parentsFirst(loose), whole...), false); err != nil {
			return false, err
		}
		for i, c := range whole {
			if c.Fault == nil {
				rest = append(rest, circle[i])
			}
		}
		return len(rest) == len(circle), nil
	})
	if err != nil || !kept {
		return rest, err
	}
	for _, c := range circle {
		c.Fault = nil
	}
	return nil, nil
}

// loosened returns a change that leaves c's row with no reference to some tables, as
// far as its columns may be null, and reports whether it clears any.
func loosened(c *batch.Change, names map[string]bool) (loose *batch.Change, changed bool) {
	loose = new(*c)
	loose.Fault, loose.Values = nil, slices.Clone(c.Values)
	if c.Action == batch.Delete {
		loose.Action = batch.Patch
		loose.Partial = true
		loose.Old = nil
		clear(loose.Values)
		for k, v := range c.Found() {
			loose.Values[c.To.KeyAt[k]] = v
		}
	}
	for _, p := range c.To.Table.Parents {
		for at, column := range c.To.Columns {
			if names[p.Table] && slices.Contains(p.Columns, column.Name) && !column.NotNull && !slices.Contains(c.To.KeyAt, at) {
				loose.Values[at], changed = sdk.Null(), true
			}
		}
	}
	return loose, changed
}
