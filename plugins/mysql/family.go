package mysql

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The rules by which a foreign key changes its rows. InnoDB has no SET DEFAULT.
const cascade, setNull = "CASCADE", "SET NULL"

// A foreignKey is one that passes on a delete or an update.
type foreignKey struct {
	name, child, parent string
	// columns are the child's, and to the parent's.
	columns, to        []string
	onDelete, onUpdate string
}

// A family is a table with the foreign keys by which changes can reach it, from any distance.
type family struct {
	table *tables.Table
	keys  []*foreignKey
	// abroad are those whose parents are in other databases, where xflow puts no triggers.
	abroad []*foreignKey
}

const (
	rulesSQL = `SELECT constraint_name, referenced_table_name, delete_rule, update_rule, table_name
		FROM information_schema.referential_constraints WHERE constraint_schema = database() AND table_name = ?
		AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL')) ORDER BY constraint_name`
	existsSQL = `SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name = ?`
)

// aboutTable runs a catalog query whose last field is the table's name.
func (c *conn) aboutTable(ctx context.Context, query, table string) ([][]string, error) {
	rows, err := tables.Texts(ctx, c, query, table)
	return slices.DeleteFunc(rows, func(row []string) bool { return row[len(row)-1] != table }), err
}

func (c *conn) family(ctx context.Context, t *tables.Table) (*family, error) {
	f := &family{table: t}
	members := []string{t.Name}
	for i := 0; i < len(members); i++ {
		local, abroad, err := c.foreignKeys(ctx, members[i])
		if err != nil {
			return nil, err
		}
		f.keys, f.abroad = append(f.keys, local...), append(f.abroad, abroad...)
		for _, key := range local {
			if !slices.Contains(members, key.parent) {
				members = append(members, key.parent)
			}
		}
	}
	return f, nil
}

func (c *conn) foreignKeys(ctx context.Context, child string) (local, abroad []*foreignKey, err error) {
	rules, err := c.aboutTable(ctx, rulesSQL, child)
	if err != nil || len(rules) == 0 {
		return nil, nil, err
	}
	columns, err := c.aboutTable(ctx, parentsSQL, child)
	if err != nil {
		return nil, nil, err
	}
	for _, rule := range rules {
		key := &foreignKey{name: rule[0], child: child, parent: rule[1], onDelete: rule[2], onUpdate: rule[3]}
		for _, row := range columns {
			if row[0] == key.name {
				key.columns, key.to = append(key.columns, row[2]), append(key.to, row[3])
			}
		}
		if key.columns == nil {
			abroad = append(abroad, key)
			continue
		}
		// With foreign_key_checks off, a parent may be dropped or never made.
		found, err := c.aboutTable(ctx, existsSQL, key.parent)
		if err != nil {
			return nil, nil, err
		}
		if len(found) > 0 {
			local = append(local, key)
		}
	}
	return local, abroad, nil
}

const (
	// deepest is how many foreign keys a cascade can pass before InnoDB refuses it.
	deepest = 15
	// mostSteps bounds a trigger, since circles of foreign keys multiply the ways through them.
	mostSteps = 100
)

// A step is what a cascade does to the rows that it reaches by one way.
type step struct {
	// from is nil for the statement's own row. Otherwise via leads here from it.
	from  *step
	via   *foreignKey
	table string
	depth int
	// op is a delete or an update.
	op sdk.Op
	// changed has, for each column that an update changes, the column of the statement's
	// own row that it follows. nulled is set if it or a step before it sets nulls instead.
	changed map[string]string
	nulled  bool
	next    []*step
	// beyond marks a step past mostSteps, which is not followed.
	beyond bool
}

// through returns the step that follows s by a foreign key, or nil.
func (s *step) through(key *foreignKey) *step {
	rule := key.onDelete
	if s.op == sdk.OpUpdate {
		rule = key.onUpdate
	}
	if key.parent != s.table || (rule != cascade && rule != setNull) {
		return nil
	}
	n := &step{from: s, via: key, table: key.child, depth: s.depth + 1, op: sdk.OpUpdate, changed: map[string]string{}, nulled: s.nulled || rule == setNull}
	if s.op == sdk.OpDelete && rule == cascade {
		n.op = sdk.OpDelete
		return n
	}
	for i, column := range key.columns {
		origin, changes := s.changed[key.to[i]]
		if s.from == nil || s.op == sdk.OpDelete {
			origin, changes = key.to[i], true
		}
		if changes {
			n.changed[column] = origin
		}
	}
	if len(n.changed) == 0 || s.updates(n.table) {
		return nil
	}
	for _, column := range key.columns {
		if rule == setNull {
			n.changed[column] = ""
		}
	}
	return n
}

// follows reports whether s gives its rows the new key of the statement's own row.
func (s *step) follows() bool { return s.op == sdk.OpUpdate && !s.nulled }

// returns reports whether the way to s passes the statement's own table again.
func (s *step) returns() bool {
	var passed []string
	for ; s.from != nil; s = s.from {
		passed = append(passed, s.table)
	}
	return slices.Contains(passed, s.table)
}

// updates reports whether s or a step before it updates a table. InnoDB refuses to cascade to it again.
func (s *step) updates(table string) bool {
	return s != nil && ((s.op == sdk.OpUpdate && s.table == table) || s.from.updates(table))
}

// cascades returns, as trees, what each statement on another row can do to the family's table.
func (f *family) cascades() (roots []*step) {
	var parents []string
	for _, key := range f.keys {
		if !slices.Contains(parents, key.parent) {
			parents = append(parents, key.parent)
		}
	}
	for _, parent := range parents {
		for _, op := range []sdk.Op{sdk.OpDelete, sdk.OpUpdate} {
			root := &step{table: parent, op: op}
			f.grow(root)
			if root.reaches(func(s *step) bool { return s.table == f.table.Name }) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// grow adds the steps that follow root, the nearest first.
func (f *family) grow(root *step) {
	steps := []*step{root}
	for i := 0; i < len(steps) && steps[i].depth < deepest; i++ {
		s := steps[i]
		if i > mostSteps {
			s.beyond = true
			continue
		}
		for _, key := range f.keys {
			if n := s.through(key); n != nil {
				s.next = append(s.next, n)
				steps = append(steps, n)
			}
		}
	}
}

// reaches reports whether a step after s is, or may be, one that is wanted.
func (s *step) reaches(wanted func(*step) bool) bool {
	return slices.ContainsFunc(s.next, func(n *step) bool { return wanted(n) || n.beyond || n.reaches(wanted) })
}

// effect says whether the cascade from s on can take a key from the family's table, or only change its rows.
func (f *family) effect(s *step) string {
	removes := func(s *step) bool {
		moves := slices.ContainsFunc(f.table.Key(), func(c *tables.Column) bool { return s.changed[c.Name] != "" })
		return s.table == f.table.Name && (s.op == sdk.OpDelete || moves)
	}
	if removes(s) || s.reaches(removes) {
		return removesRows
	}
	return changesRows
}
