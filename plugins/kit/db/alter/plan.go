package alter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An action is a kind of change.
type action int

const (
	renameTable action = iota
	renameColumn
	// collide runs no statement. It stands for a rename whose new name another column has here.
	collide
	// reach runs no statement. It notes that a step's renames have been made.
	reach
	addColumn
	// widen may turn out to need no statement.
	widen
	relax
	// retire is relax for a column that the source has dropped.
	retire
)

// A change is one thing to do to a table. Its names are local, and as the changes before it leave them.
type change struct {
	action action
	// name is the column's, or for renameTable the table's. to is the new name of a rename.
	name, to string
	// source is the position of the column in the records, for addColumn, widen and relax.
	source int
	// origin is the source's new name, for renameColumn.
	origin string
	// revision is the step's, for reach.
	revision int64
}

// A plan brings a table to the layout of some records. It is made from what the table is now,
// so one that is made after a crash has only what is left to do.
type plan struct {
	layout sdk.Table
	place  schema.Place
	note   *note
	// steps are those that the table has not followed yet.
	steps lineage.History
	// table is as the changes so far leave it, under the name that it has now. It is nil if it is missing.
	table   *tables.Table
	changes []change
	// obstacle, unless it is empty, says why the plan must not be carried out, and what to do.
	obstacle string
	// lack is what the obstacle is about, such as `no column "a"`.
	lack string
}

// A planner makes the plans for one batch.
type planner struct {
	catalog *catalog
	// peers is set if the table may be migrated here too, as in a two-way pipeline.
	peers bool
	// alters is set if it is the load that renames things here.
	alters bool
}

func (r planner) plan(ctx context.Context, run *sdk.Rows, n *note) (*plan, error) {
	revision := lineage.Revision(run.Table)
	p := &plan{layout: run.Table, place: r.catalog.place(run.Table), note: n, steps: n.steps(n.Applied, revision)}
	renames := n.steps(n.Renamed, revision)
	table, err := r.ownTable(ctx, p, renames)
	// A target that gets the whole table may have a new one under its former name.
	if table == nil && err == nil && !run.First {
		table, err = r.formerTable(ctx, p, renames)
	}
	if err != nil {
		return nil, err
	}
	if table == nil {
		return p, r.checkPeer(ctx, p, p.place.Table(), "")
	}
	if table.Derived {
		// A view or a partition is altered through what it is made of.
		p.steps, renames = nil, nil
	}
	p.table = cloneTable(table)
	// With no record of the table's past here, one that fits has had its renames by other means.
	if n.Applied != 0 || len(p.missing()) > 0 || (len(n.History) == 1 && !run.First) {
		for i, s := range renames {
			p.renameColumns(s, renames[i+1:])
		}
	}
	for _, i := range p.missing() {
		name := p.place.Column(p.layout.Columns[i].Name)
		p.changes = append(p.changes, change{action: addColumn, name: name, source: i})
		if p.obstacle != "" {
			continue
		}
		p.lack = fmt.Sprintf("no column %q", name)
		p.checkAddition(p.layout.Columns[i].Name)
		if err := r.checkPeer(ctx, p, table.Name, name); err != nil {
			return nil, err
		}
	}
	if r.alters && p.obstacle == "" && !r.catalog.schema.Keyed() {
		p.checkKey()
	}
	p.loosen()
	return p, nil
}

// ownTable returns the table that has the records' name, or nil. As names match loosely, the one that is
// found may hold another of the source's tables, or this one under its former name, and then does not count.
func (r planner) ownTable(ctx context.Context, p *plan, steps lineage.History) (*tables.Table, error) {
	table, err := r.catalog.table(ctx, p.place.Table())
	if table == nil || !r.alters || p.place.Chosen() {
		return table, err
	}
	exact, former := table.Name == p.place.Table(), steps.FormerNames()
	if exact && len(former) == 0 {
		return table, nil
	}
	occupant, err := r.catalog.schema.Occupant(ctx, r.catalog.conn, p.note.Origin, table.Name)
	switch {
	case err != nil:
		return nil, err
	case occupant == "" || occupant == p.layout.Name:
		return table, nil
	case exact && !slices.Contains(former, occupant):
		return table, nil
	}
	return nil, nil
}

