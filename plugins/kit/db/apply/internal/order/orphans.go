package order

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// fewOrphans is how many rows are as quickly tried one by one as looked into together.
const fewOrphans = 16

// screen gives a fault to each write, among those that changes starts with, whose parent
// is missing. It reports whether there was any. It looks at a change once in a pass, and
// leaves it to be tried wherever it cannot be sure.
func (p *passer) screen(ctx context.Context, changes []*batch.Change, first bool) (bool, error) {
	head := changes[0]
	if head.Action != batch.Upsert || head.Screened || head.To.MakesParents() {
		return false, nil
	}
	writes, _ := p.gather(changes, len(changes), first)
	for _, c := range writes {
		c.Screened = true
	}
	if len(writes) < fewOrphans {
		return false, nil
	}
	set := batch.SetOf(writes)
	var missing []tables.Missing
	_, err := p.session.Try(ctx, func() (err error) {
		missing, err = tables.FindMissing(ctx, p.conn, set)
		if err != nil && ctx.Err() == nil {
			// The account may have no right to read the parents. A lost session shows at the rollback.
			missing, err = nil, &tables.Violation{Message: err.Error()}
		}
		return err
	})
	if err != nil {
		return false, err
	}
	// In a circle of tables a constraint may be deferred, and the parent need this row first.
	missing = slices.DeleteFunc(missing, func(m tables.Missing) bool {
		return m.Table != set.Table.Name && p.descends(m.Table, set.Table.Name, map[string]bool{})
	})
	return p.markOrphans(writes, set, missing), nil
}

// descends reports whether foreign keys lead from one of the batch's tables to another.
func (p *passer) descends(table, ancestor string, seen map[string]bool) bool {
	b := p.batch.BindingOf(table)
	if b == nil || seen[table] {
		return false
	}
	seen[table] = true
	return slices.ContainsFunc(b.Table.Parents, func(k tables.Parent) bool { return k.Table == ancestor || p.descends(k.Table, ancestor, seen) })
}

// markOrphans spares the rows whose parents are in the set too, unless those are orphans.
func (p *passer) markOrphans(writes []*batch.Change, set *tables.Set, missing []tables.Missing) bool {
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
			if id, ok := writes[row].Reference(key.Table, key.To, key.To); ok {
				inSet[strings.ToLower(id)] = row
			}
		}
		for _, row := range missing[i].Rows {
			if len(inSet) > 0 {
				id, _ := writes[row].Reference(key.Table, key.To, key.Columns)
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
		loaded[m.Table] = p.batch.BindingOf(m.Table) != nil
	}
	for i := 0; i < len(orphans); i++ {
		c := writes[orphans[i].row]
		if c.Fault == nil {
			c.Fault = orphaned(c, orphans[i].key)
			c.Fault.Order = loaded[orphans[i].key.Table]
			orphans = append(orphans, children[orphans[i].row]...)
		}
	}
	return len(orphans) > 0
}

func orphaned(c *batch.Change, key *tables.Parent) *batch.Fault {
	conditions := make([]string, len(key.Columns))
	for i, name := range key.Columns {
		conditions[i] = key.To[i] + " = " + convert.Quote(c.Value(c.To.Table.Column(name)).Bytes())
	}
	f := &batch.Fault{
		Reason: fmt.Sprintf("a foreign key needs a row of %q with %s, and there is none", key.Table, strings.Join(conditions, " and ")),
		Again:  true, Orphan: true, Foreign: !c.To.RefersToItself(),
	}
	if len(key.Columns) == 1 {
		f.Column = c.To.SourceName(key.Columns[0])
	}
	return f
}
