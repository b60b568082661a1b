package schema

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Target is what a table does with rows, as one batch finds it.
type Target struct {
	*tables.Target
	// writes has, for each trigger, the tables that it writes to.
	writes [][]string
	// Routes is set if rows that are inserted go to the table's heirs.
	Routes bool
	// Exposed is set if its own triggers, or those of another table in the batch, may alter its rows.
	Exposed bool
}

var returnsNull = regexp.MustCompile(`(?i)\breturn\s+null\b`)

// inspect finds what a table does with rows. If it routes them to its heirs, their rows
// count as its own, unless loaded reports that one of those is loaded under its own name.
func inspect(ctx context.Context, conn load.Conn, refs []tables.Ref, table *tables.Table, loaded func(string) (bool, error)) (*Target, error) {
	found, err := conn.Inspect(ctx, table)
	if err != nil {
		return nil, fmt.Errorf("inspect table %q: %w", table.Name, err)
	}
	t := &Target{Target: found}
	for _, g := range t.Triggers {
		writes := g.Writes(refs)
		t.writes = append(t.writes, writes)
		feedsHeir := slices.ContainsFunc(writes, func(name string) bool { return slices.Contains(t.Heirs, name) })
		if len(t.Heirs) > 0 && g.Events&tables.OnInsert != 0 && (feedsHeir || (g.Preempts && returnsNull.MatchString(g.Body))) {
			t.Routes = true
		}
	}
	for i := 0; t.Routes && i < len(t.Heirs); i++ {
		apart, err := loaded(t.Heirs[i])
		if err != nil {
			return nil, err
		}
		t.Routes = !apart
	}
	if t.Routes {
		table.Select = strings.TrimSuffix(table.Select, t.From) + table.SQL
		t.From = table.SQL
	}
	return t, nil
}

// Reacts reports whether a statement may do anything but what it says.
func (t *Target) Reacts() bool { return t.alters() || t.Restricted || t.Resolves }

// alters reports whether a row may end with other values than it was given.
func (t *Target) alters() bool { return len(t.Triggers) > 0 || t.View || t.Unknown }

// Diverter returns the name of a trigger that may write something in the place of a change, or "".
func (t *Target) Diverter(event tables.Events) string {
	for i, g := range t.Triggers {
		if g.Events&event != 0 && g.Preempts && len(t.writes[i]) > 0 {
			return g.Name
		}
	}
	return ""
}

// Suspects says what may have cancelled a change.
func (t *Target) Suspects(event tables.Events) string {
	var list []string
	for _, g := range t.Triggers {
		if g.Events&event != 0 && g.Preempts {
			list = append(list, fmt.Sprintf("trigger or rule %q", g.Name))
		}
	}
	if t.Restricted {
		list = append(list, "the table's row security")
	}
	if len(list) == 0 {
		list = append(list, "a trigger or a rule")
	}
	return strings.Join(list, " or ") + " stands in the way"
}

// target inspects a table once for a batch.
func (r *resolver) target(ctx context.Context, table *tables.Table) (*Target, error) {
	if t := r.inspected[table.Name]; t != nil {
		return t, nil
	}
	t, err := inspect(ctx, r.conn, r.refs, table, func(heir string) (bool, error) { return r.register.loads(ctx, r.conn, heir) })
	if err != nil {
		return nil, err
	}
	r.inspected[table.Name] = t
	r.triggers.note(table.Name, t)
	return t, nil
}

// markExposed is called once all of a batch's tables have been inspected.
func (r *resolver) markExposed() {
	for _, t := range r.inspected {
		t.Exposed = t.Exposed || t.alters()
		for _, name := range slices.Concat(t.writes...) {
			if other := r.inspected[name]; other != nil {
				other.Exposed = true
			}
		}
	}
}

// A triggerWrite is a trigger of one table that writes to another.
type triggerWrite struct{ table, trigger, writes string }

// triggerWrites holds those that have been found, and whether each has been warned of.
type triggerWrites map[triggerWrite]bool

func (all triggerWrites) note(table string, t *Target) {
	for i, g := range t.Triggers {
		for _, name := range t.writes[i] {
			w := triggerWrite{table, g.Name, name}
			if _, known := all[w]; !known && name != table {
				all[w] = false
			}
		}
	}
}

// warnOfTriggers names each trigger that writes to a table which the block loads too.
// The source's own trigger has done that work once already.
func (r *resolver) warnOfTriggers(ctx context.Context) error {
	for w, warned := range r.triggers {
		if warned || (r.inspected[w.table] == nil && r.inspected[w.writes] == nil) {
			continue
		}
		loaded := r.inspected[w.writes] != nil
		if !loaded {
			var err error
			if loaded, err = r.register.loads(ctx, r.conn, w.writes); err != nil {
				return err
			}
		}
		if loaded {
			r.triggers[w] = true
			r.block.Env.Log.Warn("a trigger or rule here writes to a table that the pipeline also loads, so its work may be done twice; "+
				"disable it here, or leave that table out", "table", w.table, "trigger", w.trigger, "writes", w.writes)
		}
	}
	return nil
}
