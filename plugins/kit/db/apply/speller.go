package apply

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A speller gives one text for all the values that a table's column takes as equal.
type speller struct {
	to      *binding
	index   *rowkey.Index
	folding map[*tables.Column]sdk.Folding
	// keyAt has the key's positions in the binding, in the order of the table's columns.
	keyAt []int
}

func (t *transaction) speller(ctx context.Context, b *binding) (*speller, error) {
	if s := t.failed.spellers[b]; s != nil {
		return s, nil
	}
	s := &speller{to: b, index: rowkey.NewIndex(b.table, b.key)}
	for _, column := range s.index.Key {
		s.keyAt = append(s.keyAt, slices.Index(b.columns, column))
	}
	folder, folds := t.conn.(tables.Folder)
	if folds && len(b.target.Loose) > 0 {
		var err error
		if s.folding, err = folder.Folding(ctx, b.table); err != nil {
			return nil, fmt.Errorf("table %q: %w", b.table.Name, err)
		}
	}
	if t.failed.spellers == nil {
		t.failed.spellers = map[*binding]*speller{}
	}
	t.failed.spellers[b] = s
	return s, nil
}

// append appends the text of a value that is not null, which ends so that another may follow.
func (s *speller) append(dst []byte, column *tables.Column, v sdk.Value) []byte {
	start := len(dst)
	switch {
	case v.Type() == sdk.TypeInt && column.Bits == 0:
		dst = v.Append(dst)
	case v.Type() == sdk.TypeText && s.folding[column] != 0:
		dst = append(dst, tables.Fold(v.String(), s.folding[column])...)
	default:
		text := s.index.Spelling([]*tables.Column{column}, []sdk.Value{v})
		_, prefix := binary.Uvarint([]byte(text[:min(len(text), binary.MaxVarintLen64)]))
		dst = append(dst, text[prefix:]...)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
}

// text returns that of the values in some columns, or "" if any is null.
func (s *speller) text(columns []*tables.Column, value func(i int) sdk.Value) string {
	var text []byte
	for i, column := range columns {
		v := value(i)
		if v.IsNull() {
			return ""
		}
		text = s.append(text, column, v)
	}
	return string(text)
}

// presentRows returns the rows that changes to the speller's binding would find, with every
// column of the table.
func (t *transaction) presentRows(ctx context.Context, s *speller, changes []*change) (map[*change][]sdk.Value, error) {
	key := s.index.Key
	byKey, keys := map[string][]*change{}, make([][]sdk.Value, len(changes))
	for i, c := range changes {
		found := c.found()
		for _, column := range key {
			keys[i] = append(keys[i], found[slices.Index(c.to.key, column)])
		}
		text := s.text(key, func(k int) sdk.Value { return keys[i][k] })
		byKey[text] = append(byKey[text], c)
	}
	rows := map[*change][]sdk.Value{}
	err := s.index.Find(ctx, t.conn, keys, func(_ string, row []sdk.Value) {
		row = sdk.Row{Values: row}.Clone().Values
		for _, c := range byKey[s.text(key, func(k int) sdk.Value { return row[s.index.At[k]] })] {
			rows[c] = row
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read table %q: %w", s.to.table.Name, err)
	}
	return rows, nil
}
