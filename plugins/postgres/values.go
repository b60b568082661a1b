package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// moneyCast avoids money's own text, which depends on the server's locale.
const moneyCast = "numeric::money"

// column describes a column by its type with and without limits. A cast to the
// latter never cuts a value short. Types that xflow has no form for are text.
func (c *conn) column(name, declared, unlimited string) *tables.Column {
	col := &tables.Column{Column: sdk.Column{Name: name, Type: sdk.TypeText, Native: code + ":" + declared}, SQL: quote(name), Cast: unlimited}
	as := func(t sdk.Type, checks ...tables.Check) { col.Type, col.Checks = t, checks }
	base, numbers := tables.SplitType(declared)
	size, seconds := tables.Number(numbers, 0, 0), fit.Seconds(tables.Number(numbers, 0, 6))
	switch base {
	case "boolean":
		as(sdk.TypeBool)
	case "smallint":
		as(sdk.TypeInt, fit.Range(math.MinInt16, math.MaxInt16))
	case "integer":
		as(sdk.TypeInt, fit.Range(math.MinInt32, math.MaxInt32))
	case "bigint":
		as(sdk.TypeInt)
	case "numeric":
		if as(sdk.TypeDecimal); size > 0 {
			col.Precision, col.Scale = size, tables.Number(numbers, 1, 0)
			as(sdk.TypeDecimal, fit.Digits(col.Precision, col.Scale))
		}
	case "money":
		col.Precision, col.Scale, col.Cast = 19, c.moneyScale, moneyCast
		as(sdk.TypeDecimal, fit.Finite, fit.Digits(col.Precision, col.Scale))
	case "real":
		as(sdk.TypeFloat, fit.Single)
	case "double precision":
		as(sdk.TypeFloat)
	case "bytea":
		as(sdk.TypeBytes)
	case "date":
		as(sdk.TypeDate, fit.Calendar)
	case "time without time zone":
		as(sdk.TypeTime, seconds, timeOfDay)
	case "timestamp without time zone":
		as(sdk.TypeTimestamp, seconds, fit.Calendar)
	case "timestamp with time zone":
		as(sdk.TypeTimestampTZ, seconds, fit.Calendar)
	case "json", "jsonb":
		as(sdk.TypeJSON, storable)
	case "bit", "bit varying":
		if col.Bits, col.Precision = -1, size; size > 0 && base == "bit" {
			col.Bits = size
		} else if size > 0 {
			as(sdk.TypeText, fit.Length(size))
		}
	case "character", "character varying":
		if as(sdk.TypeText, storable); size > 0 {
			col.Precision, col.Checks = size, append(col.Checks, fit.Length(size))
		}
	case "name":
		as(sdk.TypeText, storable, fit.Size(maxName))
	case `"char"`:
		as(sdk.TypeText, storable, fit.Size(1))
	default:
		as(sdk.TypeText, storable)
		col.Loose = base == "citext"
	}
	return col
}

func storable(v sdk.Value) error {
	if isPlainASCII(v.Bytes()) {
		return nil
	}
	if bytes.IndexByte(v.Bytes(), 0) >= 0 {
		return errors.New("has a NUL character, which PostgreSQL's text cannot hold")
	}
	return fit.Unicode(v)
}

// isPlainASCII reports whether every byte is from 1 to 127. For short text that is quicker than two searches.
func isPlainASCII(text []byte) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		// To take one from a zero byte sets its high bit.
		if word := binary.LittleEndian.Uint64(text); (word|(word-ones))&highBits != 0 {
			return false
		}
	}
	for _, b := range text {
		if b-1 >= 127 {
			return false
		}
	}
	return true
}

func timeOfDay(v sdk.Value) error {
	if text := v.Bytes(); text[0] == '-' || text[2] != ':' || string(text) > "24:00:00" {
		return errors.New("is not a time of day")
	}
	return nil
}

// appendText appends a value as the server reads it.
func appendText(dst []byte, v sdk.Value) []byte {
	switch v.Type() {
	case sdk.TypeBytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes())
	case sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		// The year 0 is 1 BC.
		if text := v.Bytes(); (text[0] == '-' || bytes.HasPrefix(text, []byte("0000-"))) && fit.IsFinite(v) {
			digits, rest, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("-"))
			year, _ := strconv.Atoi(string(digits))
			return fmt.Appendf(dst, "%04d-%s BC", year+1, rest)
		}
	}
	return v.Append(dst)
}

// readValue returns a value that borrows text, or what it appends to buffer.
func readValue(buffer []byte, c *tables.Column, text []byte) (sdk.Value, []byte) {
	switch c.Type {
	case sdk.TypeBool:
		return sdk.Bool(text[0] == 't'), buffer
	case sdk.TypeFloat:
		// No two numbers of up to 15 digits are one float, so such text is the shortest already.
		if len(text) <= 15 && bytes.IndexByte(text, 'e') < 0 {
			break
		}
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return sdk.Float(f), buffer
		}
	case sdk.TypeBytes:
		if out, err := hex.AppendDecode(buffer, text[2:]); err == nil {
			return sdk.Raw(c.Type, out[len(buffer):]), out
		}
	case sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		if text[len(text)-1] == 'y' {
			return sdk.Raw(c.Type, bytes.Replace(text, []byte("i"), []byte("I"), 1)), buffer
		}
		if rest, bc := bytes.CutSuffix(text, []byte(" BC")); bc {
			digits, rest, _ := bytes.Cut(rest, []byte("-"))
			year, _ := strconv.Atoi(string(digits))
			if text = fmt.Appendf(nil, "-%04d-%s", year-1, rest); year == 1 {
				text = text[1:]
			}
		}
		return fit.Moment(buffer, c.Type, bytes.TrimSuffix(text, []byte("+00")))
	case sdk.TypeText:
		// The spaces that pad a character(n) are not part of its value.
		if c.Precision > 0 && strings.HasPrefix(c.Native, code+":character(") {
			text = bytes.TrimRight(text, " ")
		}
	}
	return sdk.Raw(c.Type, text), buffer
}

func (*conn) Suspect(c *tables.Column) string {
	if c.Type != sdk.TypeDecimal || c.Precision > 0 {
		return ""
	}
	return fmt.Sprintf("scale(%s) > %d OR abs(%[1]s) >= 1e%[3]d", c.SQL, fit.UsualScale, fit.UsualPrecision-fit.UsualScale)
}
