package mysql

import (
	"context"
	"errors"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ tables.Withholder = (*conn)(nil)

// The numbers of the errors for a table and a column that are not there, and for those that the account may not read.
const errTableAbsent, errNoSuchColumn, errTableWithheld, errColumnWithheld = 1146, 1054, 1142, 1143

// Withholds implements [tables.Withholder]. It reads no row.
func (c *conn) Withholds(ctx context.Context, t *tables.Table, column string) (bool, error) {
	field := "*"
	if column != "" {
		field = quote(column)
	}
	return c.withholds(ctx, "SELECT "+field+" FROM "+t.SQL, errNoSuchColumn)
}

// WithholdsTable implements [tables.Withholder]. A grant outlasts its table, so one that was only dropped is not withheld.
func (c *conn) WithholdsTable(ctx context.Context, name string) (bool, error) {
	return c.withholds(ctx, "SELECT 1 FROM "+quote(name), errTableAbsent)
}

// GrantSelect implements [tables.Withholder].
func (c *conn) GrantSelect(ctx context.Context, table string) (string, error) {
	database, user, err := c.account(ctx)
	return "GRANT SELECT ON " + database + "." + quote(table) + " TO " + user, err
}

// withholds reports whether the account may not run a query. The error numbered absent is no failure.
func (c *conn) withholds(ctx context.Context, query string, absent uint16) (bool, error) {
	_, err := tables.Texts(ctx, c, query+" LIMIT 0")
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case ok && (refusal.Number == errTableWithheld || refusal.Number == errColumnWithheld):
		return true, nil
	case ok && refusal.Number == absent:
		return false, nil
	}
	return false, err
}
