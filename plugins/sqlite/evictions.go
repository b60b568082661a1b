package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	uniqueSQL = `SELECT l.name, s.sql, l.origin FROM pragma_index_list(?) l LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = l.name
		WHERE l."unique" ORDER BY l.name`
	termsSQL    = `SELECT cid < 0, name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno`
	defaultsSQL = `SELECT name, dflt_value FROM pragma_table_xinfo(?) WHERE "notnull"`
	rowidSQL    = `SELECT 1 FROM pragma_table_list(?) WHERE NOT wr`
)

var (
	direction = regexp.MustCompile(`(?i)\s(asc|desc)\s*$`)
	literal   = regexp.MustCompile(`^(?:[-+]?\d+(?:\.\d*)?|(?:'[^']*')+)$`)
)

// evictions is what a table's triggers need to see the rows that REPLACE deletes.
type evictions struct {
	*buffer.Watch
	// rivals has, for each way in which a row of another key can clash with NEW, the condition that it does.
	rivals []string
	// indexed has the tokens of the unique indexes, and so the names of their columns.
	indexed []string
	// rowid has the names of the rowid, if the table has one apart from its key.
	rowid []string
	// defaults has, by column, the value that REPLACE puts in the place of a null.
	defaults map[string]string
}

// evictions returns nil if a row can be replaced only by one of the very same key.
func (c *conn) evictions(ctx context.Context, w *buffer.Watch) (*evictions, error) {
	t, err := c.withOmitted(ctx, w.Table)
	if err != nil {
		return nil, err
	}
	whole := *w
	whole.Table = t
	e := &evictions{Watch: &whole, defaults: map[string]string{}}
	defaults, err := tables.Texts(ctx, c, defaultsSQL, t.Name)
	if err != nil {
		return nil, err
	}
	for _, row := range defaults {
		if literal.MatchString(row[1]) {
			e.defaults[row[0]] = row[1]
		}
	}
	indexes, err := tables.Texts(ctx, c, uniqueSQL, t.Name)
	if err != nil {
		return nil, err
	}
	keyIsRowid := t.Primary != nil
	for _, index := range indexes {
		terms, err := tables.Texts(ctx, c, termsSQL, index[0])
		if err != nil {
			return nil, err
		}
		primary := index[2] == "pk"
		keyIsRowid = keyIsRowid && !primary
		if !primary || slices.ContainsFunc(terms, func(term []string) bool { return !strings.EqualFold(term[2], "BINARY") }) {
			e.addIndex(index[1], terms)
		}
	}
	hasRowid, err := tables.Texts(ctx, c, rowidSQL, t.Name)
	if err != nil {
		return nil, err
	}
	if len(hasRowid) > 0 && !keyIsRowid {
		e.addRowid()
	}
	if e.rivals == nil {
		return nil, nil
	}
	return e, nil
}

func (e *evictions) addIndex(statement string, terms [][]string) {
	written, tail := splitList(statement)
	var parts []string
	for i, term := range terms {
		own, next := quote(term[1]), e.newValue(term[1])
		if term[0] == "1" && i < len(written) {
			expression := direction.ReplaceAllString(written[i], "")
			own, next = "("+expression+")", e.onNew(expression)
		}
		parts = append(parts, own+" = "+next+" COLLATE "+quote(term[2]))
		e.indexed = append(e.indexed, words(own)...)
	}
	if len(tail) > len("WHERE") {
		parts = append(parts, "("+tail[len("WHERE"):]+")")
		e.indexed = append(e.indexed, words(tail)...)
	}
	e.rivals = append(e.rivals, strings.Join(parts, " AND "))
}

func (e *evictions) addRowid() {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(e.Table.Columns, func(c *tables.Column) bool { return strings.EqualFold(c.Name, name) }) {
			e.rowid = append(e.rowid, name)
		}
	}
	if e.rowid != nil {
		e.rivals = append(e.rivals, e.rowid[0]+" = NEW."+e.rowid[0])
	}
}

func (e *evictions) newValue(column string) string {
	if value, ok := e.defaults[column]; ok {
		return "ifnull(NEW." + quote(column) + ", " + value + ")"
	}
	return "NEW." + quote(column)
}

// onNew returns an expression's value for the row NEW.
func (e *evictions) onNew(expression string) string {
	fields, used := []string{"NULL"}, words(expression)
	for _, c := range e.Table.Columns {
		if mentions(used, c.Name) {
			fields = append(fields, e.newValue(c.Name)+" AS "+c.SQL)
		}
	}
	return "(SELECT " + expression + " FROM (SELECT " + strings.Join(fields, ", ") + "))"
}

// computed reports whether a unique index has a generated column.
func (e *evictions) computed() bool {
	return slices.ContainsFunc(e.Table.Columns, func(c *tables.Column) bool { return c.Generated && mentions(e.indexed, c.Name) })
}

// event is that of the trigger that notes suspects. An update of other columns does not
// even compile it, and so needs none of the indexes' collations and functions.
func (e *evictions) event(op sdk.Op) string {
	if op != sdk.OpUpdate || e.computed() {
		return op.String()
	}
	names := slices.Clone(e.rowid)
	for _, c := range e.Table.Columns {
		if mentions(e.indexed, c.Name) {
			names = append(names, c.SQL)
		}
	}
	if e.rowid == nil && len(e.Table.Primary) == 1 && mentions(e.indexed, e.Table.Primary[0].Name) {
		// The key may be the rowid, and be set by that name.
		names = append(names, "rowid", "_rowid_", "oid")
	}
	if names == nil {
		return op.String()
	}
	return "update OF " + strings.Join(names, ", ")
}
