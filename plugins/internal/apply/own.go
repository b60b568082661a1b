package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The layouts of xflow's tables. One that changes takes a new version in its name.
var (
	positionsLayout = sdk.Table{Name: "xflow_positions_v1", Key: []string{"id"}, Columns: []sdk.Column{
		idColumn("id"), {Name: "pipeline", Type: sdk.TypeText}, {Name: "block", Type: sdk.TypeText}, {Name: "stream", Type: sdk.TypeText},
		{Name: "epoch", Type: sdk.TypeInt}, {Name: "seq", Type: sdk.TypeInt}, idColumn("outline"), {Name: "aside", Type: sdk.TypeBytes},
	}}
	appendedLayout = sdk.Table{Name: "xflow_appended_v1", Key: []string{"target", "file", "first_row"}, Columns: []sdk.Column{
		idColumn("target"), idColumn("file"), {Name: "first_row", Type: sdk.TypeInt}, {Name: "last_row", Type: sdk.TypeInt},
	}}
	namesLayout = sdk.Table{Name: "xflow_names_v1", Key: []string{"feed", "target"}, Columns: []sdk.Column{
		idColumn("feed"), idColumn("target"), {Name: "source", Type: sdk.TypeBytes},
	}}
)

func idColumn(name string) sdk.Column {
	return sdk.Column{Name: name, Type: sdk.TypeText, Precision: 32}
}

type ownTables struct{ positions, appended, names *tables.Table }

// id names something of this block's among those of others in the same database.
func (s *sink) id(names ...string) sdk.Value {
	return sdk.Text(tables.ID(append([]string{s.env.Node, s.env.Pipeline, s.env.Block}, names...)...))
}

// ensureOwn makes xflow's tables where they are missing.
func (r *resolver) ensureOwn(ctx context.Context) error {
	for _, own := range []struct {
		layout sdk.Table
		table  **tables.Table
	}{{positionsLayout, &r.own.positions}, {appendedLayout, &r.own.appended}, {namesLayout, &r.own.names}} {
		name := own.layout.Name
		for _, ref := range r.refs {
			if digits, ok := strings.CutPrefix(ref.Name, strings.TrimSuffix(name, "1")); ok {
				if version, _ := strconv.Atoi(digits); version > 1 {
					return fmt.Errorf("table %s was made by a later version of xflow", ref.Name)
				}
			}
		}
		i := slices.IndexFunc(r.refs, func(ref tables.Ref) bool { return ref.Name == name })
		if i >= 0 && *own.table != nil {
			continue
		}
		var err error
		if i < 0 {
			if i, err = r.create(ctx, own.layout); err != nil {
				return fmt.Errorf("create table %s, where xflow keeps its place: %w", name, err)
			}
		}
		t, err := r.describe(ctx, r.refs[i])
		if err != nil {
			return err
		}
		if !slices.EqualFunc(t.Columns, own.layout.Columns, func(a *tables.Column, b sdk.Column) bool { return a.Name == b.Name }) {
			return fmt.Errorf("table %s does not have the columns that xflow gave it", name)
		}
		*own.table = t
	}
	return nil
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
