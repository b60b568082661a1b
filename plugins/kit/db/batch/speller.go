package batch

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Speller gives one text for all the values that a table's column takes as equal.
type Speller struct {
	To      *schema.Binding
	Index   *rowkey.Index
	folding map[*tables.Column]sdk.Folding
	// KeyAt has the key's positions in the binding, in the order of the table's columns.
	KeyAt []int
}

// Speller returns that of a binding.
func (b *Batch) Speller(ctx context.Context, conn tables.Conn, to *schema.Binding) (*Speller, error) {
	if s := b.spellers[to]; s != nil {
		return s, nil
	}
	s := &Speller{To: to, Index: rowkey.NewIndex(to.Table, to.Key)}
	for _, column := range s.Index.Key {
		s.KeyAt = append(s.KeyAt, slices.Index(to.Columns, column))
	}
	folder, folds := conn.(tables.Folder)
	if folds && len(to.Target.Loose) > 0 {
		var err error
		if s.folding, err = folder.Folding(ctx, to.Table); err != nil {
			return nil, fmt.Errorf("table %q: %w", to.Table.Name, err)
		}
	}
	if b.spellers == nil {
		b.spellers = map[*schema.Binding]*Speller{}
	}
	b.spellers[to] = s
	return s, nil
}

// Append appends the text of a value that is not null, which ends so that another may follow.
func (s *Speller) Append(dst []byte, column *tables.Column, v sdk.Value) []byte {
	start := len(dst)
	switch {
	case v.Type() == sdk.TypeInt && column.Bits == 0:
		dst = v.Append(dst)
	case v.Type() == sdk.TypeText && s.folding[column] != 0:
		dst = append(dst, tables.Fold(v.String(), s.folding[column])...)
	default:
		text := s.Index.Spelling([]*tables.Column{column}, []sdk.Value{v})
		_, prefix := binary.Uvarint([]byte(text[:min(len(text), binary.MaxVarintLen64)]))
		dst = append(dst, text[prefix:]...)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
}

// Text returns that of the values in some columns, or "" if any is null.
func (s *Speller) Text(columns []*tables.Column, value func(i int) sdk.Value) string {
	var text []byte
	for i, column := range columns {
		v := value(i)
		if v.IsNull() {
			return ""
		}
		text = s.Append(text, column, v)
	}
	return string(text)
}

// PresentRows returns the rows that changes to the speller's binding would find, with every
// column of the table.
func (s *Speller) PresentRows(ctx context.Context, conn tables.Conn, changes []*Change) (map[*Change][]sdk.Value, error) {
	key := s.Index.Key
	byKey, keys := map[string][]*Change{}, make([][]sdk.Value, len(changes))
	for i, c := range changes {
		found := c.Found()
		for _, column := range key {
			keys[i] = append(keys[i], found[slices.Index(c.To.Key, column)])
		}
		text := s.Text(key, func(k int) sdk.Value { return keys[i][k] })
		byKey[text] = append(byKey[text], c)
	}
	rows := map[*Change][]sdk.Value{}
	err := s.Index.Find(ctx, conn, keys, func(_ string, row []sdk.Value) {
		row = sdk.Row{Values: row}.Clone().Values
		for _, c := range byKey[s.Text(key, func(k int) sdk.Value { return row[s.Index.At[k]] })] {
			rows[c] = row
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read table %q: %w", s.To.Table.Name, err)
	}
	return rows, nil
}
