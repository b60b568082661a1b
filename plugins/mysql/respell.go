package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Respell implements [tables.Respeller].
func (c *conn) Respell(ctx context.Context, column *tables.Column, values []sdk.Value) error {
	declared := strings.TrimPrefix(column.Native, code+":")
	switch {
	case strings.HasPrefix(declared, "set("):
		orderSets(members(declared), values)
	case declared == "uuid", declared == "inet4", declared == "inet6", declared == "json" && !c.mariaDB:
		return tables.RespellBySelect(ctx, c, column, values, func(s *tables.SQL, v sdk.Value) {
			s.Add("CAST(").Value(nil, sdk.Raw(sdk.TypeText, v.Bytes())).Add(" AS ", declared, ")")
		})
	}
	return nil
}

// orderSets gives each value its members once, in the order of the column's definition.
func orderSets(defined []string, values []sdk.Value) {
	for i, v := range values {
		if v.IsNull() {
			continue
		}
		given := strings.Split(v.String(), ",")
		kept := slices.DeleteFunc(slices.Clone(defined), func(member string) bool { return !slices.Contains(given, member) })
		values[i] = sdk.Text(strings.Join(kept, ","))
	}
}
