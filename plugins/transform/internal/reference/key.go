package reference

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrNull is for a key with a null in it, which refers to no row.
var ErrNull = errors.New("the key is null")

// A KeyError says that one of a key's values cannot be read as its column's type.
type KeyError struct {
	// At is the value's position in the key.
	At  int
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }

// take makes some values the key in hand, in the types of the table's columns, and reports whether a row could have it.
func (t *Table) take(values []sdk.Value, from []sdk.Column) (possible bool, err error) {
	t.fitter.Reset()
	t.key = t.key[:0]
	possible = true
	for i, column := range t.On {
		// A value that is too long or too large for the column is sound, and merely not there.
		lenient := tables.Column{Column: column.Column, Bits: column.Bits, Mixed: column.Mixed}
		lenient.NotNull = false
		v, err := t.fitter.Fit(values[i], &from[i], &lenient)
		if err != nil {
			return false, &KeyError{At: i, Err: err}
		}
		if v.IsNull() {
			return false, ErrNull
		}
		possible = possible && !slices.ContainsFunc(column.Checks, func(check tables.Check) bool { return check(v) != nil })
		t.key = append(t.key, v)
	}
	t.id = appendID(t.id[:0], t.key, t.On)
	return possible, nil
}

// appendID appends what is the same for keys that are equal. Text is equal only as it is spelled, so that what
// a record matches depends neither on a collation nor on the other keys of its query.
func appendID(dst []byte, key []sdk.Value, columns []*tables.Column) []byte {
	for i, v := range key {
		class, text := canonical(v, columns[i])
		dst = binary.AppendUvarint(append(dst, byte(class)), uint64(len(text)))
		dst = append(dst, text...)
	}
	return dst
}

// canonical returns one spelling of a value, and one type for all numbers.
func canonical(v sdk.Value, c *tables.Column) (sdk.Type, []byte) {
	text := v.Bytes()
	switch v.Type() {
	case sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat:
		if f, ok := v.Float(); ok {
			text = sdk.Float(f).Bytes()
		} else if bytes.IndexByte(text, '.') >= 0 {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		if string(text) == "-0" {
			text = text[1:]
		}
		return sdk.TypeDecimal, text
	case sdk.TypeTimestampTZ:
		if at, ok := v.Time(); ok {
			text = sdk.Time(sdk.TypeTimestampTZ, at.UTC()).Bytes()
		}
	case sdk.TypeText:
		if c.Native == "postgres:uuid" || c.Native == "mysql:uuid" {
			text = bytes.ToLower(text)
		} else if strings.HasPrefix(c.Native, "postgres:character(") || strings.HasPrefix(c.Native, "mysql:char(") {
			text = bytes.TrimRight(text, " ")
		}
	}
	return v.Type(), text
}
