package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/image"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
	"github.com/xflow-etl/xflow/sdk"
)

// InnoDB cascades below the layer that writes the log, which has only the parent's change.

const (
	causeCascade = "a foreign key has cascaded to it, and the binary log does not say to which rows"
	// Healing is cheaper than a search for the children of more parents than mostParents, or than reading more than mostChildren.
	mostParents, mostChildren = 1000, 20000
	// Of the rows that are null after a SET NULL, most were so before, so fewer are read.
	mostNulls = 1000
)

// A method is how the children of a changed row are found.
type method uint8

const (
	// none: they are not listed, have not changed, or are healed.
	none method = iota
	// byKey: the child that was deleted had its parent's key.
	byKey
	// byValue: they have their parent's new values.
	byValue
	// byNull: they are among those that have no parent.
	byNull
)

// A reach is what one kind of change to a parent does through a foreign key.
type reach struct {
	method method
	// heal has the listed tables whose changed rows cannot be found.
	heal []int
}

// A link is a foreign key, from one layout of its parent.
type link struct {
	// to reads the parent's columns, as values of the child's. blind is set if the log lacks one.
	to    []image.Field
	blind bool
	// child is its index in the list. columns is nil unless it is listed, and can be searched by them all.
	child              int
	columns            []*tables.Column
	onDelete, onUpdate reach
}

func newLink(ctx context.Context, s *scope, parent *image.Layout, key sqltext.ForeignKey) (*link, error) {
	l := new(link)
	var listed bool
	if l.child, listed = s.listed[key.Child]; listed {
		l.columns = searchable(s.list[l.child], key.Columns)
	}
	for i, name := range key.To {
		t := sdk.TypeBytes
		if l.columns != nil {
			t = l.columns[i].Type
		}
		f, err := parent.Field(ctx, name, t, s.charsets)
		if err != nil {
			return nil, err
		}
		l.to = append(l.to, f)
		l.blind = l.blind || parent.Index(name) < 0
	}
	l.onDelete = l.plan(s, key, disturbance{deletes: true})
	l.onUpdate = l.plan(s, key, disturbance{columns: key.To})
	return l, nil
}

