package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// quote avoids double quotes, which SQLite reads as text when no column has the name.
func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

const (
	tablesSQL = `SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`
	// Hidden is 1 for a virtual table's own columns, and more for generated ones.
	columnsSQL = `SELECT name, type, "notnull", dflt_value IS NOT NULL, hidden > 1, (SELECT strict FROM pragma_table_list(?))
		FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`
	primarySQL = `SELECT 0, 1, name FROM pragma_table_xinfo(?) WHERE pk > 0 ORDER BY pk`
	indexesSQL = `SELECT l.name, 0, i.name FROM pragma_index_list(?) l, pragma_index_info(l.name) i
		WHERE l."unique" AND NOT l.partial AND l.origin <> 'pk' ORDER BY l.name, i.seqno`
	parentsSQL = `SELECT k.id, t.name, k."from", coalesce(
			(SELECT name FROM pragma_table_xinfo(t.name) WHERE name = k."to" COLLATE NOCASE),
			(SELECT name FROM pragma_table_xinfo(t.name) WHERE pk = k.seq + 1))
		FROM pragma_foreign_key_list(?) k JOIN sqlite_schema t ON t.type = 'table' AND t.name = k."table" COLLATE NOCASE ORDER BY k.id, k.seq`
)

func (c *conn) Tables(ctx context.Context) ([]tables.Ref, error) {
	shadows, err := c.shadows(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := tables.Texts(ctx, c, tablesSQL)
	refs := make([]tables.Ref, len(rows))
	for i, r := range rows {
		refs[i] = tables.Ref{Name: r[0], SQL: quote(r[0]), Derived: r[1] != "table" || shadows[r[0]] != ""}
	}
	return refs, err
}

func (c *conn) Describe(ctx context.Context, r tables.Ref) (*tables.Table, error) {
	var results [4][][]string
	for i, query := range [...]string{columnsSQL, primarySQL, indexesSQL, parentsSQL} {
		var err error
		if results[i], err = tables.Texts(ctx, c, query, []string{r.Name, r.Name}[:strings.Count(query, "?")]...); err != nil {
			return nil, err
		}
	}
	t := &tables.Table{Ref: r}
	for _, row := range results[0] {
		declared, strict := row[1], row[5] == "1"
		if strict && strings.EqualFold(declared, "ANY") {
			declared = ""
		}
		col := column(row[0], declared)
		col.NotNull, col.Default, col.Generated, col.Mixed = row[2] == "1", row[3] == "1", row[4] == "1", !strict
		t.Columns = append(t.Columns, col)
	}
	t.AddIndexes(results[1])
	t.AddIndexes(results[2])
	t.AddParents(results[3])
	if len(t.Primary) == 1 && strings.EqualFold(t.Primary[0].Native, code+":INTEGER") {
		// It is the rowid.
		t.Primary[0].Default = true
	}
	t.Select = selectFrom(t.Columns, r.SQL)
	if err := c.avoidCollations(ctx, t); err != nil {
		return nil, err
	}
	return t, c.checkComputed(ctx, t)
}

// withOmitted returns t with its excluded columns too, which count in its definition and its indexes.
func (c *conn) withOmitted(ctx context.Context, t *tables.Table) (*tables.Table, error) {
	if t.Omitted == nil {
		return t, nil
	}
	return c.Describe(ctx, t.Ref)
}

func selectFrom(columns []*tables.Column, from string) string {
	// The plus keeps the driver from reading text as a time.
	return "SELECT " + tables.Join(columns, ", ", func(c *tables.Column) string { return "+" + c.SQL }) + " FROM " + from
}

func (c *conn) DescribeQuery(ctx context.Context, query string) (*tables.Table, error) {
	rows, err := c.QueryContext(ctx, "SELECT * FROM "+tables.Subquery(query)+" LIMIT 0", nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := new(tables.Table)
	var fields []string
	for i, name := range rows.Columns() {
		t.Columns = append(t.Columns, column(name, rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)))
		fields = append(fields, "c"+strconv.Itoa(i))
	}
	t.Select = fmt.Sprintf("WITH xflow_query(%s) AS %s SELECT +%s FROM xflow_query", strings.Join(fields, ", "), tables.Subquery(query), strings.Join(fields, ", +"))
	return t, nil
}
