package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

func quote(name string) string { return sqltext.Quote(name) }

func (c *conn) Tables(ctx context.Context) ([]tables.Ref, error) {
	rows, err := tables.Texts(ctx, c, "SHOW FULL TABLES")
	refs := make([]tables.Ref, len(rows))
	for i, r := range rows {
		refs[i] = tables.Ref{Name: r[0], SQL: quote(r[0]), Derived: r[1] != "BASE TABLE" && r[1] != "SYSTEM VERSIONED"}
	}
	return refs, err
}

// The catalog's queries end with the table's name, since they may match it in any case.
const (
	columnsSQL = `SELECT column_name, column_type, is_nullable, column_default <> 'NULL', extra, column_comment, table_name
		FROM information_schema.columns WHERE table_schema = database() AND table_name = ? ORDER BY ordinal_position`
	indexesSQL = `SELECT index_name, index_name = 'PRIMARY', column_name, table_name FROM information_schema.statistics
		WHERE table_schema = database() AND table_name = ? AND non_unique = 0 ORDER BY index_name, seq_in_index`
	parentsSQL = `SELECT constraint_name, referenced_table_name, column_name, referenced_column_name, table_name
		FROM information_schema.key_column_usage WHERE table_schema = database() AND table_name = ? AND referenced_table_schema = database()
		ORDER BY constraint_name, ordinal_position`
	engineSQL = `SELECT t.engine, e.transactions, t.table_name FROM information_schema.tables t
		JOIN information_schema.engines e ON e.engine = t.engine WHERE t.table_schema = database() AND t.table_name = ?`
	// MariaDB's JSON is LONGTEXT with a check.
	checksSQL = `SELECT check_clause, table_name FROM information_schema.check_constraints WHERE constraint_schema = database() AND table_name = ?`
)

func (c *conn) Describe(ctx context.Context, r tables.Ref) (*tables.Table, error) {
	queries := []string{columnsSQL, indexesSQL, parentsSQL, engineSQL}
	if c.mariaDB {
		queries = append(queries, checksSQL)
	}
	var results [5][][]string
	for i, query := range queries {
		rows, err := tables.Texts(ctx, c, query, r.Name)
		if err != nil {
			return nil, err
		}
		results[i] = slices.DeleteFunc(rows, func(row []string) bool { return row[len(row)-1] != r.Name })
	}
	if len(results[0]) == 0 {
		return nil, fmt.Errorf("this account sees none of its columns; unless the table has just been altered or dropped, it needs GRANT SELECT ON %s", r.SQL)
	}
	t := &tables.Table{Ref: r}
	for _, row := range results[0] {
		name, declared, extra := row[0], row[1], row[4]
		if slices.ContainsFunc(results[4], func(check []string) bool { return check[0] == "json_valid("+quote(name)+")" }) {
			declared = "json"
		}
		column, err := c.columnOf(ctx, r, name, declared, row[5] == instantComment)
		if err != nil {
			return nil, err
		}
		column.NotNull = row[2] == "NO"
		column.Default = row[3] == "1" || strings.Contains(extra, "auto_increment")
		column.Generated = strings.Contains(extra, " GENERATED")
		t.Columns = append(t.Columns, column)
	}
	t.AddIndexes(results[1])
	t.AddParents(results[2])
	c.zeroDates.apply(t)
	if engine := results[3]; len(engine) > 0 && engine[0][1] != "YES" {
		t.Unsafe = fmt.Sprintf("is stored by %s, which has no transactions; run ALTER TABLE %s ENGINE = InnoDB", engine[0][0], r.SQL)
	}
	t.Select = "SELECT " + tables.List(t.Columns) + " FROM " + r.SQL
	return t, nil
}

func (c *conn) DescribeQuery(ctx context.Context, query string) (*tables.Table, error) {
	// The query is run as written, since MariaDB ignores ORDER BY in a subquery.
	t := &tables.Table{Select: strings.TrimRight(query, "; \t\r\n")}
	return t, c.read(ctx, "SELECT * FROM "+tables.Subquery(query)+" AS xflow_query LIMIT 0", func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			declared := strings.ToLower(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
			if base, unsigned := strings.CutPrefix(declared, "unsigned "); unsigned {
				declared = base + " unsigned"
			}
			column := c.column(name, declared, false)
			// A result's types lack their limits, so they are no pattern for a new table.
			column.Native, column.Precision, column.Scale = code+":", 0, 0
			if _, scale, ok := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i); ok && declared == "decimal" {
				column.Precision, column.Scale = maxDigits, int(scale)
			}
			t.Columns = append(t.Columns, column)
		}
		c.zeroDates.apply(t)
		return nil
	})
}

var plainType = regexp.MustCompile(`^((tiny|small|medium|big)?int|decimal|float|double|bit|year|date|time|datetime|timestamp|json|` +
	`(var)?binary|(tiny|medium|long)?(text|blob))(\(\d+(,\d+)?\))?( unsigned)?( zerofill)?$`)
