package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/image"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

func quote(n sqltext.Name) string { return sqltext.Quote(n.Database) + "." + sqltext.Quote(n.Table) }

func (v variables) foldName(n sqltext.Name) sqltext.Name {
	return sqltext.Name{Database: v.fold(n.Database), Table: v.fold(n.Table)}
}

// A family is some tables, with each table from which a cascade can reach them, in any database. Its names are folded.
type family struct {
	members []member
	// keys has the foreign keys that may cascade, by their parents. It has an entry for each member.
	keys map[sqltext.Name][]sqltext.ForeignKey
}

// A member is a table. It is hidden if the account may not see its foreign keys.
type member struct {
	sqltext.Name
	hidden bool
}

func readFamily(ctx context.Context, s session, v variables, names []sqltext.Name) (*family, error) {
	f := &family{keys: map[sqltext.Name][]sqltext.ForeignKey{}}
	for _, name := range names {
		f.add(v.foldName(name))
	}
	for i := 0; i < len(f.members); i++ { //nolint:intrange // The list grows as it is read.
		keys, err := s.foreignKeys(ctx, f.members[i].Name)
		f.members[i].hidden = denied(err)
		if err != nil && !denied(err) {
			return nil, fmt.Errorf("read the foreign keys of %s: %w", quote(f.members[i].Name), err)
		}
		for _, key := range keys {
			if key.OnDelete != sqltext.Restrict || key.OnUpdate != sqltext.Restrict {
				key.Parent = v.foldName(key.Parent)
				f.add(key.Parent)
				f.keys[key.Parent] = append(f.keys[key.Parent], key)
			}
		}
	}
	return f, nil
}

func (f *family) add(name sqltext.Name) {
	if !f.has(name) {
		f.keys[name] = nil
		f.members = append(f.members, member{Name: name})
	}
}

func (f *family) has(name sqltext.Name) bool {
	_, found := f.keys[name]
	return found
}

// A disturbance is a change to unknown rows of a table: their deletion, an update of some columns, or with neither set anything.
type disturbance struct {
	table   sqltext.Name
	deletes bool
	columns []string
}

// beyond returns the tables that a disturbance can reach by cascades, which may include its own.
func (f *family) beyond(first disturbance) (reached []sqltext.Name) {
	queue := []disturbance{first}
	seen := map[string]bool{}
	for i := 0; i < len(queue); i++ {
		for _, key := range f.keys[queue[i].table] {
			next, passes := queue[i].through(key)
			if id := fmt.Sprint(next); passes && !seen[id] {
				seen[id] = true
				queue = append(queue, next)
				reached = append(reached, next.table)
			}
		}
	}
	return reached
}

// through returns what a foreign key passes on to its child.
func (d disturbance) through(key sqltext.ForeignKey) (next disturbance, passes bool) {
	next.table = key.Child
	rule := key.OnUpdate
	switch {
	case d.deletes:
		rule = key.OnDelete
	case d.columns == nil:
		return next, true
	case !overlap(d.columns, key.To):
		return next, false
	}
	if d.deletes && rule == sqltext.Cascade {
		next.deletes = true
	} else if !d.deletes || rule != sqltext.Other {
		next.columns = key.Columns
	}
	return next, rule != sqltext.Restrict
}

// overlap reports whether two lists of columns share one.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return strings.EqualFold(x, y) })
	})
}

// foreignKeys reads a table's definition, since information_schema hides the rules of its keys from an account that may only read it.
func (s session) foreignKeys(ctx context.Context, name sqltext.Name) ([]sqltext.ForeignKey, error) {
	rows, err := tables.Texts(ctx, s, "SHOW CREATE TABLE "+quote(name))
	switch {
	case number(err) == noSuchTable || number(err) == noSuchDatabase:
		// With foreign_key_checks off, a parent may be dropped or never made.
		return nil, nil
	case err != nil:
		return nil, err
	}
	return sqltext.ForeignKeys(name, rows[0][1]), nil
}

const (
	declaredSQL = `SELECT column_name, column_type, character_set_name, extra, generation_expression, table_name
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ?`
	tableTypeSQL = `SELECT table_type FROM information_schema.tables WHERE table_schema = ? AND table_name = ?`
)

// declaration has no columns if the table has gone, or the account may not see it.
func (s session) declaration(ctx context.Context, name sqltext.Name) (image.Declaration, error) {
	d := image.Declaration{Columns: map[string]image.Declared{}}
	kind, err := s.value(ctx, tableTypeSQL, name.Database, name.Table)
	if err != nil {
		return d, err
	}
	if kind == "SYSTEM VERSIONED" {
		// The catalogue does not list the columns that the server adds by itself.
		d.RowEnd = "row_end"
	}
	rows, err := tables.Texts(ctx, s, declaredSQL, name.Database, name.Table)
	// The query may match the name in any case, as it must if that has been folded.
	exact := func(row []string) bool { return row[5] == name.Table }
	if slices.ContainsFunc(rows, exact) {
		rows = slices.DeleteFunc(rows, func(row []string) bool { return !exact(row) })
	}
	for _, row := range rows {
		d.Columns[strings.ToLower(row[0])] = image.Declared{Type: row[1], Charset: row[2], Virtual: strings.Contains(row[3], "VIRTUAL")}
		if row[4] == "ROW END" {
			d.RowEnd = row[0]
		}
	}
	return d, err
}