// formerTable returns the table that is to be renamed, or nil. One that something else loads too keeps its name.
func (r planner) formerTable(ctx context.Context, p *plan, steps lineage.History) (*tables.Table, error) {
	for _, name := range slices.Backward(steps.FormerNames()) {
		former := r.catalog.placeOf(name)
		ref, found := r.catalog.ref(former.Table())
		if !found || former.Chosen() || ref.Derived {
			continue
		}
		owner, err := r.catalog.schema.Ownership(ctx, r.catalog.conn, ref.Name)
		if err != nil || owner == sdk.OwnershipShared {
			return nil, err
		}
		p.changes = append(p.changes, change{action: renameTable, name: ref.Name, to: p.place.Table()})
		return r.catalog.table(ctx, ref.Name)
	}
	return nil, nil
}

// checkPeer keeps a node that is behind from bringing back a table or a column that was renamed or dropped here.
func (r planner) checkPeer(ctx context.Context, p *plan, table, column string) error {
	if !r.peers {
		return nil
	}
	had, err := r.catalog.onceHad(ctx, table, column)
	if had {
		p.obstacle = fmt.Sprintf("it has been renamed or dropped here; its rows wait for the same change at node %s", p.note.Origin)
	}
	return err
}

// cloneTable returns a table whose columns can be renamed.
func cloneTable(t *tables.Table) *tables.Table {
	clone := *t
	clone.Columns = make([]*tables.Column, len(t.Columns))
	for i, c := range t.Columns {
		clone.Columns[i] = new(*c)
	}
	own := func(index []*tables.Column) (cloned []*tables.Column) {
		for _, c := range index {
			cloned = append(cloned, clone.Column(c.Name))
		}
		return cloned
	}
	clone.Primary, clone.Unique = own(t.Primary), nil
	for _, index := range t.Unique {
		clone.Unique = append(clone.Unique, own(index))
	}
	return &clone
}

// find returns the table's column for one of the source's names, or nil.
func (p *plan) find(name string) *tables.Column {
	c, _ := p.table.Find(p.place.Column(name))
	return c
}

// missing returns the positions of the records' columns that the table lacks.
func (p *plan) missing() (list []int) {
	for i, c := range p.layout.Columns {
		if lacks(p.table, p.place.Column(c.Name)) {
			list = append(list, i)
		}
	}
	return list
}

func (p *plan) rename(c *tables.Column, to, origin string) {
	p.changes = append(p.changes, change{action: renameColumn, name: c.Name, to: to, origin: origin})
	c.Name = to
}

// renameColumns makes a step's renames, each once its new name is free. Columns that have only taken
// each other's names keep them here, and the copy that the source then makes moves their values.
func (p *plan) renameColumns(s lineage.Step, later lineage.History) {
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Renamed)), func(from string) bool {
		last := later.Follow(s.Renamed[from])
		// What a transform or an alias has named keeps that name.
		named := slices.Contains(p.note.Made, from) || p.place.Aliased(from)
		return named || (last != "" && p.layout.Index(last) < 0)
	})
	for count := -1; count != len(left); {
		count = len(left)
		left = slices.DeleteFunc(left, func(from string) bool { return p.tryRename(s, from) })
	}
	for _, from := range left {
		if p.collides(s, from) {
			p.changes = append(p.changes, change{action: collide, name: p.place.Column(from), to: p.place.Column(s.Renamed[from])})
		}
	}
	p.changes = append(p.changes, change{action: reach, revision: s.Revision})
}

// collides reports whether a rename that cannot be made leaves its values behind. It does not if that is
// for another rename to tell, as in a swap, or if it has been made and another column has moved into its place.
func (p *plan) collides(s lineage.Step, from string) bool {
	if _, leaving := s.Renamed[s.Renamed[from]]; leaving {
		return false
	}
	for other, to := range s.Renamed {
		if to == from && p.find(other) == nil {
			return false
		}
	}
	return true
}

// tryRename reports false if the new name is taken.
func (p *plan) tryRename(s lineage.Step, from string) bool {
	to := s.Renamed[from]
	c, other := p.find(from), p.find(to)
	if c == nil {
		return true
	}
	if other == c {
		// Only its spelling has changed.
		if local := p.place.Column(to); c.Name == p.place.Column(from) && c.Name != local {
			p.rename(c, local, to)
		}
		return true
	}
	if other != nil {
		// A dropped column keeps its values under another name. If that name is taken, this has been done before.
		aside := droppedName(other.Name, s.Revision)
		if !p.note.steps(0, s.Revision).Dropped(to) || !lacks(p.table, aside) {
			return false
		}
		p.rename(other, aside, aside)
		p.changes = append(p.changes, change{action: retire, name: aside})
	}
	p.rename(c, p.place.Column(to), to)
	return true
}

