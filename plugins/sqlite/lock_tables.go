package sqlite

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// WithTablesLocked calls f in a transaction that writes, which has locked the whole database.
func (c *conn) WithTablesLocked(ctx context.Context, _ []tables.Ref, f func() error) error {
	if err := c.run(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return c.run(ctx, "COMMIT")
}
