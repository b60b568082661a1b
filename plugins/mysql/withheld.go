package mysql

import (
	"context"
	"errors"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ tables.Withholder = (*conn)(nil)

// The numbers of the errors for a column that is not there, and for a table and a column that the account may not read.
const errNoSuchColumn, errTableWithheld, errColumnWithheld = 1054, 1142, 1143

// Withholds implements [tables.Withholder]. It reads no row.
func (c *conn) Withholds(ctx context.Context, t *tables.Table, column string) (bool, error) {
	field := "*"
	if column != "" {
		field = quote(column)
	}
	_, err := tables.Texts(ctx, c, "SELECT "+field+" FROM "+t.SQL+" LIMIT 0")
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case ok && (refusal.Number == errTableWithheld || refusal.Number == errColumnWithheld):
		return true, nil
	case ok && refusal.Number == errNoSuchColumn:
		return false, nil
	}
	return false, err
}
