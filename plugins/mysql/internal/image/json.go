package image

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// The functions here write MySQL's binary JSON as the server spells it, and return nil for what they are not sure of.

// deepestJSON is beyond what the server accepts.
const deepestJSON = 200

var (
	literals = map[uint64]string{0: "null", 1: "true", 2: "false"}
	// numberSizes has the bytes of each type that is of one size.
	numberSizes = [...]int{
		replication.JSONB_LITERAL: 1, replication.JSONB_INT16: 2, replication.JSONB_UINT16: 2, replication.JSONB_INT32: 4, replication.JSONB_UINT32: 4,
		replication.JSONB_INT64: 8, replication.JSONB_UINT64: 8, replication.JSONB_DOUBLE: 8, math.MaxUint8: 0,
	}
	jsonEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

func appendJSON(dst, data []byte) []byte {
	if len(data) == 0 {
		// A NOT NULL column that was given no value.
		return append(dst, "null"...)
	}
	return appendJSONValue(dst, data[0], data[1:], 0)
}

func appendJSONValue(dst []byte, kind byte, data []byte, depth int) []byte {
	if len(data) < numberSizes[kind] || depth > deepestJSON {
		return nil
	}
	number := data[:numberSizes[kind]]
	switch kind {
	case replication.JSONB_SMALL_OBJECT, replication.JSONB_LARGE_OBJECT, replication.JSONB_SMALL_ARRAY, replication.JSONB_LARGE_ARRAY:
		return appendContainer(dst, kind, data, depth)
	case replication.JSONB_LITERAL:
		if literal, known := literals[dump.LittleEndian(number)]; known {
			return append(dst, literal...)
		}
	case replication.JSONB_INT16, replication.JSONB_INT32, replication.JSONB_INT64:
		return strconv.AppendInt(dst, signed(number), 10)
	case replication.JSONB_UINT16, replication.JSONB_UINT32, replication.JSONB_UINT64:
		return strconv.AppendUint(dst, dump.LittleEndian(number), 10)
	case replication.JSONB_DOUBLE:
		return appendDouble(dst, math.Float64frombits(dump.LittleEndian(number)))
	case replication.JSONB_STRING:
		if text, ok := sized(data); ok {
			return appendString(dst, text)
		}
	case replication.JSONB_OPAQUE:
		return appendOpaque(dst, data)
	}
	return nil
}

// sized returns the bytes that follow their count.
func sized(data []byte) (_ []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, false
	}
	return data[n:][:size], true
}

// appendContainer writes an object or an array. It has a count, a size, the places of any keys, and the types and places of the values.
func appendContainer(dst []byte, kind byte, data []byte, depth int) []byte {
	width := 2
	if kind == replication.JSONB_LARGE_OBJECT || kind == replication.JSONB_LARGE_ARRAY {
		width = 4
	}
	values := dump.NewCursor(data)
	count := int(values.Uint(width))
	values.Take(width)
	var keys dump.Cursor
	brackets := "[]"
	if kind == replication.JSONB_SMALL_OBJECT || kind == replication.JSONB_LARGE_OBJECT {
		brackets = "{}"
		keys = dump.NewCursor(values.Take(count * (width + 2)))
	}
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		at := dump.NewCursor(data)
		if keys.Len() > 0 {
			key := at
			key.Take(int(keys.Uint(width)))
			dst = append(appendString(dst, key.Take(int(keys.Uint(2)))), ": "...)
			if key.Err() != nil {
				return nil
			}
		}
		kind, value := byte(values.Uint(1)), values.Take(width)
		// A value that fits stands where its place would.
		if size := numberSizes[kind]; size == 0 || size > width {
			at.Take(int(dump.LittleEndian(value)))
			value = at.Rest()
		}
		if dst = appendJSONValue(dst, kind, value, depth+1); dst == nil || values.Err() != nil {
			return nil
		}
	}
	if values.Err() != nil {
		return nil
	}
	return append(dst, brackets[1])
}

func appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, b := range text {
		switch {
		case jsonEscapes[b] != 0:
			dst = append(dst, '\\', jsonEscapes[b])
		case b < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// appendDouble has an exponent beyond 15 places from the point, unless there are digits on both sides of it.
func appendDouble(dst []byte, f float64) []byte {
	var room [32]byte
	mantissa, power, finite := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("e"))
	exponent, err := strconv.Atoi(string(power))
	switch {
	case !finite || err != nil:
		return nil
	case f != math.Trunc(f) && exponent >= -15:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case exponent >= 0 && exponent < 15:
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	return strconv.AppendInt(append(append(dst, mantissa...), 'e'), int64(exponent), 10)
}

// appendOpaque writes a value of one of SQL's types.
func appendOpaque(dst, data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	kind := data[0]
	value, _ := sized(data[1:])
	if kind == mysql.MYSQL_TYPE_NEWDECIMAL && len(value) > 2 && decimalSize(int(value[0]), int(value[1])) == len(value)-2 {
		return appendDecimal(dst, value[2:], int(value[0]), int(value[1]))
	}
	if len(value) != 8 {
		return nil
	}
	dst = append(dst, '"')
	switch kind {
	case mysql.MYSQL_TYPE_DATE:
		return append(unpack(signed(value), true).appendDate(dst), '"')
	case mysql.MYSQL_TYPE_TIME:
		return append(unpack(signed(value), false).appendTime(dst), '"')
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return append(unpack(signed(value), true).appendBoth(dst), '"')
	}
	return nil
}
