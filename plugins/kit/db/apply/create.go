package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// createFor makes the table for some records, and returns its position in refs.
func (r *resolver) createFor(ctx context.Context, run *sdk.Rows, d destination) (int, error) {
	layout, err := r.layout(run.Table, d)
	if err != nil {
		return 0, err
	}
	i, err := r.create(ctx, layout, run)
	if err != nil {
		if flaw := r.conn.(loadConn).CheckNames(layout); flaw != nil {
			return 0, oddHeader{flaw}
		}
		if objectionOf(err) != nil {
			return 0, oddHeader{err}
		}
		return 0, err
	}
	if r.gathers() && len(layout.Key) > 0 && len(r.Key) == 0 {
		r.env.Log.Warn("several nodes feed a table that is made with one source's key, so their rows may overwrite each other; "+gatherAdvice,
			"table", r.refs[i].Name, "key", layout.Key)
	}
	return i, nil
}

// doubtRemade comes before a table is made for the later records of a database's table whose
// earlier ones went to a table that is no longer there.
func (r *resolver) doubtRemade(ctx context.Context, run *sdk.Rows, d destination) error {
	if !r.Create || (run.First && !run.Retried) || !run.Table.Captured() {
		return nil
	}
	if i, err := tables.Find(d.table, r.refs); i >= 0 || err != nil {
		return nil //nolint:nilerr // A name that is unclear is reported when its table is looked for.
	}
	loaded, err := r.loads(ctx, r.conn, r.own.names, d.table)
	if err != nil {
		return err
	}
	if _, err := r.claimant(ctx, d.table); err != nil {
		return err
	}
	if !loaded && !slices.Contains(slices.Collect(maps.Values(r.claims)), run.Table.Name) {
		return nil
	}
	return r.env.Doubt(ctx, sdk.Doubt{Table: run.Table.Name, Reason: fmt.Sprintf(
		"table %q was missing and has been made again, without the rows that were loaded before; run xflow verify --repair", d.table)})
}

// layout returns source under its local names, with the key that it is loaded by.
func (r *resolver) layout(source sdk.Table, d destination) (sdk.Table, error) {
	t := sdk.Table{Name: d.table, Columns: slices.Clone(source.Columns)}
	for i := range t.Columns {
		t.Columns[i] = r.withOptions(t.Columns[i])
		t.Columns[i].Name = d.column(t.Columns[i].Name)
	}
	key, err := r.sourceKey(source, d)
	for _, i := range key {
		t.Key = append(t.Key, t.Columns[i].Name)
	}
	return t, err
}

// create returns the new table's position in refs. The columns of first are in t's order.
func (r *resolver) create(ctx context.Context, t sdk.Table, first *sdk.Rows) (i int, err error) {
	// If another process makes it first, that will do.
	var failure error
	if sizer, ok := r.conn.(tables.Sizer); ok {
		failure = sizer.CreateFor(ctx, t, first)
	} else {
		failure = r.conn.Create(ctx, t)
	}
	if r.refs, err = r.conn.Tables(ctx); err != nil {
		return 0, cmp.Or(failure, err)
	}
	i = slices.IndexFunc(r.refs, func(ref tables.Ref) bool { return ref.Is(t.Name) })
	if i < 0 && failure == nil {
		// MySQL may be set to keep the names of tables in lower case.
		i = slices.IndexFunc(r.refs, func(ref tables.Ref) bool { return strings.EqualFold(ref.Name, t.Name) })
	}
	if i < 0 {
		return 0, cmp.Or(failure, errors.New("it was made, but is not listed under that name"))
	}
	return i, nil
}
