package image

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

// logged has the log's types for each that a column may be declared with, but for those that are logged as blobs.
var logged = map[string][]byte{
	"tinyint": {mysql.MYSQL_TYPE_TINY}, "smallint": {mysql.MYSQL_TYPE_SHORT}, "mediumint": {mysql.MYSQL_TYPE_INT24},
	"int": {mysql.MYSQL_TYPE_LONG}, "bigint": {mysql.MYSQL_TYPE_LONGLONG}, "decimal": {mysql.MYSQL_TYPE_NEWDECIMAL},
	"float": {mysql.MYSQL_TYPE_FLOAT}, "double": {mysql.MYSQL_TYPE_DOUBLE}, "bit": {mysql.MYSQL_TYPE_BIT},
	"year": {mysql.MYSQL_TYPE_YEAR}, "date": {mysql.MYSQL_TYPE_DATE}, "time": {mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIME},
	"datetime":  {mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_DATETIME},
	"timestamp": {mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP},
	"enum":      {mysql.MYSQL_TYPE_ENUM}, "set": {mysql.MYSQL_TYPE_SET}, "json": {mysql.MYSQL_TYPE_JSON},
	"char": {mysql.MYSQL_TYPE_STRING}, "binary": {mysql.MYSQL_TYPE_STRING},
	"uuid": {mysql.MYSQL_TYPE_STRING}, "inet4": {mysql.MYSQL_TYPE_STRING}, "inet6": {mysql.MYSQL_TYPE_STRING},
	"varchar": {mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar}, "varbinary": {mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar},
	"vector": {mysql.MYSQL_TYPE_VECTOR, mysql.MYSQL_TYPE_VARCHAR},
}

// newReader returns nil if the log's column is not of the declared type, or is of one that is not known here.
func newReader(ctx context.Context, col *column, declared Declared, t sdk.Type, charsets *Charsets) (reader, error) {
	base := declared.Type
	if end := strings.IndexAny(base, "( "); end >= 0 {
		base = base[:end]
	}
	kinds := logged[base]
	if strings.HasSuffix(base, "blob") || strings.HasSuffix(base, "text") {
		kinds = []byte{mysql.MYSQL_TYPE_BLOB, typeCompressedBlob}
	}
	if col.kind == mysql.MYSQL_TYPE_GEOMETRY && kinds == nil && t == sdk.TypeBytes {
		return asBytes, nil
	}
	if !slices.Contains(kinds, col.kind) {
		return nil, nil
	}
	_, numbers := tables.SplitType(declared.Type)
	switch base {
	case "uuid", "inet4", "inet6":
		return addressReader(base, col), nil
	case "binary":
		if col.size != tables.Number(numbers, 0, 1) {
			return nil, nil
		}
	}
	if col.collation == 0 {
		return scalarReader(col, declared.Type, numbers, t), nil
	}
	charset, err := charsets.Of(ctx, col.collation)
	if err != nil || !charset.is(declared.Charset) {
		return nil, err
	}
	if col.kind == mysql.MYSQL_TYPE_ENUM || col.kind == mysql.MYSQL_TYPE_SET {
		return labelReader(ctx, col, charset, t)
	}
	return stringReader(col, charset, t), nil
}

func asBytes(_ context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
	return sdk.Raw(sdk.TypeBytes, data), buffer, nil
}

// spelled returns a reader of the text that spell appends, which is absent if it returns nil.
func spelled(t sdk.Type, spell func(dst, data []byte) []byte) reader {
	return func(_ context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
		out := spell(slices.Grow(buffer, 1), data)
		if out == nil {
			return sdk.Value{}, buffer, nil
		}
		return sdk.Raw(t, out[len(buffer):]), out, nil
	}
}