func searchable(t *tables.Table, names []string) (columns []*tables.Column) {
	for _, name := range names {
		i := slices.IndexFunc(t.Columns, func(c *tables.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 || t.Columns[i].Bits != 0 {
			return nil
		}
		columns = append(columns, t.Columns[i])
	}
	return columns
}

func (l *link) plan(s *scope, key sqltext.ForeignKey, d disturbance) (r reach) {
	next, passes := d.through(key)
	if !passes {
		return r
	}
	rule := key.OnUpdate
	if d.deletes {
		rule = key.OnDelete
	}
	if l.columns != nil && rule != sqltext.Other {
		r.method = methodFor(s.list[l.child].Key(), l.columns, rule, next.deletes)
	}
	reached := s.family.beyond(next)
	if r.method == none {
		reached = append(reached, key.Child)
	}
	r.heal = s.indexes(reached...)
	return r
}

// methodFor is given a child's key, and its columns that refer to the parent.
func methodFor(key, columns []*tables.Column, rule sqltext.Rule, deletes bool) method {
	inKey := 0
	for _, c := range columns {
		if slices.Contains(key, c) {
			inKey++
		}
	}
	// Text may be spelled in another case than the parent's.
	loose := slices.ContainsFunc(columns, func(c *tables.Column) bool { return c.Loose })
	switch {
	case deletes && inKey == len(key) && inKey == len(columns) && !loose:
		return byKey
	case deletes || inKey > 0:
		// A child that has been deleted since it moved would be left under its old key.
		return none
	case rule == sqltext.SetNull:
		return byNull
	}
	return byValue
}

// moves reports whether an update may have changed what the children refer to.
func (l *link) moves(c image.Change) bool {
	return l.blind || slices.ContainsFunc(l.to, func(f image.Field) bool {
		after := f.Cell(c.After)
		return !after.Omitted() && !after.Equal(f.Cell(c.Before))
	})
}

// A search is for the children that one transaction has changed through a link.
type search struct {
	link    *link
	parents [][]sdk.Value
	nulls   bool
}

// cascade follows a change through each of its table's foreign keys.
func (t *translator) cascade(ctx context.Context, of *table, c image.Change) error {
	for _, l := range of.links {
		var err error
		switch {
		case c.Op == sdk.OpDelete:
			err = t.follow(ctx, l, l.onDelete, c.Before)
		case c.Op == sdk.OpUpdate && l.moves(c):
			err = t.follow(ctx, l, l.onUpdate, c.After)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow is given the parent's last image.
func (t *translator) follow(ctx context.Context, l *link, r reach, cells []image.Cell) error {
	if err := t.unknown(ctx, causeCascade, r.heal...); err != nil || r.method == none || t.healing[l.child] {
		return err
	}
	if r.method == byNull {
		t.searchBy(l).nulls = true
		return nil
	}
	parent, err := t.read(ctx, l.to, cells)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(parent, sdk.Value.IsNull):
		return t.unknown(ctx, causeCascade, l.child)
	case r.method == byKey:
		return t.reread(ctx, l.child, l.columns, parent)
	}
	s := t.searchBy(l)
	if len(s.parents) == mostParents {
		return t.unknown(ctx, causeCascade, l.child)
	}
	s.parents = append(s.parents, sdk.Row{Values: parent}.Clone().Values)
	return nil
}

func (t *translator) searchBy(l *link) *search {
	i := slices.IndexFunc(t.searches, func(s *search) bool { return s.link == l })
	if i < 0 {
		i = len(t.searches)
		t.searches = append(t.searches, &search{link: l})
	}
	return t.searches[i]
}

// reread has the row with a key read again.
func (t *translator) reread(ctx context.Context, index int, columns []*tables.Column, key []sdk.Value) error {
	local := t.scope.list[index]
	row := t.out.row(len(local.Columns))
	for i, c := range columns {
		row[slices.Index(local.Columns, c)] = key[i]
	}
	return t.emit(ctx, logfeed.Event{Kind: logfeed.Change, Table: index, Op: sdk.OpUpdate, Values: row, Reread: true})
}

// findChildren ends a transaction with its searches. They see the present rows. A child that is no
// longer to be found has changed again since, and that change is logged, searched for or healed in its turn.
func (t *translator) findChildren(ctx context.Context) error {
	for _, s := range t.searches {
		index := s.link.child
		if t.healing[index] || t.healing[logfeed.AllTables] {
			continue
		}
		local := t.scope.list[index]
		var keys [][]sdk.Value
		var all bool
		err := t.scope.use(ctx, func(conn session) (err error) {
			keys, all, err = s.run(ctx, conn, local)
			return err
		})
		if err != nil {
			return fmt.Errorf("find the rows of %q that a foreign key has changed: %w", local.Name, err)
		}
		if !all {
			keys, err = nil, t.unknown(ctx, causeCascade, index)
		}
		for i := 0; err == nil && i < len(keys); i++ {
			err = t.reread(ctx, index, local.Key(), keys[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run returns the children's keys, and whether those are all.
func (s *search) run(ctx context.Context, conn session, child *tables.Table) (keys [][]sdk.Value, all bool, err error) {
	if _, err := conn.settle(ctx); err != nil {
		return nil, false, err
	}
	where := func() *tables.SQL {
		return tables.Statement("SELECT ", tables.List(child.Key()), " FROM ", child.SQL, " WHERE ")
	}
	collect := func(query *tables.SQL, most int) (all bool, err error) {
		err = conn.Query(ctx, conn.Limit(query, most-len(keys)+1, 0), child.Key(), func(key []sdk.Value) error {
			keys = append(keys, sdk.Row{Values: key}.Clone().Values)
			return nil
		})
		return len(keys) <= most, err
	}
	if s.nulls {
		query := where().Add(tables.Join(s.link.columns, " AND ", func(c *tables.Column) string { return c.SQL + " IS NULL" }))
		if all, err := collect(query, mostNulls); err != nil || !all {
			return nil, false, err
		}
	}
	for parents := range slices.Chunk(s.parents, tables.KeysPerStatement) {
		if all, err := collect(where().Among(s.link.columns, parents), mostChildren); err != nil || !all {
			return nil, false, err
		}
	}
	return keys, true, nil
}
