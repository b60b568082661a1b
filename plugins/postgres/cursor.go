package postgres

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/cursor"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ cursor.Conn = (*conn)(nil)

// ClockQuery implements [cursor.Conn]. The zone that the session began in is the server's.
func (*conn) ClockQuery() string {
	return `SELECT now() AT TIME ZONE 'UTC', now() AT TIME ZONE reset_val FROM pg_settings WHERE name = 'TimeZone'`
}

// missingIndexSQL gives no row if there is one. A partitioned table's cannot be made concurrently.
const missingIndexSQL = `SELECT format('CREATE INDEX %sON %s (%I)', CASE relkind WHEN 'r' THEN 'CONCURRENTLY ' END, c.oid::regclass, attname)
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid = ?::regclass AND attname = ?
	AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL)`

// MissingIndex implements [cursor.Conn].
func (c *conn) MissingIndex(ctx context.Context, t *tables.Table, column *tables.Column) (string, error) {
	rows, err := tables.Texts(ctx, c, missingIndexSQL, t.SQL, column.Name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// ViewDefinition implements [cursor.Conn].
func (c *conn) ViewDefinition(ctx context.Context, t *tables.Table) (string, error) {
	rows, err := tables.Texts(ctx, c, "SELECT pg_get_viewdef(?::regclass)", t.SQL)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}
