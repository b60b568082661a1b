package apply

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The layouts of xflow's tables. One that changes takes a new version in its name.
var (
	positionsLayout = sdk.Table{Name: tables.Positions, Key: []string{"id"}, Columns: []sdk.Column{
		tables.IDColumn("id"), {Name: "pipeline", Type: sdk.TypeText}, {Name: "block", Type: sdk.TypeText}, {Name: "stream", Type: sdk.TypeText},
		{Name: "epoch", Type: sdk.TypeInt}, {Name: "seq", Type: sdk.TypeInt}, tables.IDColumn("outline"), {Name: "aside", Type: sdk.TypeBytes},
	}}
	appendedLayout = sdk.Table{Name: "xflow_appended_v1", Key: []string{"target", "file", "first_row"}, Columns: []sdk.Column{
		tables.IDColumn("target"), tables.IDColumn("file"), {Name: "first_row", Type: sdk.TypeInt}, {Name: "last_row", Type: sdk.TypeInt},
	}}
	namesLayout = sdk.Table{Name: "xflow_names_v1", Key: []string{"feed", "target"}, Columns: []sdk.Column{
		tables.IDColumn("feed"), tables.IDColumn("target"), {Name: "source", Type: sdk.TypeBytes},
	}}
)

type ownTables struct {
	positions, appended, names *tables.Table
	// These are made only under conflict = "newest".
	conflicts *tables.Table
	versions  *conflict.Store
	tracker   conflict.Tracker
	// owners is made only where several nodes feed the load without them.
	owners *tables.Table
	// ownersDenied is set if the account cannot make or use that table.
	ownersDenied bool
}

// id names something of this block's among those of others in the same database.
func (s *sink) id(names ...string) sdk.Value {
	return sdk.Text(tables.ID(append([]string{s.env.Node, s.env.Pipeline, s.env.Block}, names...)...))
}

// ensureOwn makes xflow's tables where they are missing.
func (r *resolver) ensureOwn(ctx context.Context) (err error) {
	type own struct {
		layout sdk.Table
		table  **tables.Table
	}
	all := []own{{positionsLayout, &r.own.positions}, {appendedLayout, &r.own.appended}, {namesLayout, &r.own.names}}
	if r.newest() {
		all = append(all, own{conflictsLayout, &r.own.conflicts})
	}
	for _, own := range all {
		if err := tables.RefuseLater(r.refs, own.layout.Name); err != nil {
			return err
		}
		if _, found := tables.Named(r.refs, own.layout.Name); !found || *own.table == nil {
			if *own.table, err = tables.Ensure(ctx, r.conn, own.layout); err != nil {
				return err
			}
		}
	}
	if r.gathers() {
		return r.ensureOwners(ctx)
	}
	if _, found := tables.Named(r.refs, tables.Versions); r.newest() && (!found || r.own.versions == nil) {
		if r.own.tracker, err = r.openTracker(ctx, r.conn, true); err != nil {
			return err
		}
		r.own.versions, err = conflict.Open(ctx, r.conn)
	}
	return err
}

// putOwn writes whole rows to one of xflow's tables.
func putOwn(ctx context.Context, conn tables.Conn, t *tables.Table, rows ...[]sdk.Value) error {
	if len(rows) == 0 {
		return nil
	}
	if err := put(ctx, conn, &tables.Set{Table: t, Columns: t.Columns, Key: t.Primary, Rows: rows}); err != nil {
		// No row of the user's is at fault, so this must not pass for an objection.
		return errors.New("write to " + t.Name + ": " + err.Error())
	}
	return nil
}