func scalarReader(col *column, declared string, numbers []int, t sdk.Type) reader {
	switch col.kind {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		if col.unsigned != strings.Contains(declared, "unsigned") {
			return nil
		}
		if col.unsigned {
			return spelled(t, func(dst, data []byte) []byte { return strconv.AppendUint(dst, dump.LittleEndian(data), 10) })
		}
		return spelled(t, func(dst, data []byte) []byte { return strconv.AppendInt(dst, signed(data), 10) })
	case mysql.MYSQL_TYPE_BIT:
		return spelled(t, func(dst, data []byte) []byte { return strconv.AppendUint(dst, dump.BigEndian(data), 10) })
	case mysql.MYSQL_TYPE_YEAR:
		if tables.Number(numbers, 0, 4) == 4 {
			return spelled(t, appendYear)
		}
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if col.size == tables.Number(numbers, 0, 10) && col.scale == tables.Number(numbers, 1, 0) {
			return spelled(t, func(dst, data []byte) []byte { return appendDecimal(dst, data, col.size, col.scale) })
		}
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		return readFloat
	case mysql.MYSQL_TYPE_JSON:
		return spelled(t, appendJSON)
	default:
		if col.scale == tables.Number(numbers, 0, 0) {
			return momentReader(col, t)
		}
	}
	return nil
}

// signed returns a little-endian number in two's complement.
func signed(data []byte) int64 {
	spare := 64 - 8*len(data)
	return int64(dump.LittleEndian(data)<<spare) >> spare
}

func appendYear(dst, data []byte) []byte {
	if data[0] == 0 {
		return append(dst, '0')
	}
	return strconv.AppendInt(dst, 1900+int64(data[0]), 10)
}

func readFloat(_ context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
	bits := dump.LittleEndian(data)
	if len(data) == 4 {
		return sdk.Float(fit.Widen(math.Float32frombits(uint32(bits)))), buffer, nil
	}
	return sdk.Float(math.Float64frombits(bits)), buffer, nil
}

// stringReader reads text and bytes. The log leaves out the padding of a CHAR, as a query does, and also that of a BINARY.
func stringReader(col *column, charset *Charset, t sdk.Type) reader {
	compressed := col.kind == typeCompressedBlob || col.kind == typeCompressedVarchar
	fixed := col.kind == mysql.MYSQL_TYPE_STRING
	return func(ctx context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
		if compressed {
			if data = uncompress(data); data == nil {
				return sdk.Value{}, buffer, nil
			}
		}
		if fixed && charset.name == binaryCharset {
			out := pad(buffer, data, col.size)
			return sdk.Raw(t, out[len(buffer):]), out, nil
		}
		text, ok, err := charset.Decode(ctx, data)
		if !ok {
			return sdk.Value{}, buffer, err
		}
		if fixed {
			text = bytes.TrimRight(text, " ")
		}
		return sdk.Raw(t, text), buffer, nil
	}
}

// uncompress returns the value in one of MariaDB's compressed columns, or nil.
func uncompress(data []byte) []byte {
	switch {
	case len(data) == 0:
		return []byte{}
	case data[0] == 0:
		return data[1:]
	}
	value, err := dump.Inflate(data, sdk.MaxRecord)
	if err != nil {
		return nil
	}
	return value
}

// pad appends data, and then zeros up to a size.
func pad(dst, data []byte, size int) []byte {
	return append(append(dst, data...), make([]byte, max(0, size-len(data)))...)
}

// labelReader reads an ENUM or a SET, by the labels that it had at the time.
func labelReader(ctx context.Context, col *column, charset *Charset, t sdk.Type) (reader, error) {
	labels := make([][]byte, len(col.labels))
	for i, label := range col.labels {
		text, ok, err := charset.Decode(ctx, label)
		if !ok {
			return nil, err
		}
		labels[i] = text
	}
	if col.kind == mysql.MYSQL_TYPE_SET {
		return spelled(t, func(dst, data []byte) []byte { return appendSet(dst, dump.LittleEndian(data), labels) }), nil
	}
	return spelled(t, func(dst, data []byte) []byte {
		switch n := dump.LittleEndian(data); {
		case n == 0:
			// A session that is not strict stores this for a value that is not a label.
			return dst
		case n <= uint64(len(labels)):
			return append(dst, labels[n-1]...)
		}
		return nil
	}), nil
}

func appendSet(dst []byte, members uint64, labels [][]byte) []byte {
	if members>>len(labels) != 0 {
		return nil
	}
	start := len(dst)
	for i, label := range labels {
		if members&(1<<i) == 0 {
			continue
		}
		if len(label) == 0 {
			// Servers differ in whether a comma follows it.
			return nil
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, label...)
	}
	return dst
}
