package sdk

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// Type is the type of a value or a column.
type Type uint8

// The types, each with the form of its values' text. Their numbers are part of
// the batch format.
const (
	// TypeAbsent is a value that is not known, as in a delete that has only its
	// key. As a column's type it means that the values may be of any type.
	TypeAbsent Type = iota
	TypeNull
	TypeBool        // true, false
	TypeInt         // -12, within 64 signed bits
	TypeDecimal     // -12.50, of any length and with no exponent; NaN, Infinity, -Infinity
	TypeFloat       // 1.25e+30, the shortest that reads back as the same 64 bits; NaN, Infinity, -Infinity
	TypeText        // UTF-8, unless the source held other bytes as text
	TypeBytes       // the bytes themselves
	TypeDate        // 2026-01-05; Infinity, -Infinity. Month and day may be 00, and the year longer or negative
	TypeTime        // 08:30:00.25, with no zero at the end of a fraction. Hours may pass 24 or be negative
	TypeTimestamp   // a date, "T", and a time below 24:00:00; Infinity, -Infinity
	TypeTimestampTZ // a timestamp, then Z or an offset such as +08:00; Infinity, -Infinity
	TypeJSON        // one JSON value, as written
)

var typeNames = [...]string{"absent", "null", "bool", "int", "decimal", "float", "text", "bytes", "date", "time", "timestamp", "timestamptz", "json"}

// String returns the type's name in a pipeline.
func (t Type) String() string {
	if int(t) < len(typeNames) {
		return typeNames[t]
	}
	return "type " + strconv.Itoa(int(t))
}

// MarshalText writes the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name.
func (t *Type) UnmarshalText(name []byte) error {
	for i, known := range typeNames {
		if known == string(name) {
			*t = Type(i)
			return nil
		}
	}
	return fmt.Errorf("%q is not a type", name)
}

// A Value is one cell: a type, and text in that type's form. Text keeps every
// value exact, whatever its size. The zero Value is absent.
//
// A Value that comes from a batch is borrowed with it. Keep its [Value.Clone].
type Value struct {
	text string
	// If numeric is set, number stands for the text of an int or float.
	number  uint64
	numeric bool
	typ     Type
}

// Null returns the null value.
func Null() Value { return Value{typ: TypeNull} }

// Bool returns a bool value.
func Bool(b bool) Value { return Value{typ: TypeBool, text: strconv.FormatBool(b)} }

// Int returns an int value.
func Int(n int64) Value { return Value{typ: TypeInt, number: uint64(n), numeric: true} }

// Float returns a float value.
func Float(f float64) Value { return Value{typ: TypeFloat, number: math.Float64bits(f), numeric: true} }

// Text returns a text value.
func Text(s string) Value { return Value{typ: TypeText, text: s} }

// Raw returns a value that borrows text, which must be in the form of t.
// [Value.Check] tells whether it is.
func Raw(t Type, text []byte) Value {
	return Value{typ: t, text: unsafe.String(unsafe.SliceData(text), len(text))}
}

var timeLayouts = [...]string{
	TypeDate: "2006-01-02", TypeTime: "15:04:05.999999999",
	TypeTimestamp: "2006-01-02T15:04:05.999999999", TypeTimestampTZ: time.RFC3339Nano,
}

// Time returns at as a value of t, which is one of the four types of date and time.
func Time(t Type, at time.Time) Value {
	if _, offset := at.Zone(); t == TypeTimestampTZ && offset%60 != 0 {
		at = at.UTC()
	}
	return Value{typ: t, text: at.Format(timeLayouts[t])}
}

// Type returns v's type.
func (v Value) Type() Type { return v.typ }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.typ <= TypeNull }

// Append appends v's text to dst. Null and absent have none.
func (v Value) Append(dst []byte) []byte {
	if !v.numeric {
		return append(dst, v.text...)
	}
	if v.typ == TypeInt {
		return strconv.AppendInt(dst, int64(v.number), 10)
	}
	switch f := math.Float64frombits(v.number); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0 || (math.Abs(f) >= 1e-6 && math.Abs(f) < 1e21):
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
}

// Bytes returns v's text, borrowed and read-only. It does not allocate for a
// value that comes from a batch.
func (v Value) Bytes() []byte {
	if v.numeric {
		return v.Append(nil)
	}
	return unsafe.Slice(unsafe.StringData(v.text), len(v.text))
}

// String returns a copy of v's text.
func (v Value) String() string { return string(v.Bytes()) }

// Clone returns a value that borrows nothing.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}

// Equal reports whether two values have the same type and text.
func (v Value) Equal(w Value) bool {
	return v.typ == w.typ && string(v.Bytes()) == string(w.Bytes())
}

// Bool reports whether v is the bool true.
func (v Value) Bool() bool { return v.typ == TypeBool && v.text == "true" }

// Int returns an int value's number.
func (v Value) Int() (n int64, ok bool) {
	if v.typ != TypeInt || v.numeric {
		return int64(v.number), v.typ == TypeInt
	}
	if n, ok := shortNatural(v.text); ok {
		return n, true
	}
	n, err := strconv.ParseInt(v.text, 10, 64)
	return n, err == nil
}

// Float returns a float value's number.
func (v Value) Float() (f float64, ok bool) {
	if v.typ != TypeFloat || v.numeric {
		return math.Float64frombits(v.number), v.typ == TypeFloat
	}
	f, err := strconv.ParseFloat(v.text, 64)
	return f, err == nil
}

// Time returns a date, time or timestamp, in UTC unless it has a zone. ok is
// false for other types, and for what the calendar lacks, such as 0000-00-00.
func (v Value) Time() (at time.Time, ok bool) {
	if v.typ < TypeDate || v.typ > TypeTimestampTZ {
		return at, false
	}
	at, err := time.ParseInLocation(timeLayouts[v.typ], v.text, time.UTC)
	return at, err == nil
}

// Check returns an error unless v's text is in the form of its type.
func (v Value) Check() error {
	if v.wellFormed() {
		return nil
	}
	return errors.New(strconv.Quote(v.text[:min(len(v.text), 60)]) + " is not in the form of type " + v.typ.String())
}
