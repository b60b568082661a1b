package alter

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A translator gives records of an earlier layout the names that their table and columns have
// here now. Such records have waited, or come from a node that has not been migrated yet.
type translator struct {
	catalog *catalog
	memory  *memory
	origin  string
	// late is set if later records of the origin's may have been seen before the batch.
	late bool
	// alters is set if it is the load that renames things here.
	alters bool
}

// A reading is one way to name a run's columns, with "" for those that are left out.
type reading struct {
	names []string
	// revision is that of the layout that the names are of.
	revision int64
}

// translate returns the run itself if it needs no other names.
func (x *translator) translate(ctx context.Context, run *sdk.Rows) (*sdk.Rows, error) {
	if !run.Table.Captured() || len(x.memory.notes) == 0 {
		return run, nil
	}
	layout := run.Table
	if renamed := x.renamedTable(layout); renamed != "" && !run.Retried {
		layout.Name = renamed
	}
	best, err := x.read(ctx, run, layout)
	if err != nil {
		return nil, err
	}
	if layout.Name == run.Table.Name && slices.Equal(best.names, namesOf(layout)) {
		return run, nil
	}
	if best.revision != 0 {
		lineage.SetRevision(&layout, best.revision)
	}
	return relabel(run, layout, best.names), nil
}

// renamedTable returns the later name under which a table is here, or "". Its former name
// then finds no table, or that same one, if the two names are only spelled differently.
func (x *translator) renamedTable(t sdk.Table) string {
	place := x.catalog.place(t)
	present, found := x.catalog.ref(place.Table())
	if found && (!x.alters || place.Chosen()) {
		return ""
	}
	left := func(h lineage.History) bool { return slices.Contains(h.FormerNames(), t.Name) }
	// Once the origin has made the rename, only its own earlier records are of the renamed table.
	migrated := slices.ContainsFunc(x.memory.notes, func(n *note) bool { return n.Origin == x.origin && left(n.History) })
	for _, n := range x.memory.notes {
		renamed := !migrated && left(n.History)
		if found && n.Origin != x.origin {
			continue
		}
		if n.Origin == x.origin {
			renamed = x.late && left(n.History.After(lineage.Revision(t)))
		}
		if !renamed {
			continue
		}
		if later, here := x.catalog.ref(x.catalog.placeOf(n.Table).Table()); here && (!found || later.Name == present.Name) {
			return n.Table
		}
	}
	return ""
}

// read returns the reading that leaves the fewest columns missing.
func (x *translator) read(ctx context.Context, run *sdk.Rows, layout sdk.Table) (reading, error) {
	own := x.memory.find(x.origin, layout.Name)
	best := reading{names: namesOf(layout), revision: lineage.Revision(layout)}
	// The rows of a repair have no revision, and the latest names.
	outdated := (x.late || run.Retried) && own.Columns != nil && !slices.Equal(best.names, own.Columns)
	others := slices.DeleteFunc(slices.Clone(x.memory.notes), func(n *note) bool {
		return n == own || n.Table != layout.Name || !slices.ContainsFunc(n.History, func(s lineage.Step) bool { return s.Renamed != nil })
	})
	if !outdated && len(others) == 0 {
		return best, nil
	}
	place := x.catalog.placeOf(layout.Name)
	table, err := x.catalog.table(ctx, place.Table())
	if table == nil {
		return best, err
	}
	j := judge{table: table, local: x.catalog.place(layout).Column, layout: layout, retried: run.Retried}
	if outdated {
		best = x.readOwn(j, own, best)
	}
	for _, n := range others {
		r := best
		for _, s := range n.History {
			// What another node has dropped, this one still sends.
			r.names = follow(r.names, lineage.Step{Renamed: s.Renamed})
			if j.missing(r.names) < j.missing(best.names) {
				best = r
			}
		}
	}
	return best, nil
}

// readOwn follows a run's names through the later steps of its own table.
func (x *translator) readOwn(j judge, own *note, first reading) reading {
	best, r := first, first
	for _, s := range own.History.After(first.revision) {
		r = reading{names: follow(r.names, s), revision: s.Revision}
		kept := j.keepPresent(first.names, r.names, own.Columns)
		fewer := j.missing(best.names) - j.missing(kept)
		if fewer > 0 || (fewer == 0 && (!x.alters || s.Revision <= own.Renamed)) {
			best = reading{names: kept, revision: s.Revision}
		}
	}
	if best.revision < own.History.Revision() {
		return best
	}
	// A map or exclude_columns may have taken out a column since.
	names := slices.Clone(best.names)
	for i, name := range names {
		if name != "" && j.lacks(name) && !slices.Contains(own.Columns, name) {
			names[i] = ""
		}
	}
	if j.missing(names) < j.missing(best.names) {
		best.names = names
	}
	return best
}

func follow(names []string, s lineage.Step) []string {
	next := make([]string, len(names))
	for i, name := range names {
		next[i] = s.Next(name)
	}
	return next
}

// A judge holds readings of one layout against its table.
type judge struct {
	table   *tables.Table
	local   func(string) string
	layout  sdk.Table
	retried bool
}

func (j judge) lacks(name string) bool { return lacks(j.table, j.local(name)) }

// missing counts the names that have no column. A reading that cannot be used has more than any other.
func (j judge) missing(names []string) (n int) {
	for i, name := range names {
		was := j.layout.Columns[i].Name
		// A later change finds a row that is set aside by its key's names, so under others a retry might undo that change.
		keyLost := slices.Contains(j.layout.Key, was) && (name == "" || (j.retried && name != was))
		switch {
		case keyLost, name != "" && slices.Contains(names[:i], name):
			return len(names) + 1
		case name != "" && j.lacks(name):
			n++
		}
	}
	return n
}

// keepPresent returns a reading in which a dropped column keeps its name, if the table still has that and no later column does.
func (j judge) keepPresent(first, names, latest []string) []string {
	kept := slices.Clone(names)
	for i, name := range names {
		if name == "" && !j.lacks(first[i]) && !slices.Contains(latest, first[i]) {
			kept[i] = first[i]
		}
	}
	return kept
}

// relabel returns a run's records under other names.
func relabel(run *sdk.Rows, layout sdk.Table, names []string) *sdk.Rows {
	out := run.Like()
	out.Table = sdk.Table{Name: layout.Name, Attributes: layout.Attributes}
	var kept []int
	for i, c := range layout.Columns {
		if names[i] != "" {
			c.Name = names[i]
			out.Table.Columns = append(out.Table.Columns, c)
			kept = append(kept, i)
		}
	}
	for _, name := range layout.Key {
		if i := layout.Index(name); i >= 0 {
			name = names[i]
		}
		out.Table.Key = append(out.Table.Key, name)
	}
	for _, row := range run.All() {
		row.Values = load.Pick(row.Values, kept)
		if row.Old != nil {
			row.Old = load.Pick(row.Old, kept)
		}
		out.Append(row)
	}
	return out
}
