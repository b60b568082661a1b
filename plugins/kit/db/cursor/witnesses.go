package cursor

import (
	"cmp"
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	mostWitnesses = 8
	// largestKey is the size past which a witness's key is not kept.
	largestKey = 1 << 10
)

// witnesses are a table's highest rows that are not above the ceiling, highest first. One that
// turns up below the floor shows that the database has gone back.
type witnesses []witness

type witness struct {
	ID   uint64 `json:"id"`
	Rank rank   `json:"rank"`
	// Key is nil if the row cannot be looked up.
	Key []cell `json:"key,omitempty"`
}

// A cell is a stored value.
type cell struct {
	Type sdk.Type `json:"type"`
	Text []byte   `json:"text"`
}

func (w witness) compare(other witness) int {
	return cmp.Or(cmp.Compare(other.Rank, w.Rank), cmp.Compare(w.ID, other.ID))
}

// admits reports whether w is among the highest.
func (ws witnesses) admits(w witness) bool {
	return len(ws) < mostWitnesses || w.compare(ws[len(ws)-1]) < 0
}

// with returns the highest of ws and w.
func (ws witnesses) with(w witness) witnesses {
	i, _ := slices.BinarySearchFunc(ws, w, witness.compare)
	ws = slices.Insert(ws, i, w)
	return ws[:min(len(ws), mostWitnesses)]
}

// agreed returns a rank that they have all reached, so that a few stray values cannot raise it; or bottom.
func (ws witnesses) agreed() rank {
	if len(ws) < mostWitnesses {
		return bottom
	}
	return ws[len(ws)-1].Rank
}

func cellsOf(key []sdk.Value) (cells []cell) {
	for _, v := range key {
		if v.IsNull() || len(v.Bytes()) > largestKey {
			return nil
		}
		cells = append(cells, cell{Type: v.Type(), Text: v.Append(nil)})
	}
	return cells
}

// lookUp returns the present ranks of those that the table still has, by their IDs.
func (ws witnesses) lookUp(ctx context.Context, conn Conn, t *tables.Table, g digester) (map[uint64]rank, error) {
	var columns []*tables.Column
	for _, at := range g.key {
		columns = append(columns, t.Columns[at])
	}
	var keys [][]sdk.Value
	for _, w := range ws {
		var key []sdk.Value
		for _, c := range w.Key {
			key = append(key, sdk.Raw(c.Type, c.Text))
		}
		if key != nil {
			keys = append(keys, key)
		}
	}
	// Bits are not compared in the form in which they are read, and JSON may not be compared at all.
	if keys == nil || slices.ContainsFunc(columns, func(c *tables.Column) bool { return c.Bits != 0 || c.Type == sdk.TypeJSON }) {
		return nil, nil
	}
	ranks := map[uint64]rank{}
	return ranks, read(ctx, conn, tables.Statement(t.Select, " WHERE ").Among(columns, keys), t.Columns, func(row []sdk.Value) error {
		id, r := g.digest(row).id, g.rankOf(row)
		if other, twice := ranks[id]; !twice || r > other {
			ranks[id] = r
		}
		return nil
	})
}
