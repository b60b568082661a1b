package mysql

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/cursor"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ cursor.Conn = (*conn)(nil)

// ClockQuery implements [cursor.Conn].
func (*conn) ClockQuery() string {
	return `SELECT CAST(UTC_TIMESTAMP(6) AS CHAR), CAST(CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone) AS CHAR)`
}

const leadingSQL = `SELECT column_name, table_name FROM information_schema.statistics
	WHERE table_schema = database() AND table_name = ? AND seq_in_index = 1`

// MissingIndex implements [cursor.Conn].
func (c *conn) MissingIndex(ctx context.Context, t *tables.Table, column *tables.Column) (string, error) {
	rows, err := c.aboutTable(ctx, leadingSQL, t.Name)
	if err != nil {
		return "", err
	}
	for _, row := range rows {
		if row[0] == column.Name {
			return "", nil
		}
	}
	return fmt.Sprintf("ALTER TABLE %s ADD INDEX (%s)", t.SQL, column.SQL), nil
}

const viewSQL = `SELECT view_definition, table_name FROM information_schema.views WHERE table_schema = database() AND table_name = ?`

// ViewDefinition implements [cursor.Conn]. The server shows it to an account that has SHOW VIEW.
func (c *conn) ViewDefinition(ctx context.Context, t *tables.Table) (string, error) {
	rows, err := c.aboutTable(ctx, viewSQL, t.Name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}
