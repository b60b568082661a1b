package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// fewOrphans is how many rows are as quickly tried one by one as looked into together.
const fewOrphans = 16

// screen gives a fault to each write, among those that changes starts with, whose parent
// is missing. It reports whether there was any. It looks at a change once in a pass, and
// leaves it to be tried wherever it cannot be sure.
func (t *transaction) screen(ctx context.Context, changes []*change, first bool) (bool, error) {
	head := changes[0]
	if head.action != write || head.screened || head.to.makesParents() {
		return false, nil
	}
	writes, _ := t.gather(changes, len(changes), first)
	for _, c := range writes {
		c.screened = true
	}
	if len(writes) < fewOrphans {
		return false, nil
	}
	set := setOf(writes)
	var missing []tables.Missing
	_, err := t.try(ctx, func() (err error) {
		missing, err = tables.FindMissing(ctx, t.conn, set)
		if err != nil && ctx.Err() == nil {
			// The account may have no right to read the parents. A lost session shows at the rollback.
			missing, err = nil, &tables.Objection{Message: err.Error()}
		}
		return err
	})
	if err != nil {
		return false, err
	}
	// In a circle of tables a constraint may be deferred, and the parent need this row first.
	missing = slices.DeleteFunc(missing, func(m tables.Missing) bool {
		return m.Table != set.Table.Name && t.descends(m.Table, set.Table.Name, map[string]bool{})
	})
	return t.markOrphans(writes, set, missing), nil
}

// descends reports whether foreign keys lead from one of the batch's tables to another.
func (t *transaction) descends(table, ancestor string, seen map[string]bool) bool {
	b := t.bindingOf(table)
	if b == nil || seen[table] {
		return false
	}
	seen[table] = true
	return slices.ContainsFunc(b.table.Parents, func(p tables.Parent) bool { return p.Table == ancestor || t.descends(p.Table, ancestor, seen) })
}

func (b *binding) refersToItself() bool {
	return slices.ContainsFunc(b.table.Parents, func(p tables.Parent) bool { return p.Table == b.table.Name })
}

// makesParents reports whether a row may have other parents, once it is written, than it seems to.
func (b *binding) makesParents() bool {
	return b.target.View || b.target.Unknown || slices.ContainsFunc(b.target.Triggers, func(g tables.Trigger) bool {
		return (g.Events&tables.OnInsert != 0 && !g.SetsFieldsOnly()) || slices.ContainsFunc(b.table.Parents, g.Mentions)
	})
}

// markOrphans spares the rows whose parents are in the set too, unless those are orphans.
func (t *transaction) markOrphans(writes []*change, set *tables.Set, missing []tables.Missing) bool {
	type need struct {
		row int
		key *tables.Parent
	}
	var orphans []need
	children := map[int][]need{}
	for i := range missing {
		key := &missing[i].Parent
		inSet := map[string]int{}
		for row := 0; row < len(writes) && key.Table == set.Table.Name; row++ {
			if id, ok := writes[row].reference(key.Table, key.To, key.To); ok {
				inSet[strings.ToLower(id)] = row
			}
		}
		for _, row := range missing[i].Rows {
			if len(inSet) > 0 {
				id, _ := writes[row].reference(key.Table, key.To, key.Columns)
				if parent, ok := inSet[strings.ToLower(id)]; ok {
					children[parent] = append(children[parent], need{row, key})
					continue
				}
			}
			orphans = append(orphans, need{row, key})
		}
	}
	loaded := map[string]bool{}
	for _, m := range missing {
		loaded[m.Table] = t.bindingOf(m.Table) != nil
	}
	for i := 0; i < len(orphans); i++ {
		c := writes[orphans[i].row]
		if c.fault == nil {
			c.fault = c.orphaned(orphans[i].key)
			c.fault.order = loaded[orphans[i].key.Table]
			orphans = append(orphans, children[orphans[i].row]...)
		}
	}
	return len(orphans) > 0
}

func (c *change) orphaned(key *tables.Parent) *fault {
	conditions := make([]string, len(key.Columns))
	for i, name := range key.Columns {
		conditions[i] = key.To[i] + " = " + convert.Quote(c.value(c.to.table.Column(name)).Bytes())
	}
	f := &fault{
		reason: fmt.Sprintf("a foreign key needs a row of %q with %s, and there is none", key.Table, strings.Join(conditions, " and ")),
		again:  true, orphan: true, foreign: !c.to.refersToItself(),
	}
	if len(key.Columns) == 1 {
		f.column = c.to.sourceName(key.Columns[0])
	}
	return f
}

// value returns what the change writes to a column of its table. It is absent if nothing.
func (c *change) value(column *tables.Column) sdk.Value {
	at := slices.Index(c.to.columns, column)
	if at < 0 || c.action == remove {
		return sdk.Value{}
	}
	return c.values[at]
}
