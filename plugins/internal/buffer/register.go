package buffer

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// RegisterLayout is the table of [Record]s.
var RegisterLayout = sdk.Table{Name: tables.Captures, Key: []string{"id"}, Columns: []sdk.Column{
	tables.IDColumn("id"), {Name: "record", Type: sdk.TypeText},
}}

// A Record says that one extract block captures one table. It is kept in the
// database, so that a load there can find it and a backup agrees with its buffer.
type Record struct {
	Node     string `json:"node"`
	Pipeline string `json:"pipeline"`
	Buffer   string `json:"buffer"`
	Tag      string `json:"tag"`
	Table    string `json:"table"`
	// Author names this database in versions. It is empty unless changes have them.
	Author string `json:"author,omitempty"`

	// Columns and Key are as they were when Triggers were made.
	Columns  []sdk.Column `json:"columns"`
	Key      []string     `json:"key"`
	Triggers []string     `json:"triggers"`
	// Copy names the table's latest whole copy, which covers the entries up to Copied.
	Copy   int64 `json:"copy"`
	Copied int64 `json:"copied"`
	// Entries up to Outdated may be of another layout, and those up to Void of another key.
	Outdated int64 `json:"outdated"`
	Void     int64 `json:"void"`
	// Marks are as they were at the last survey. A record that has none adopts the present ones.
	Marks *Marks `json:"marks,omitempty"`
}

func (r *Record) id() []sdk.Value { return []sdk.Value{sdk.Text(tables.ID(r.Buffer, r.Tag))} }

// A Register is the table of records. One with no Table is empty.
type Register struct{ Table *tables.Table }

// Records returns those of every block.
func (g Register) Records(ctx context.Context, s tables.Session) (records []*Record, err error) {
	if g.Table == nil {
		return nil, nil
	}
	err = s.Query(ctx, tables.Statement(g.Table.Select, " ORDER BY id"), g.Table.Columns, func(row []sdk.Value) error {
		records = append(records, new(Record))
		return json.Unmarshal(row[1].Bytes(), records[len(records)-1])
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", g.Table.Name, err)
	}
	return records, nil
}

// Put stores a record.
func (g Register) Put(ctx context.Context, s tables.Session, r *Record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	row := append(r.id(), sdk.Raw(sdk.TypeText, text))
	return s.Put(ctx, &tables.Set{Table: g.Table, Columns: g.Table.Columns, Key: g.Table.Primary, Rows: [][]sdk.Value{row}})
}

// Remove deletes a record.
func (g Register) Remove(ctx context.Context, s tables.Session, r *Record) error {
	_, err := s.Exec(ctx, tables.Statement("DELETE FROM ", g.Table.SQL, " WHERE ").Equal(g.Table.Primary, r.id()))
	return err
}
