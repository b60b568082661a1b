package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// GatherAdvice says how to keep apart the rows of several nodes that feed one table.
const GatherAdvice = `give each node's rows a key of their own, as with transform "map" { set = { node = meta.origin } } and that column in the load's key`

// createFor makes the table for some records, and returns its position in refs.
func (r *resolver) createFor(ctx context.Context, run *sdk.Rows, d destination) (int, error) {
	layout, err := r.mapping.layout(run.Table, d)
	if err != nil {
		return 0, err
	}
	i, err := r.create(ctx, layout, run, d)
	if err != nil {
		if flaw := r.conn.CheckNames(layout); flaw != nil {
			return 0, oddHeader{flaw}
		}
		if load.ViolationOf(err) != nil {
			return 0, oddHeader{err}
		}
		return 0, err
	}
	if r.mapping.Gathers && len(layout.Key) > 0 && len(r.mapping.Key) == 0 {
		r.block.Env.Log.Warn("several nodes feed a table that is made with one source's key, so their rows may overwrite each other; "+GatherAdvice,
			"table", r.refs[i].Name, "key", layout.Key)
	}
	return i, r.indexVersions(ctx, r.refs[i])
}

// indexVersions gives a new table the index that its history needs, if it keeps one.
func (r *resolver) indexVersions(ctx context.Context, ref tables.Ref) error {
	if !r.mapping.Retain.History() {
		return nil
	}
	table, err := r.conn.Describe(ctx, ref)
	if err != nil {
		return err
	}
	return tables.Run(ctx, r.conn, r.mapping.Retain.Index(table))
}

// doubtRemade comes before a table is made for the later records of a database's table whose
// earlier ones went to a table that is no longer there.
func (r *resolver) doubtRemade(ctx context.Context, run *sdk.Rows, d destination) error {
	if !r.mapping.Create || (run.First && !run.Retried) || !run.Table.Captured() {
		return nil
	}
	if i, err := tables.Find(d.table, r.refs); i >= 0 || err != nil {
		return nil //nolint:nilerr // A name that is unclear is reported when its table is looked for.
	}
	loaded, err := r.register.loads(ctx, r.conn, d.table)
	if err != nil {
		return err
	}
	if _, err := r.sourceOf(ctx, d.table); err != nil {
		return err
	}
	if !loaded && !slices.Contains(slices.Collect(maps.Values(r.sources)), run.Table.Name) {
		return nil
	}
	return r.block.Env.Doubt(ctx, sdk.Doubt{Table: run.Table.Name, Reason: fmt.Sprintf(
		"table %q was missing and has been made again, without the rows that were loaded before; run xflow verify --repair", d.table)})
}

// create returns the new table's position in refs. The columns of first are in t's order.
func (r *resolver) create(ctx context.Context, t sdk.Table, first *sdk.Rows, d destination) (i int, err error) {
	// If another process makes it first, that will do.
	var failure error
	if r.mapping.Full {
		failure = r.makeFull(ctx, first, d)
	} else if sizer, ok := r.conn.(tables.Sizer); ok {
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

// blameHeader returns an oddHeader in the place of err, if no table could have the records' columns.
func (r *resolver) blameHeader(source sdk.Table, d destination, err error) error {
	layout := sdk.Table{Name: "t", Columns: slices.Clone(source.Columns)}
	for i, c := range layout.Columns {
		layout.Columns[i].Name = d.column(c.Name)
	}
	if flaw := r.conn.CheckNames(layout); flaw != nil {
		return oddHeader{flaw}
	}
	return err
}
