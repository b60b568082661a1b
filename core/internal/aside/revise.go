package aside

import (
	"bytes"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A successor is a record that comes after an item, with the key that it leaves its row with and any that it gives up.
type successor struct {
	rows     *sdk.Rows
	row      sdk.Row
	key, old string
	// partial is set if it may lack values that an item of its row has.
	partial bool
	// parsed is set if a parser made it, whose items have values that are still to be read.
	parsed bool
}

// revise brings up to date an earlier item that changes a row's key. Such an item owes
// the target two things: the end of the old key, and the row under the new one. It stays a
// change of key for as long as it owes both, since that keeps the row's children.
// After a fresh copy it owes only the first, until a record brings the row again: see [outlastCopy].
// Revising twice by one change is the same as once.
func (c *successor) revise(a *store.Aside) (keep bool, err error) {
	from := a.OldKey()
	if from == "" && c.partial {
		return c.merge(a)
	}
	if from == "" {
		return true, nil
	}
	it, _, err := read(a)
	if err != nil {
		return false, err
	}
	reused, changed := c.key == from || c.old == from, c.key == a.Key || c.old == a.Key
	rowless := it.row.Op == sdk.OpDelete && it.row.Old == nil
	if rowless {
		it.row.Op = sdk.OpUpdate
		it.row.Old, it.row.Values = it.row.Values, make([]sdk.Value, len(it.row.Values))
	}
	rows, row := it.rows, it.row
	switch {
	case reused && (changed || rowless):
		return false, nil
	case reused:
		// With no old key, the row is written as a new one.
		row.Old = make([]sdk.Value, len(row.Values))
		a.SetOldKey("")
	case !changed:
		return true, nil
	case c.row.Op == sdk.OpDelete || c.key == "":
		row = endOfOldKey(row)
		a.Key = from
		a.SetOldKey("")
	default:
		rows, row = c.continued(it)
		a.Key = c.key
	}
	// The values that were refused are gone, and the old row should not linger.
	a.Retry.Valid = a.Retry.Valid || changed
	a.Batch, err = encode(rows, row)
	return true, err
}

// endOfOldKey returns the delete that is half of a change of key.
func endOfOldKey(move sdk.Row) sdk.Row {
	return sdk.Row{Op: sdk.OpDelete, Values: oldValues(move), Version: move.Version, Line: move.Line, Number: move.Number}
}

// asUpdate returns another item, which writes the row of a change of key under its new key.
func (it item) asUpdate() (update item, err error) {
	update = item{Aside: new(*it.Aside), rows: it.rows, row: it.row}
	update.row.Old = nil
	update.SetOldKey("")
	update.Batch, err = encode(update.rows, update.row)
	return update, err
}

func encode(like *sdk.Rows, row sdk.Row) ([]byte, error) {
	one := like.Like()
	one.Append(row)
	data, err := (&sdk.Batch{Rows: []*sdk.Rows{one}}).Bytes()
	return bytes.Clone(data), err
}

// continued returns an update from the item's old row to the row as c leaves it. It keeps the
// item's version: under c's, it would also end a row that another node has given the old key in between.
func (c *successor) continued(it item) (*sdk.Rows, sdk.Row) {
	rows := it.rows.Like()
	rows.Table = c.rows.Table
	row := it.row
	row.Values, row.Old = slices.Clone(c.row.Values), make([]sdk.Value, len(c.row.Values))
	for i, column := range rows.Table.Columns {
		j := it.rows.Table.Index(column.Name)
		if j < 0 {
			continue
		}
		row.Old[i] = it.row.Old[j]
		if row.Old[i].Type() == sdk.TypeAbsent && slices.Contains(it.rows.Table.Key, column.Name) {
			row.Old[i] = it.row.Values[j]
		}
		if row.Values[i].Type() == sdk.TypeAbsent {
			row.Values[i] = it.row.Values[j]
		}
	}
	return rows, row
}
