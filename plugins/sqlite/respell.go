package sqlite

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Respell implements [tables.Respeller], by the storage class that each value would get.
func (c *conn) Respell(_ context.Context, column *tables.Column, values []sdk.Value) error {
	for i, v := range values {
		if v.IsNull() {
			continue
		}
		field := stored(column, v)
		switch f := field.(type) {
		case bool:
			field = int64(0)
			if f {
				field = int64(1)
			}
		case string:
			if n := number([]byte(f)); n != nil && column.Cast == numericCast {
				field = n
			}
		}
		values[i] = asDeclared(column, byClass(field))
	}
	return nil
}
