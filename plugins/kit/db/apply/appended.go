package apply

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const filesPerQuery = 500

// A history says which records of a file a table with no key has had. It holds
// spans, not a highest number, because a replay may give a file's end before its start.
type history struct {
	target, file sdk.Value
	spans        []span
}

type span struct {
	first, last int64
	changed     bool
}

func (h *history) has(number int64) bool {
	for _, s := range h.spans {
		if s.first <= number && number <= s.last {
			return true
		}
	}
	return false
}

func (h *history) add(first, last int64) {
	for i := range h.spans {
		if s := &h.spans[i]; s.first <= first && first <= s.last+1 {
			s.changed, s.last = s.changed || last > s.last, max(s.last, last)
			return
		}
	}
	h.spans = append(h.spans, span{first, last, true})
}

// recall returns the history of each run that needs one. Runs of one file share it.
func (t *transaction) recall(ctx context.Context) ([]*history, error) {
	histories := make([]*history, len(t.bindings))
	files, lowest := map[*tables.Table]map[string]*history{}, int64(math.MaxInt64)
	for i, run := range t.batch.Rows {
		b := t.bindings[i]
		if b == nil || b.table == nil || b.key != nil || run.File == nil || run.Retried {
			continue
		}
		if files[b.table] == nil {
			files[b.table] = map[string]*history{}
		}
		id := tables.ID(t.batch.Origin, run.File.ID)
		if files[b.table][id] == nil {
			files[b.table][id] = &history{target: t.id(b.table.Name), file: sdk.Text(id)}
		}
		histories[i] = files[b.table][id]
		for _, row := range run.All() {
			lowest = min(lowest, row.Number)
			break
		}
	}
	for table, byID := range files {
		if err := t.readSpans(ctx, table, byID, lowest); err != nil {
			return nil, fmt.Errorf("read what table %q has had: %w", table.Name, err)
		}
	}
	return histories, nil
}

// readSpans forgets the past of a table that is empty: whoever empties a table
// and sends a file again wants its rows.
func (t *transaction) readSpans(ctx context.Context, table *tables.Table, files map[string]*history, lowest int64) error {
	own, target := t.own.appended, t.id(table.Name)
	filled, err := tables.Exists(ctx, t.conn, tables.Statement("SELECT 1 FROM ", table.SQL))
	if err != nil {
		return err
	}
	if !filled {
		_, err := t.conn.Exec(ctx, tables.Statement("DELETE FROM ", own.SQL, " WHERE target = ").Value(nil, target))
		return err
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(files)), filesPerQuery) {
		query := tables.Statement(own.Select, " WHERE target = ").Value(nil, target).Add(" AND last_row >= ").Value(own.Columns[3], sdk.Int(lowest-1))
		query.Add(" AND ", own.Columns[1].SQL, " IN (")
		for i, id := range ids {
			query.Add(tables.Separator(i, ", ")).Value(nil, sdk.Text(id))
		}
		err := t.conn.Query(ctx, query.Add(")"), own.Columns, func(row []sdk.Value) error {
			first, _ := row[2].Int()
			last, _ := row[3].Int()
			h := files[row[1].String()]
			h.spans = append(h.spans, span{first: first, last: last})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) remember(ctx context.Context, histories []*history) error {
	var rows [][]sdk.Value
	for _, h := range histories {
		if h == nil {
			continue
		}
		for _, s := range h.spans {
			if s.changed {
				rows = append(rows, []sdk.Value{h.target, h.file, sdk.Int(s.first), sdk.Int(s.last)})
			}
		}
		h.spans = nil
	}
	return putOwn(ctx, t.conn, t.own.appended, rows...)
}
