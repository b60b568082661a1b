package sqlite

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var namedTypes = map[string]sdk.Type{
	"bool": sdk.TypeBool, "boolean": sdk.TypeBool, "date": sdk.TypeDate, "time": sdk.TypeTime,
	"datetime": sdk.TypeTimestamp, "timestamp": sdk.TypeTimestamp, "timestamp without time zone": sdk.TypeTimestamp,
	"timestamptz": sdk.TypeTimestampTZ, "timestamp with time zone": sdk.TypeTimestampTZ,
	"decimal": sdk.TypeDecimal, "numeric": sdk.TypeDecimal, "number": sdk.TypeDecimal, "money": sdk.TypeDecimal, "decimal_text": sdk.TypeDecimal,
	"json": sdk.TypeJSON, "json_text": sdk.TypeJSON, "uuid": sdk.TypeText, "string": sdk.TypeText,
	// These have "int" in them by chance.
	"point": sdk.TypeAbsent, "interval": sdk.TypeAbsent,
}

// numericCast marks, as its Cast, a column whose affinity turns text into numbers.
const numericCast = "NUMERIC"

// column describes a column by its declared type. SQLite keeps no limit of length
// or scale, so none is checked.
func column(name, declared string) *tables.Column {
	c := &tables.Column{Column: sdk.Column{Name: name, Native: code + ":" + declared}, SQL: quote(name), Checks: []tables.Check{notNaN}}
	base, numbers := tables.SplitType(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(base, part) })
	}
	// These are SQLite's rules of affinity, in their order.
	switch {
	case has("int"):
		c.Type, c.Cast = sdk.TypeInt, numericCast
	case has("char", "clob", "text"):
		c.Type = sdk.TypeText
	case has("blob"):
		c.Type = sdk.TypeBytes
	case base == "":
	case has("real", "floa", "doub"): //nolint:misspell // SQLite looks for just these letters.
		c.Type = sdk.TypeFloat
	default:
		c.Cast = numericCast
	}
	if t, ok := namedTypes[base]; ok {
		c.Type = t
	}
	if c.Type == sdk.TypeDecimal || c.Type == sdk.TypeText {
		c.Precision, c.Scale = tables.Number(numbers, 0, 0), tables.Number(numbers, 1, 0)
	}
	if c.Cast == numericCast {
		c.Checks = append(c.Checks, survivesAffinity)
	}
	return c
}

func notNaN(v sdk.Value) error {
	if v.Type() == sdk.TypeFloat && string(v.Bytes()) == "NaN" {
		return errors.New("cannot be held by SQLite, which would make it null")
	}
	return nil
}

var looksNumeric = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*(\x00|$)`)

func survivesAffinity(v sdk.Value) error {
	switch t := v.Type(); {
	case t == sdk.TypeDecimal, (t == sdk.TypeText || t == sdk.TypeJSON) && looksNumeric.Match(v.Bytes()):
		if number(v.Bytes()) == nil {
			return errors.New("would be changed by a column of numeric affinity; declare it DECIMAL_TEXT or TEXT")
		}
	}
	return nil
}

// number returns the INTEGER or REAL that prints as a decimal does, or nil if there is none.
func number(text []byte) driver.Value {
	if sdk.Raw(sdk.TypeDecimal, text).Check() != nil {
		return nil
	}
	if bytes.IndexByte(text, '.') < 0 {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n
		}
		return nil
	}
	if text = bytes.TrimRight(text, "0"); text[len(text)-1] == '.' {
		return number(text[:len(text)-1])
	}
	var room [40]byte
	if f, err := strconv.ParseFloat(string(text), 64); err == nil && bytes.Equal(strconv.AppendFloat(room[:0], f, 'f', -1, 64), text) {
		return f
	}
	return nil
}

// stored returns a value in the class that column c, which may be nil, keeps it in.
// It borrows from v.
func stored(c *tables.Column, v sdk.Value) driver.Value {
	switch v.Type() {
	case sdk.TypeAbsent, sdk.TypeNull:
		return nil
	case sdk.TypeBool:
		return v.Bool()
	case sdk.TypeInt:
		n, _ := v.Int()
		return n
	case sdk.TypeFloat:
		f, _ := v.Float()
		return f
	case sdk.TypeBytes:
		if len(v.Bytes()) == 0 {
			return []byte{}
		}
		return v.Bytes()
	case sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		// SQLite's own functions write a space, and text compares by bytes.
		return strings.Replace(v.String(), "T", " ", 1)
	case sdk.TypeDecimal:
		if c != nil && c.Cast == numericCast {
			return number(v.Bytes())
		}
	}
	text := v.Bytes()
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func byClass(field driver.Value) sdk.Value {
	switch f := field.(type) {
	case nil:
		return sdk.Null()
	case int64:
		return sdk.Int(f)
	case float64:
		return sdk.Float(f)
	case string:
		return sdk.Text(f)
	case []byte:
		return sdk.Raw(sdk.TypeBytes, f)
	}
	return sdk.Text(fmt.Sprint(field))
}

// asDeclared gives a value its column's type if [stored] would undo that exactly.
// Any other keeps the type of its storage class.
func asDeclared(c *tables.Column, v sdk.Value) sdk.Value {
	switch class := v.Type(); {
	case class == c.Type || v.IsNull():
	case c.Type == sdk.TypeBool:
		if n, ok := v.Int(); ok && (n == 0 || n == 1) {
			return sdk.Bool(n == 1)
		}
	case c.Type == sdk.TypeDecimal && c.Cast == numericCast:
		if f, ok := v.Float(); ok && math.Abs(f) < 1<<53 {
			return padded(strconv.AppendFloat(nil, f, 'f', -1, 64), c.Scale)
		} else if class == sdk.TypeInt {
			return padded(v.Append(nil), c.Scale)
		}
	case class == sdk.TypeText && (c.Type == sdk.TypeDecimal || c.Type >= sdk.TypeDate):
		text := v.Bytes()
		if c.Type == sdk.TypeTimestamp || c.Type == sdk.TypeTimestampTZ {
			if bytes.IndexByte(text, 'T') >= 0 {
				return v
			}
			text = bytes.Replace(text, []byte(" "), []byte("T"), 1)
		}
		if typed := sdk.Raw(c.Type, text); typed.Check() == nil {
			return typed
		}
	}
	return v
}

// padded gives a decimal the zeros that its column's scale calls for.
func padded(text []byte, scale int) sdk.Value {
	_, fraction, dotted := bytes.Cut(text, []byte("."))
	if zeros := min(scale, 1000) - len(fraction); zeros > 0 {
		if !dotted {
			text = append(text, '.')
		}
		text = append(text, strings.Repeat("0", zeros)...)
	}
	return sdk.Raw(sdk.TypeDecimal, text)
}
