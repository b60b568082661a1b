package sqlite

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/sqlite/internal/describe"
)

var _ draft.Reader = (*conn)(nil)

// ReadSchema implements [draft.Reader].
func (c *conn) ReadSchema(ctx context.Context, t *tables.Table) (*draft.Table, error) {
	return describe.Table(ctx, c, t)
}

// ListObjects implements [draft.Reader].
func (c *conn) ListObjects(ctx context.Context) ([]ddl.Omission, error) {
	return describe.Objects(ctx, c)
}
