package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ tables.ReadAdviser = (*conn)(nil)

const unreadableSQL = `SELECT attname, quote_ident(attname), quote_ident(current_user) FROM pg_attribute
	WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped AND NOT has_column_privilege(attrelid, attnum, 'SELECT') ORDER BY attnum`

// AdviseRead implements [tables.ReadAdviser].
func (c *conn) AdviseRead(ctx context.Context, t *tables.Table, err error) error {
	if t.SQL == "" || !c.Denied(err) || c.run(ctx, "ROLLBACK") != nil {
		return err
	}
	// If this fails too, the server's own message stands.
	rows, _ := tables.Texts(ctx, c, unreadableSQL, t.SQL)
	rows = slices.DeleteFunc(rows, func(row []string) bool { return t.Column(row[0]) == nil })
	if len(rows) == 0 {
		return err
	}
	role := rows[0][2]
	if len(rows) == len(t.Columns) && len(t.Omitted) == 0 {
		return fmt.Errorf("%w; have its owner run GRANT SELECT ON %s TO %s", err, t.SQL, role)
	}
	var columns []string
	for _, row := range rows {
		columns = append(columns, row[1])
	}
	list := strings.Join(columns, ", ")
	return fmt.Errorf("%w; name %s in exclude_columns, or have its owner run GRANT SELECT (%s) ON %s TO %s", err, list, list, t.SQL, role)
}
