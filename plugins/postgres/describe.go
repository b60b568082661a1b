package postgres

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/describe"
)

var _ draft.Reader = (*conn)(nil)

// ReadSchema implements [draft.Reader].
func (c *conn) ReadSchema(ctx context.Context, t *tables.Table) (*draft.Table, error) {
	d, err := describe.Table(ctx, c, t)
	if err != nil {
		return nil, err
	}
	collated := func(column ddl.Column) bool { return column.Collation.Name != "" || isCitext(t.Column(column.Name)) }
	if !slices.ContainsFunc(d.Columns, collated) {
		return d, nil
	}
	folding, err := c.probeFolding(ctx, t)
	for i, column := range d.Columns {
		d.Columns[i].Collation.Ignores = folding[t.Column(column.Name)]
	}
	return d, err
}

// ListObjects implements [draft.Reader].
func (c *conn) ListObjects(ctx context.Context) ([]ddl.Omission, error) {
	return describe.Objects(ctx, c)
}
