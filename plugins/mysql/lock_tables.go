package mysql

import (
	"context"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// WithTablesLocked calls f while all other sessions are kept from some tables. An account
// that lacks the LOCK TABLES privilege does without.
func (c *conn) WithTablesLocked(ctx context.Context, refs []tables.Ref, f func() error) error {
	var locks []string
	for _, ref := range refs {
		locks = append(locks, ref.SQL+" WRITE")
	}
	if err := tables.Run(ctx, c, "LOCK TABLES "+strings.Join(locks, ", ")); err != nil && !c.Denied(err) {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return tables.Run(ctx, c, "UNLOCK TABLES")
}
