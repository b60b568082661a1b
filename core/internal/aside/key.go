package aside

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// anyRow stands for the key of a table's row that has none. Only a truncation supersedes it.
const anyRow = "*"

// keyOf has no Table if it is the key of every table.
type keyOf struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	// text is the JSON that items store.
	text string
}

// positions returns where the key's columns are in a run, or nil if it is not of this table.
func (k keyOf) positions(rows *sdk.Rows) []int {
	if k.Table != "" && k.Table != rows.Table.Name {
		return nil
	}
	var at []int
	for _, name := range k.Columns {
		// A name that could be either of two columns is neither.
		i, _ := names.Find(name, rows.Table.Columns, func(c sdk.Column) string { return c.Name })
		if i < 0 {
			return nil
		}
		at = append(at, i)
	}
	return at
}

// appendKey appends a row's key as text. A key with a null in it is none.
func (k keyOf) appendKey(dst []byte, values []sdk.Value, at []int) []byte {
	const longest = 200
	if at == nil {
		return nil
	}
	dst = append(dst, k.Table...)
	for _, i := range at {
		if values[i].IsNull() {
			return nil
		}
		dst = hex.AppendEncode(append(dst, ' '), values[i].Bytes())
	}
	if len(dst) > longest {
		sum := sha256.Sum256(dst)
		dst = hex.AppendEncode(dst[:0], sum[:])
	}
	return dst
}

// moved reports whether a record changes its row's key.
func moved(row sdk.Row, key []int) bool {
	return row.Old != nil && slices.ContainsFunc(key, func(i int) bool { return !row.Old[i].IsNull() && !row.Old[i].Equal(row.Values[i]) })
}

// oldValues returns an update's old row, with what it lacks taken from the new one.
func oldValues(update sdk.Row) []sdk.Value {
	old := slices.Clone(update.Old)
	for i, v := range old {
		if v.Type() == sdk.TypeAbsent {
			old[i] = update.Values[i]
		}
	}
	return old
}
