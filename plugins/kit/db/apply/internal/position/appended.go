package position

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// AppendedLayout is the table of the records that went to tables with no key.
var AppendedLayout = sdk.Table{Name: "xflow_appended_v1", Key: []string{"target", "file", "first_row"}, Columns: []sdk.Column{
	tables.IDColumn("target"), tables.IDColumn("file"), {Name: "first_row", Type: sdk.TypeInt}, {Name: "last_row", Type: sdk.TypeInt},
}}

const filesPerQuery = 500

// Appended remembers which records of each file a table with no key has had, so that a file
// which is sent again doubles none.
type Appended struct {
	block *load.Block
	table *tables.Table
}

// NewAppended returns the memory of a block.
func NewAppended(block *load.Block) *Appended { return &Appended{block: block} }

// Ensure makes the table if it is missing. It is called outside a transaction, before the other methods.
func (a *Appended) Ensure(ctx context.Context, conn tables.Conn, refs []tables.Ref) (err error) {
	a.table, err = load.EnsureOwn(ctx, conn, refs, AppendedLayout, a.table)
	return err
}

// Histories are those of one batch.
type Histories struct {
	// OfRun has one for each run, or nil if it needs none. Runs of one file share it.
	OfRun []*batch.History
	// files has them by table, and then by the file's ID.
	files map[*tables.Table]map[string]*batch.History
}

// Read returns the histories of a batch.
func (a *Appended) Read(ctx context.Context, conn tables.Conn, b *batch.Batch) (Histories, error) {
	h := Histories{OfRun: make([]*batch.History, len(b.Bindings)), files: map[*tables.Table]map[string]*batch.History{}}
	lowest := int64(math.MaxInt64)
	for i, run := range b.Source.Rows {
		to := b.Bindings[i]
		if to == nil || to.Table == nil || to.Key != nil || run.File == nil || run.Retried {
			continue
		}
		if h.files[to.Table] == nil {
			h.files[to.Table] = map[string]*batch.History{}
		}
		id := tables.ID(b.Source.Origin, run.File.ID)
		if h.files[to.Table][id] == nil {
			h.files[to.Table][id] = new(batch.History)
		}
		h.OfRun[i] = h.files[to.Table][id]
		for _, row := range run.All() {
			lowest = min(lowest, row.Number)
			break
		}
	}
	for table, byID := range h.files {
		if err := a.readSpans(ctx, conn, table, byID, lowest); err != nil {
			return Histories{}, fmt.Errorf("read what table %q has had: %w", table.Name, err)
		}
	}
	return h, nil
}

// readSpans forgets the past of a table that is empty: whoever empties a table
// and sends a file again wants its rows.
func (a *Appended) readSpans(ctx context.Context, conn tables.Conn, table *tables.Table, files map[string]*batch.History, lowest int64) error {
	own, target := a.table, a.block.ID(table.Name)
	filled, err := tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", table.SQL))
	if err != nil {
		return err
	}
	if !filled {
		_, err := conn.Exec(ctx, tables.Statement("DELETE FROM ", own.SQL, " WHERE target = ").Value(nil, target))
		return err
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(files)), filesPerQuery) {
		query := tables.Statement(own.Select, " WHERE target = ").Value(nil, target).Add(" AND last_row >= ").Value(own.Columns[3], sdk.Int(lowest-1))
		query.Add(" AND ", own.Columns[1].SQL, " IN (")
		for i, id := range ids {
			query.Add(tables.Separator(i, ", ")).Value(nil, sdk.Text(id))
		}
		err := conn.Query(ctx, query.Add(")"), own.Columns, func(row []sdk.Value) error {
			first, _ := row[2].Int()
			last, _ := row[3].Int()
			h := files[row[1].String()]
			h.Spans = append(h.Spans, batch.Span{First: first, Last: last})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Save stores what the batch has added to its histories.
func (a *Appended) Save(ctx context.Context, conn tables.Conn, h Histories) error {
	var rows [][]sdk.Value
	for table, byID := range h.files {
		target := a.block.ID(table.Name)
		for id, history := range byID {
			for _, s := range history.Spans {
				if s.Changed {
					rows = append(rows, []sdk.Value{target, sdk.Text(id), sdk.Int(s.First), sdk.Int(s.Last)})
				}
			}
		}
	}
	return load.PutOwn(ctx, conn, a.table, rows...)
}
