package buffer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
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
	// Vital lists the [Trigger.Vital] ones, by the SQL names of the tables that they are on.
	Vital map[string][]string `json:"vital,omitempty"`
	// Dropped names the columns that the table once had, and that a target may have kept.
	Dropped []string `json:"dropped,omitempty"`
	// Omitted names the columns that are excluded.
	Omitted []string `json:"omitted,omitempty"`
	// Added has, by a column's name, the period of the entries that waited when it was added.
	// It is kept only where changes have versions.
	Added map[string]Period `json:"added,omitempty"`
	// Former has each tag that the table had before a rename, and the last entry made under it.
	Former map[string]int64 `json:"former,omitempty"`
	// SentAs is the name that the table travels under, if that is not Table. FormerNames
	// are those under which its rows travelled before it was renamed.
	SentAs      string   `json:"sent_as,omitempty"`
	FormerNames []string `json:"former_names,omitempty"`
	// Witnesses are kept only where the database is a [Truncator].
	Witnesses []Witness `json:"witnesses,omitempty"`
	// Recopied is set if Copy is not the table's first.
	Recopied bool `json:"recopied,omitempty"`
	// BufferLost is set from when the buffer is found missing until a copy has been ordered.
	BufferLost bool `json:"buffer_lost,omitempty"`

	// Two kinds of record have no Table. Left names a table that is no longer captured,
	// in case it returns. Handover is set in the one whose tag is [HandoverTag].
	Left     string    `json:"left,omitempty"`
	Handover *Handover `json:"handover,omitempty"`
}

// HandoverTag is the tag of the record that holds a block's [Handover].
const HandoverTag = "handover"

// A Handover is what the database remembers of the entries that it has given up. The node's
// state has the same count of batches, unless one of the two has been restored from a backup.
type Handover struct {
	Batches int64 `json:"batches"`
	// Removals has, by tag, the last batch that removed a row or changed its key.
	Removals map[string]int64 `json:"removals,omitempty"`
}

// Layout returns what the record keeps of the table's columns.
func (r *Record) Layout() marks.Layout {
	return marks.Layout{Columns: r.Columns, Key: r.Key, Dropped: r.Dropped}
}

// OrderCopy asks for a whole copy of the table, which covers the entries up to last.
func (r *Record) OrderCopy(last int64) {
	r.Recopied = r.Copy != 0
	r.Copy, r.Copied = time.Now().UnixMicro(), last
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

// Get returns one record, or nil.
func (g Register) Get(ctx context.Context, s tables.Session, buffer, tag string) (r *Record, err error) {
	query := tables.Statement(g.Table.Select, " WHERE ").Equal(g.Table.Primary, (&Record{Buffer: buffer, Tag: tag}).id())
	err = s.Query(ctx, query, g.Table.Columns, func(row []sdk.Value) error {
		r = new(Record)
		return json.Unmarshal(row[1].Bytes(), r)
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", g.Table.Name, err)
	}
	return r, nil
}

// Update changes a record that is stored already, in one statement.
func (g Register) Update(ctx context.Context, s tables.Session, r *Record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	update := tables.Statement("UPDATE ", g.Table.SQL, " SET ").Assign(g.Table.Columns[1], sdk.Raw(sdk.TypeText, text))
	_, err = s.Exec(ctx, update.Add(" WHERE ").Equal(g.Table.Primary, r.id()))
	return err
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
