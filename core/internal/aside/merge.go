package aside

import (
	"slices"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// mayLack reports whether a record may lack values that an earlier one of its row had. A database's
// records have other columns only after a schema change, which brings the whole row.
func mayLack(rows *sdk.Rows, row sdk.Row) bool {
	return row.Op < sdk.OpDelete && (!rows.Table.Captured() || slices.ContainsFunc(row.Values, absent))
}

func absent(v sdk.Value) bool { return v.Type() == sdk.TypeAbsent }

// merge gives a successor's values to an earlier item of its row. The item is kept only if it
// has other values too, which the target is still owed. Merging twice is the same as once.
func (c *successor) merge(a *store.Aside) (keep bool, err error) {
	it, _, err := read(a)
	if err != nil || it.rows == nil || it.row.Op >= sdk.OpDelete || c.key == "" {
		return false, err
	}
	row := it.row
	row.Values = slices.Clone(row.Values)
	for i, column := range it.rows.Table.Columns {
		// A name that could be either of two columns is neither.
		j, _ := names.Find(column.Name, c.rows.Table.Columns, func(c sdk.Column) string { return c.Name })
		switch {
		case j >= 0 && !absent(c.row.Values[j]):
			row.Values[i] = c.row.Values[j]
		case j >= 0 || !c.rows.Table.Captured():
			keep = keep || !absent(row.Values[i])
		}
	}
	if !keep {
		return false, nil
	}
	if c.parsed {
		return c.overtake(it)
	}
	if a.Key != c.key {
		a.Key = c.key
		row.Old = nil
	}
	row.Version = c.row.Version
	// The value that was refused may be among those that have changed.
	a.Retry.Valid = a.Retry.Valid || !slices.EqualFunc(row.Values, it.row.Values, sdk.Value.Equal)
	a.Batch, err = encode(it.rows, row)
	return true, err
}

// overtake keeps a parser's item as it is, since the parser would misread values that have been
// read already. The mark leaves it to the load to write only what is still owed.
func (c *successor) overtake(it item) (keep bool, err error) {
	if it.Key != c.key {
		return false, nil
	}
	it.rows.SetOvertaken()
	it.Batch, err = encode(it.rows, it.row)
	return true, err
}
