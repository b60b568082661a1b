package write

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A dated key is one with the time that its row is to be given.
type dated struct {
	key []sdk.Value
	at  retain.Micros
}

func keysOf(rows []dated) [][]sdk.Value {
	keys := make([][]sdk.Value, len(rows))
	for i, row := range rows {
		keys[i] = row.key
	}
	return keys
}

// timeOf returns when a change was made, if its record says. Otherwise that is when its row was read, or the present.
func (x *Executor) timeOf(c *batch.Change) (at retain.Micros, made bool) {
	run := x.Batch.Run(c)
	if instant, known := (sdk.Row{Version: c.Version}).Time(); known && run.File == nil {
		return retain.Micros(instant.UnixMicro()), true
	}
	if x.readAt == nil {
		x.readAt = map[*sdk.Rows]retain.Micros{}
	}
	if x.readAt[run] <= 0 {
		x.readAt[run] = retain.Micros(tables.ReadAt(run))
	}
	if x.readAt[run] <= 0 {
		x.readAt[run] = retain.Now()
	}
	return x.readAt[run], false
}

// setOf is [batch.SetOf], and also takes the mark off the rows that it writes.
func setOf(changes []*batch.Change) *tables.Set {
	set := batch.SetOf(changes)
	first := changes[0]
	// A change that has only its key does not bring a row back.
	if !first.To.Retained.Marks() || (first.Action == batch.Patch && !hasValues(first)) {
		return set
	}
	set.Columns = append(slices.Clip(set.Columns), first.To.Retained.DeletedAt.Column)
	for i, row := range set.Rows {
		set.Rows[i] = append(slices.Clip(row), sdk.Null())
	}
	return set
}

// mark carries out deletes by giving their rows a time. A row that has one keeps it.
func (x *Executor) mark(ctx context.Context, changes []*batch.Change) error {
	w := x.writerOf(changes[0].To)
	rows := make([]dated, len(changes))
	for i, c := range changes {
		rows[i].key = c.Found()
		rows[i].at, _ = x.timeOf(c)
		if c.Heir != nil {
			if err := w.handOver(ctx, rows[i].key, c.Heir); err != nil {
				return err
			}
		}
	}
	for chunk := range slices.Chunk(rows, tables.KeysPerStatement) {
		if err := w.markSome(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) markSome(ctx context.Context, rows []dated) error {
	if w.Plain() {
		_, err := w.stamp(ctx, rows, w.Retained.DeletedAt)
		return err
	}
	present, err := w.unmarked(ctx, rows)
	if len(present) < len(rows) && w.Target.Hides {
		w.doubtHidden()
	}
	if err != nil || len(present) == 0 {
		return err
	}
	n, err := w.stamp(ctx, present, w.Retained.DeletedAt)
	switch {
	case err != nil:
		return err
	case n > int64(len(present)) && w.Loose():
		return tables.ErrSeveralRows
	}
	left, err := w.unmarked(ctx, present)
	if err != nil || len(left) == 0 {
		return err
	}
	return w.skipped(tables.OnUpdate)
}

// unmarked returns those of some keys that have a row with no mark, which must be their only one.
func (w *writer) unmarked(ctx context.Context, rows []dated) (present []dated, err error) {
	current := *w.reader
	current.only = w.Retained.Current()
	found, err := current.locate(ctx, w.Key, keysOf(rows))
	for i, f := range found {
		if f.own > 1 {
			return nil, tables.ErrSeveralRows
		}
		if f.own == 1 {
			present = append(present, rows[i])
		}
	}
	return present, err
}

// stamp gives the current rows of some keys their times in some columns, with one statement. It returns how many it found.
func (w *writer) stamp(ctx context.Context, rows []dated, columns ...*retain.Stamp) (int64, error) {
	alike := !slices.ContainsFunc(rows, func(row dated) bool { return row.at != rows[0].at })
	return w.updateCurrent(ctx, keysOf(rows), func(s *tables.SQL) {
		for i, c := range columns {
			s.Add(tables.Separator(i, ", "))
			if alike {
				s.Assign(c.Column, c.Value(rows[0].at))
				continue
			}
			s.Add(c.SQL, " = CASE")
			for _, row := range rows {
				s.Add(" WHEN ").Equal(w.Key, row.key).Add(" THEN ").Value(c.Column, c.Value(row.at))
			}
			s.Add(" END")
		}
	})
}

// updateCurrent runs an UPDATE of the current rows of some keys, or of all if that is nil. assign appends its assignments.
func (w *writer) updateCurrent(ctx context.Context, keys [][]sdk.Value, assign func(*tables.SQL)) (int64, error) {
	s := w.beginUpdate(assign).Add(" WHERE ", w.Retained.Current())
	if keys != nil {
		s.Add(" AND ").Among(w.Key, keys)
	}
	return w.conn.Exec(ctx, s)
}

// beginUpdate returns an UPDATE up to its WHERE, which changes no column but those that assign appends.
func (w *writer) beginUpdate(assign func(*tables.SQL)) *tables.SQL {
	s := tables.Statement("UPDATE ", w.Target.From, " SET ")
	assign(s)
	if w.Target.Stamps {
		// The database would give the present time to a column that is not assigned.
		for _, c := range w.Columns {
			if c.Type == sdk.TypeTimestamp || c.Type == sdk.TypeTimestampTZ {
				s.Add(", ", c.SQL, " = ", c.SQL)
			}
		}
	}
	return s
}

// markAll carries out a truncation.
func (w *writer) markAll(ctx context.Context, at retain.Micros) error {
	deletedAt := w.Retained.DeletedAt
	_, err := w.updateCurrent(ctx, nil, func(s *tables.SQL) { s.Assign(deletedAt.Column, deletedAt.Value(at)) })
	if err != nil || !w.Target.Reacts() {
		return err
	}
	left, err := tables.Exists(ctx, w.conn, tables.Statement("SELECT 1 FROM ", w.Target.From, " WHERE ", w.Retained.Current()))
	if err != nil || !left {
		return err
	}
	return &tables.Violation{Message: "rows stay unmarked when all are marked: " + w.Target.Suspects(tables.OnUpdate)}
}
