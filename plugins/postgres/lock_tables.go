package postgres

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// WithTablesLocked calls f in a transaction that keeps all others from some tables.
func (c *conn) WithTablesLocked(ctx context.Context, refs []tables.Ref, f func() error) error {
	if err := c.Begin(ctx, tables.Write); err != nil {
		return err
	}
	for _, ref := range refs {
		if err := c.run(ctx, "LOCK TABLE "+ref.SQL); err != nil {
			return err
		}
	}
	if err := f(); err != nil {
		return err
	}
	return c.Commit(ctx)
}