// droppedName is short enough for every database.
func droppedName(name string, revision int64) string {
	return fmt.Sprintf("%.11s_dropped_%s", name, strconv.FormatInt(revision, 36))
}

// checkAddition looks for a reason not to add one of the records' columns.
func (p *plan) checkAddition(name string) {
	history := p.note.steps(0, lineage.Revision(p.layout))
	for _, earlier := range history.MayHaveBeen(name) {
		switch {
		case slices.Contains(p.note.Made, earlier) && !slices.Contains(p.note.Made, name):
			p.obstacle = fmt.Sprintf("it may be column %q under a new name, which a transform sets, and the rows that wait have its values as they are; "+
				"to take them so, add the column", earlier)
		case p.place.Aliased(earlier) && p.layout.Index(earlier) < 0:
			p.obstacle = fmt.Sprintf("it may be column %q under a new name, which an alias names; give the alias the new name, or add the column", earlier)
		}
	}
	if slices.Contains(p.layout.Key, name) && p.obstacle == "" {
		p.obstacle = "it is in the key, and the source cannot show that it is a column that is here; rename or add it, and mend the key"
	}
	if p.table.Derived {
		p.obstacle = "this is a view or a partition, which xflow does not alter; add it"
	}
}

// checkKey looks for a primary key that the load would go by, and that lacks a part of the records' own.
func (p *plan) checkKey() {
	var sent, key []*tables.Column
	for _, c := range p.layout.Columns {
		sent = append(sent, p.find(c.Name))
	}
	for _, name := range p.layout.Key {
		key = append(key, p.find(name))
	}
	unsent := func(c *tables.Column) bool { return !slices.Contains(sent, c) }
	if p.table.Primary == nil || slices.Contains(key, nil) || slices.ContainsFunc(p.table.Primary, unsent) || p.table.Indexed(key) {
		return
	}
	if i := slices.IndexFunc(key, func(c *tables.Column) bool { return !slices.Contains(p.table.Primary, c) }); i >= 0 {
		p.lack = fmt.Sprintf("no column %q in its primary key", key[i].Name)
		p.obstacle = fmt.Sprintf("two rows could be taken for one; give it the key that these rows were sent with, (%s), or a unique index on that", tables.List(key))
	}
}

// loosen has the columns that were there take what the source now may send.
func (p *plan) loosen() {
	// A column that has another's name, as after a swap, may have any type.
	changed := func(s lineage.Step) []string {
		return slices.Concat(s.Retyped, s.Relaxed, s.Added, slices.Collect(maps.Values(s.Renamed)))
	}
	for _, name := range p.steps.Collect(changed) {
		i, c := p.layout.Index(name), p.find(name)
		if i < 0 || c == nil || c.Generated || !p.redefined(name) {
			continue
		}
		p.changes = append(p.changes, change{action: widen, name: c.Name, source: i})
		if c.NotNull && !p.layout.Columns[i].NotNull && !slices.Contains(p.layout.Key, name) {
			p.changes = append(p.changes, change{action: relax, name: c.Name, source: i})
		}
	}
	written := make([]*tables.Column, len(p.layout.Columns))
	for i, c := range p.layout.Columns {
		written[i] = p.find(c.Name)
	}
	for _, s := range p.steps {
		for _, name := range s.Dropped {
			if c := p.find(name); c != nil && !c.Generated && !slices.Contains(written, c) {
				p.changes = append(p.changes, change{action: retire, name: c.Name})
			}
		}
	}
}

// redefined reports whether a column was declared anew at the source, and not merely renamed.
func (p *plan) redefined(name string) bool {
	declared := p.steps.Collect(func(s lineage.Step) []string { return slices.Concat(s.Retyped, s.Relaxed) })
	return slices.Contains(declared, name) || p.note.History.Vacated(name)
}

// added reports whether the steps have added one of the records' columns. Its values then come with the changes or a copy that follow.
func (p *plan) added(name string) bool {
	return slices.Contains(p.steps.Collect(func(s lineage.Step) []string { return s.Added }), name)
}

// filled reports whether the source has given values to the rows that were there when it added a column.
func (p *plan) filled(name string) bool {
	return slices.Contains(p.steps.Collect(func(s lineage.Step) []string { return s.Filled }), name)
}

// retyped reports whether the steps have given one of the records' columns another type.
func (p *plan) retyped(name string) bool {
	return slices.Contains(p.steps.Collect(func(s lineage.Step) []string { return s.Retyped }), name)
}
