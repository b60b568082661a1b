package schema

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Define returns the DDL that the load would run, in an empty database, for the tables of some runs.
func (s *Schema) Define(ctx context.Context, conn tables.Conn, runs []*sdk.Rows) (out sdk.Definition, err error) {
	dialect, err := dialectOf(conn)
	if err != nil {
		return out, err
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return out, fmt.Errorf("list the tables: %w", err)
	}
	list, err := s.mapping.designAll(conn, runs, refs, dialect.Style().Engine)
	if err != nil {
		return out, err
	}
	if out.Statements, err = design.Script(ctx, dialect, list); err != nil {
		return out, err
	}
	if !s.mapping.Create {
		out.Notes = append(out.Notes, "The load has no create = true, so xflow runs none of this.")
	}
	if !s.mapping.Full {
		out.Notes = append(out.Notes, `Defaults, identity, checks, indexes and foreign keys are carried only with schema = "full".`)
	}
	for _, t := range list {
		if i, _ := tables.Find(t.Layout.Name, refs); i >= 0 {
			out.Notes = append(out.Notes, fmt.Sprintf("Table %q is there already, and xflow does not make it again.", refs[i].Name))
		}
		for _, o := range t.Schema.Omitted {
			omission := sdk.Omission{Table: t.Layout.Name, Text: o.String()}
			if o.OfDatabase() {
				omission.Table = ""
			}
			out.Omitted = append(out.Omitted, omission)
		}
	}
	return out, nil
}

// designAll returns each table that some runs go to, as the first of them would have it made.
func (m *mapping) designAll(conn tables.Inspector, runs []*sdk.Rows, refs []tables.Ref, engine ddl.Engine) (list []*design.Table, err error) {
	// sources has the name of the first records for each of list.
	var sources []string
	for _, run := range runs {
		source := run.Table
		d := m.destination(source, refs)
		i := slices.IndexFunc(list, func(t *design.Table) bool { return t.Layout.Name == d.table })
		switch {
		case tables.Own(d.table):
			return nil, fmt.Errorf("table %q: %w", d.table, ErrOwn)
		case i < 0:
		case sources[i] == source.Name:
			// A transform may have given several tables one name.
			if other, _ := ddl.Of(source); other != nil && other.Origin != list[i].Schema.Origin {
				design.Loosen(list[i].Schema, design.Merged)
			}
			continue
		case d.chosen || m.Aliases[sources[i]].Table != "":
			design.Loosen(list[i].Schema, design.Merged)
			continue
		default:
			return nil, fmt.Errorf("the source's tables %q and %q would both be called %q; give one a table with an alias block", sources[i], source.Name, d.table)
		}
		t, err := m.design(source, d, engine)
		if err == nil {
			err = conn.CheckNames(t.Layout)
		}
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", d.table, err)
		}
		t.Sample = run
		list = append(list, t)
		sources = append(sources, source.Name)
	}
	return list, nil
}
