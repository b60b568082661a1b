package deferred

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Layout is xflow's table of the tables that loads have made with a full schema. It is at the target,
// so that it goes back with them if they are restored.
var Layout = sdk.Table{Name: "xflow_schemas_v1", Key: []string{"block", "id"}, Columns: []sdk.Column{
	tables.IDColumn("block"), tables.IDColumn("id"), {Name: "state", Type: sdk.TypeBytes},
}}

// An entry is a table that the block has made, or was about to. It is stored as JSON.
type entry struct {
	// id is also in the table's mark.
	id string
	// Table is its name here.
	Table string `json:"table"`
	// Copied is set once it has had all the rows of a copy.
	Copied bool `json:"copied,omitempty"`
	// Begun is set once it has Items. Their names are stored before they are built, so that one
	// which a crash has left behind is known for the block's own.
	Begun bool   `json:"begun,omitempty"`
	Items []item `json:"items,omitempty"`
	// Description is schema, encoded.
	Description json.RawMessage `json:"description"`
	schema      *ddl.Table
}

// An item is done once it has been built, or listed as not carried.
type item struct {
	design.Item
	Done bool `json:"done,omitempty"`
}

const markPrefix = "made by xflow "

func (e *entry) mark() string { return markPrefix + e.id }

// due reports whether there is anything to build.
func (e *entry) due() bool {
	return e.Copied && (!e.Begun || slices.ContainsFunc(e.Items, func(it item) bool { return !it.Done }))
}

// postponed reports whether there are items, and none has been tried.
func (e *entry) postponed() bool { return !e.Begun && len(design.Items(e.schema)) > 0 }

func decodeEntry(id string, state []byte) (e *entry, err error) {
	e = &entry{id: id}
	if err := json.Unmarshal(state, e); err != nil {
		return nil, err
	}
	if e.schema, err = ddl.Decode(e.Description); err != nil {
		return nil, err
	}
	same := func(it item, described design.Item) bool { return it.Kind == described.Kind && it.At == described.At }
	if e.Begun && !slices.EqualFunc(e.Items, design.Items(e.schema), same) {
		return nil, errors.New("an entry's items are not its description's")
	}
	return e, nil
}

// A ledger has one block's entries. Only the block writes them, so they hold for as long as the database is the same.
type ledger struct {
	block *load.Block
	// table is nil until there is one, and entries are in the order of their tables' names.
	table   *tables.Table
	entries []*entry
	loaded  bool
}

func (l *ledger) load(ctx context.Context, conn tables.Conn) (err error) {
	if l.loaded {
		return nil
	}
	if l.table, err = tables.Existing(ctx, conn, Layout); l.table == nil {
		l.loaded = err == nil
		return err
	}
	l.entries = nil
	query := tables.Statement(l.table.Select, " WHERE ").Equal(l.table.Columns[:1], []sdk.Value{l.block.ID()})
	err = conn.Query(ctx, query, l.table.Columns, func(row []sdk.Value) error {
		e, err := decodeEntry(strings.Clone(row[1].String()), row[2].Bytes())
		if err == nil {
			l.add(e)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", Layout.Name, err)
	}
	l.loaded = true
	return nil
}

// add also serves an entry whose table has another name now.
func (l *ledger) add(e *entry) {
	l.entries = slices.DeleteFunc(l.entries, func(other *entry) bool { return other == e })
	at, _ := slices.BinarySearchFunc(l.entries, e, func(a, b *entry) int { return strings.Compare(a.Table, b.Table) })
	l.entries = slices.Insert(l.entries, at, e)
}

// find returns the entry of a table, or nil.
func (l *ledger) find(table string) *entry {
	return l.first(func(e *entry) bool { return e.Table == table })
}

func (l *ledger) first(match func(*entry) bool) *entry {
	if i := slices.IndexFunc(l.entries, match); i >= 0 {
		return l.entries[i]
	}
	return nil
}

func (l *ledger) save(ctx context.Context, conn tables.Conn, e *entry) (err error) {
	if l.table == nil {
		if l.table, err = tables.Ensure(ctx, conn, Layout); err != nil {
			return err
		}
	}
	if e.Description, err = ddl.Encode(e.schema); err != nil {
		return fmt.Errorf("store the description of table %q: %w", e.Table, err)
	}
	state, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return load.PutOwn(ctx, conn, l.table, []sdk.Value{l.block.ID(), sdk.Text(e.id), sdk.Raw(sdk.TypeBytes, state)})
}
