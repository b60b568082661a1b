// Package rowkey names and finds the rows of a table by a key, so that a value on its
// way into a column and the same value read back identify one row.
package rowkey

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An Index names and finds the rows of a table by a key.
type Index struct {
	Table *tables.Table
	// Key is in the order of the table's columns, and At has its positions there.
	Key []*tables.Column
	At  []int

	tag    string
	fitter fit.Fitter
}

// NewIndex returns the index of t by some of its columns.
func NewIndex(t *tables.Table, key []*tables.Column) *Index {
	x := &Index{Table: t, tag: tables.ID(t.Name), fitter: fit.Fitter{Converter: new(convert.Converter)}}
	for i, c := range t.Columns {
		if slices.Contains(key, c) {
			x.Key, x.At = append(x.Key, c), append(x.At, i)
		}
	}
	return x
}

// Tag returns 32 characters that stand for the table.
func (x *Index) Tag() string { return x.tag }

// KeyOf returns the key in a row of the table.
func (x *Index) KeyOf(row []sdk.Value) []sdk.Value {
	key := make([]sdk.Value, len(x.At))
	for i, at := range x.At {
		key[i] = row[at]
	}
	return key
}

// written returns a value that was read from c, or made to fit it, as it is written.
func (x *Index) written(c *tables.Column, v sdk.Value) sdk.Value {
	if c.Bits != 0 {
		if bits, err := x.fitter.Fit(v, &c.Column, c); err == nil {
			v = bits.Clone()
		}
		x.fitter.Reset()
	}
	return v
}

// canonical returns the same text for a value on its way into c and on its way out.
func (x *Index) canonical(c *tables.Column, v sdk.Value) []byte {
	text := x.written(c, v).Bytes()
	switch t := v.Type(); {
	case t == sdk.TypeBool:
		return map[bool][]byte{false: {'0'}, true: {'1'}}[v.Bool()]
	case t == sdk.TypeDecimal && bytes.IndexByte(text, '.') >= 0:
		return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	case t == sdk.TypeTimestampTZ:
		if at, ok := v.Time(); ok {
			return at.UTC().AppendFormat(nil, time.RFC3339Nano)
		}
	case c.Native == "postgres:uuid" || c.Native == "mysql:uuid":
		return bytes.ToLower(bytes.ReplaceAll(text, []byte("-"), nil))
	case strings.HasPrefix(c.Native, "postgres:character("):
		return bytes.TrimRight(text, " ")
	}
	return text
}

// Same reports whether column c would hold two values alike.
func (x *Index) Same(c *tables.Column, a, b sdk.Value) bool {
	return a.IsNull() == b.IsNull() && bytes.Equal(x.canonical(c, a), x.canonical(c, b))
}

// Spelling returns a text that tells apart the values which some columns would hold differently.
func (x *Index) Spelling(columns []*tables.Column, values []sdk.Value) string {
	var text []byte
	for i, v := range values {
		value := x.canonical(columns[i], v)
		text = append(binary.AppendUvarint(text, uint64(len(value))), value...)
	}
	return string(text)
}

// ID returns 32 characters that stand for a row among those of every table.
func (x *Index) ID(key []sdk.Value) string {
	text := append(make([]byte, 0, 96), x.tag...)
	for i, v := range key {
		value := x.canonical(x.Key[i], v)
		text = append(binary.AppendUvarint(text, uint64(len(value))), value...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Find gives each the present rows that have some keys. A row is borrowed.
func (x *Index) Find(ctx context.Context, s tables.Session, keys [][]sdk.Value, each func(id string, row []sdk.Value)) error {
	return x.query(ctx, s, keys, x.Table.Select, "", each)
}

// Rows returns the present rows that have some keys, by their IDs.
func (x *Index) Rows(ctx context.Context, s tables.Session, keys [][]sdk.Value) (map[string][]sdk.Value, error) {
	rows := map[string][]sdk.Value{}
	return rows, x.Find(ctx, s, keys, func(id string, row []sdk.Value) { rows[id] = sdk.Row{Values: row}.Clone().Values })
}

// Lock keeps others from changing some rows until the transaction ends.
func (x *Index) Lock(ctx context.Context, s tables.Session, keys [][]sdk.Value) error {
	head, tail := s.ForUpdate(x.Table.Select)
	return x.query(ctx, s, keys, head, tail, func(string, []sdk.Value) {})
}

func (x *Index) query(ctx context.Context, s tables.Session, keys [][]sdk.Value, head, tail string, each func(string, []sdk.Value)) error {
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		written := make([][]sdk.Value, len(chunk))
		for i, key := range chunk {
			for k, v := range key {
				written[i] = append(written[i], x.written(x.Key[k], v))
			}
		}
		err := s.Query(ctx, tables.Statement(head, " WHERE ").Among(x.Key, written).Add(tail), x.Table.Columns, func(row []sdk.Value) error {
			each(x.ID(x.KeyOf(row)), row)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
