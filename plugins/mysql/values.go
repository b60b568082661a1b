package mysql

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// appendLiteral writes a value for column c, which may be nil. Only digits and
// signs are ever left unquoted.
func appendLiteral(dst []byte, c *tables.Column, v sdk.Value) []byte {
	switch t := v.Type(); {
	case v.IsNull():
		return append(dst, "NULL"...)
	case c != nil && c.Bits != 0:
		return appendQuoted(append(dst, 'b'), v.Bytes())
	case t == sdk.TypeBool:
		return strconv.AppendBool(dst, v.Bool())
	case t == sdk.TypeBytes:
		return appendQuoted(append(dst, "_binary"...), v.Bytes())
	case t == sdk.TypeTimestamp || t == sdk.TypeTimestampTZ:
		var room [40]byte
		return appendQuoted(dst, appendMoment(room[:0], v))
	case t == sdk.TypeFloat && c != nil && strings.HasPrefix(c.Native, code+":float") && fit.IsFinite(v):
		// A FLOAT is compared as a double, so 0.1 would not find it.
		f, _ := v.Float()
		return strconv.AppendFloat(dst, float64(float32(f)), 'e', -1, 64)
	case t >= sdk.TypeInt && t <= sdk.TypeFloat:
		if out := v.Append(dst); isNumber(out[len(dst):]) {
			return out
		}
	}
	return appendQuoted(dst, v.Bytes())
}

func isNumber(text []byte) bool {
	for i, b := range text {
		if b-'0' > 9 && b != '.' && b != 'e' && b != '+' && (b != '-' || (i > 0 && text[i-1] != 'e')) {
			return false
		}
	}
	return len(text) > 0
}

var escapes = [256]byte{0: '0', '\'': '\'', '\\': '\\'}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		if escape := escapes[b]; escape != 0 {
			dst, start = append(append(dst, text[start:i]...), '\\', escape), i+1
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

// appendMoment writes a date or timestamp in UTC, with no zone. It writes nothing
// for an instant that cannot be moved there.
func appendMoment(dst []byte, v sdk.Value) []byte {
	text, utc := bytes.CutSuffix(v.Bytes(), []byte("Z"))
	if v.Type() != sdk.TypeTimestampTZ || utc {
		return append(dst, text...)
	}
	if at, ok := v.Time(); ok {
		return at.UTC().AppendFormat(dst, "2006-01-02T15:04:05.999999999")
	}
	return dst
}

// readValue returns a value that borrows field, or what it appends to buffer.
func readValue(buffer []byte, c *tables.Column, field driver.Value) (sdk.Value, []byte) {
	start := len(buffer)
	switch f := field.(type) {
	case nil:
		return sdk.Null(), buffer
	case float32:
		return sdk.Float(fit.Widen(f)), buffer
	case float64:
		return sdk.Float(f), buffer
	case int64:
		buffer = strconv.AppendInt(buffer, f, 10)
	case []byte:
		switch {
		case c.Bits != 0:
			var n uint64
			for _, b := range f {
				n = n<<8 | uint64(b)
			}
			buffer = strconv.AppendUint(buffer, n, 10)
		case c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ:
			v, buffer := fit.Moment(buffer, c.Type, f)
			if c.Nulls != nil && c.Nulls(v) {
				v = sdk.Null()
			}
			return v, buffer
		case c.Type == sdk.TypeDecimal:
			// ZEROFILL pads it.
			for len(f) > 1 && f[0] == '0' && f[1] != '.' {
				f = f[1:]
			}
			fallthrough
		default:
			return sdk.Raw(c.Type, f), buffer
		}
	default:
		buffer = fmt.Append(buffer, f)
	}
	return sdk.Raw(c.Type, buffer[start:]), buffer
}
