package mysql

import (
	"bytes"
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// zeroDates is the value of the setting zero_dates. The empty one keeps them.
type zeroDates string

// nulls returns the test for the dates that are read as null, or nil if none are.
func (z zeroDates) nulls() func(sdk.Value) bool {
	switch z {
	case "null":
		return func(v sdk.Value) bool { return bytes.HasPrefix(v.Bytes(), []byte("0000-00-00")) }
	case "null_invalid":
		return func(v sdk.Value) bool {
			_, onCalendar := v.Time()
			return !onCalendar && !v.IsNull()
		}
	}
	return nil
}

// configure returns a dialect whose sessions describe tables under the setting.
func (z zeroDates) configure(d tables.Dialect) tables.Dialect {
	connect := d.Connect
	d.Connect = func(ctx context.Context) (tables.Conn, error) {
		opened, err := connect(ctx)
		if c, ok := opened.(*conn); ok {
			c.zeroDates = z
		}
		return opened, err
	}
	return d
}

// apply has t's dates read as the setting says. It spares the key, since null identifies no row.
func (z zeroDates) apply(t *tables.Table) {
	nulls := z.nulls()
	if nulls == nil {
		return
	}
	key := t.Key()
	for _, c := range t.Columns {
		dated := c.Type == sdk.TypeDate || c.Type == sdk.TypeTimestamp || c.Type == sdk.TypeTimestampTZ
		if dated && !slices.Contains(key, c) {
			c.Nulls, c.NotNull = nulls, false
		}
	}
}
