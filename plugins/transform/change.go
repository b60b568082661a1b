package transform

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// readsChange reports whether an expression that is bound to t depends on a change, and not only on its row.
func readsChange(e *expr.Bound, t sdk.Table) bool {
	return e.Uses.Old || e.Uses.Time || slices.ContainsFunc(e.Reads, func(i int) bool { return t.Columns[i].OfChange() })
}

// A change works out what is known of a row before and after an update. In an
// update's values, absent means unchanged; in its old values, unknown, but for
// the key, which they hold whenever it changes.
type change struct {
	table sdk.Table
	isKey []bool
	// before and after last until the next call of read.
	before, after []sdk.Value
}

func newChange(t sdk.Table) *change {
	width := len(t.Columns)
	c := &change{table: t, isKey: make([]bool, width), before: make([]sdk.Value, width), after: make([]sdk.Value, width)}
	for i, column := range t.Columns {
		c.isKey[i] = slices.Contains(t.Key, column.Name)
	}
	return c
}

func isAbsent(v sdk.Value) bool { return v.Type() == sdk.TypeAbsent }

// read takes in a row, and returns all that is known of its values.
func (c *change) read(row *sdk.Row) []sdk.Value {
	if row.Op != sdk.OpUpdate {
		return row.Values
	}
	clear(c.before)
	copy(c.before, row.Old)
	for i, v := range row.Values {
		if c.after[i] = v; isAbsent(v) {
			c.after[i] = c.before[i]
		} else if c.isKey[i] && isAbsent(c.before[i]) {
			c.before[i] = v
		}
	}
	return c.after
}

// touches reports whether the update may have changed any of some columns.
func (c *change) touches(columns []int) bool {
	return slices.ContainsFunc(columns, func(i int) bool { return !c.after[i].Equal(c.before[i]) })
}

// movesKey reports whether the update changed the key.
func (c *change) movesKey() bool {
	for i, key := range c.isKey {
		if key && !c.after[i].Equal(c.before[i]) {
			return true
		}
	}
	return false
}

// lacking names the first of some columns that is absent from values.
func (c *change) lacking(values []sdk.Value, columns []int) string {
	for _, i := range columns {
		if isAbsent(values[i]) {
			return c.table.Columns[i].Name
		}
	}
	return ""
}
