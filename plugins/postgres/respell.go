package postgres

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Respell implements [tables.Respeller].
func (c *conn) Respell(ctx context.Context, column *tables.Column, values []sdk.Value) error {
	textual := column.Type == sdk.TypeText || column.Type == sdk.TypeJSON
	if !textual || column.Cast == "text" || column.Cast == "character varying" {
		return nil
	}
	// A value for a column is sent with a cast to the column's type.
	return tables.RespellBySelect(ctx, c, column, values, func(s *tables.SQL, v sdk.Value) { s.Value(column, v) })
}
