package lineage

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// sampleRows is how many rows a sample has at most.
const sampleRows = 48

// A sample stands for a table's first rows. It shows a rename where the catalogue cannot: MySQL's
// does not tell one from a drop and an addition, and nor does any after a table has been rebuilt.
type sample struct {
	// Rows each have four bytes for the key, and two for each column. That is too few to give a value away.
	Rows [][]byte `json:"rows"`
}

const keyBytes, cellBytes = 4, 2

// nullCell is the digest of null, and of nothing else.
const nullCell = 0

// takeSample returns nil for a table whose rows have no order, or cannot all be read.
func takeSample(ctx context.Context, conn tables.Conn, t *tables.Table) (*sample, error) {
	key := t.Key()
	if key == nil || slices.ContainsFunc(key, func(c *tables.Column) bool { return c.Unordered }) {
		return nil, nil
	}
	s := new(sample)
	query := conn.Limit(tables.Statement(t.Select, " ORDER BY ", tables.List(key)), sampleRows, 0)
	err := tables.SkipRefused([]*tables.SQL{query}, func([]*tables.SQL) error {
		return conn.Query(ctx, query, t.Columns, func(values []sdk.Value) error {
			var id uint32
			for _, c := range key {
				id = crc32.Update(id, crc32.IEEETable, append(values[slices.Index(t.Columns, c)].Append(nil), 0))
			}
			row := binary.BigEndian.AppendUint32(nil, id)
			for _, v := range values {
				row = binary.BigEndian.AppendUint16(row, cellOf(v))
			}
			s.Rows = append(s.Rows, row)
			return nil
		})
	})
	return s, err
}

func cellOf(v sdk.Value) uint16 {
	if v.IsNull() {
		return nullCell
	}
	return max(uint16(crc32.ChecksumIEEE(v.Bytes())), nullCell+1)
}

func cellAt(row []byte, column int) uint16 {
	at := keyBytes + cellBytes*column
	if at+cellBytes > len(row) {
		return nullCell
	}
	return binary.BigEndian.Uint16(row[at:])
}

// sameValues reports whether two samples, either of which may be nil, show a column of the first to
// be one of the second. Rows are written between looks, so a few may differ; but the values that agree must not
// be all one, as those of two columns with one default are. If the samples are the whole table, all must agree instead.
func sameValues(before, after *sample, was, is int) bool {
	if before == nil || after == nil {
		return false
	}
	now := after.byKey()
	agreed := map[uint16]int{}
	same, differ := 0, 0
	for _, row := range before.Rows {
		other, found := now[keyOf(row)]
		switch old := cellAt(row, was); {
		case !found:
		case old != cellAt(other, is):
			differ++
		case old != nullCell:
			agreed[old]++
			same++
		}
	}
	whole := len(before.Rows) < sampleRows && len(after.Rows) < sampleRows
	if whole && differ == 0 && same > 0 {
		return true
	}
	// The commonest value may be a default, and counts only once.
	commonest := 0
	for _, n := range agreed {
		commonest = max(commonest, n)
	}
	return len(agreed) > 1 && same-commonest+1 > differ
}

// mostlySame reports whether most of the rows that two samples share have one value, or null, in a column of each.
func mostlySame(before, after *sample, was, is int) bool {
	if before == nil || after == nil {
		return false
	}
	now := after.byKey()
	lead := 0
	for _, row := range before.Rows {
		switch other, found := now[keyOf(row)]; {
		case !found:
		case cellAt(row, was) == cellAt(other, is):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}

// varies reports whether the rows have more than one value in a column.
func (s *sample) varies(column int) bool {
	return slices.ContainsFunc(s.Rows, func(row []byte) bool { return cellAt(row, column) != cellAt(s.Rows[0], column) })
}

func keyOf(row []byte) string { return string(row[:min(len(row), keyBytes)]) }

func (s *sample) byKey() map[string][]byte {
	rows := map[string][]byte{}
	for _, row := range s.Rows {
		rows[keyOf(row)] = row
	}
	return rows
}
