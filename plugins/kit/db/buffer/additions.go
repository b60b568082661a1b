package buffer

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Period is the clocks of the first and the last of some entries. It is zero if there are none.
type Period struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// NoteAdditions brings [Record.Added] up to date with t, before the record describes t.
func (r *Record) NoteAdditions(ctx context.Context, s tables.Session, buffer tables.Ref, t *tables.Table) error {
	added := r.newColumns(t)
	if len(added) == 0 {
		return nil
	}
	var waiting Period
	query := tables.Statement("SELECT min(clock), max(clock) FROM ", buffer.SQL, " WHERE tbl = ").Value(nil, sdk.Text(r.Tag))
	err := s.Query(ctx, query, nil, func(row []sdk.Value) error {
		waiting = Period{First: number(row[0]), Last: number(row[1])}
		return nil
	})
	if err != nil || waiting == (Period{}) {
		return err
	}
	if r.Added == nil {
		r.Added = map[string]Period{}
	}
	for _, name := range added {
		r.Added[name] = waiting
	}
	return nil
}

// Outgrown reports whether t has columns that were added since the record was stored.
func (r *Record) Outgrown(t *tables.Table) bool {
	captured := tables.Table{Columns: t.Columns}
	captured.Omit(r.Omitted)
	return len(r.newColumns(&captured)) > 0
}

// newColumns leaves out generated columns, and those that stand where one of another name stood.
func (r *Record) newColumns(t *tables.Table) (names []string) {
	if len(r.Columns) == 0 {
		return nil
	}
	for i, c := range t.Columns {
		known := slices.ContainsFunc(r.Columns, func(old sdk.Column) bool { return old.Name == c.Name })
		renamed := i < len(r.Columns) && t.Column(r.Columns[i].Name) == nil
		if !known && !renamed && !c.Generated {
			names = append(names, c.Name)
		}
	}
	return names
}
