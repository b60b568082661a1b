package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// undescribed lists what a table lacks whose records came with no description.
var undescribed = ddl.Omission{
	Object: ddl.ObjectProperty, Name: "schema",
	Reason: "no description came with its records, as none does from a file, a query or a sender of the first release",
}

func dialectOf(conn tables.Conn) (design.Dialect, error) {
	designer, ok := conn.(design.Designer)
	if !ok {
		return nil, sdk.Invalid(errors.New("this kind of database has no DDL to give, as its session does not implement design.Designer"))
	}
	return designer.DDL(), nil
}

// design returns the table to make for some records. It is a plain one, with no engine in its
// description, unless the load carries the full schema and the records have one.
func (m *mapping) design(source sdk.Table, d destination, engine ddl.Engine) (*design.Table, error) {
	layout, err := m.layout(source, d)
	if err != nil {
		return nil, err
	}
	if !m.Full {
		return design.Plain(layout), nil
	}
	description, err := ddl.Of(source)
	if err != nil {
		return nil, err
	}
	if description == nil {
		t := design.Plain(layout)
		t.Schema.Omitted = []ddl.Omission{undescribed}
		return t, nil
	}
	description.RenameColumns(d.column)
	if err := description.Validate(); err != nil {
		return nil, oddHeader{err}
	}
	return design.Full(layout, description, design.Options{Engine: engine, Lower: m.Lower, Mixed: m.mixed(source)}), nil
}

// mixed says why a table may have rows that its source has not, or returns "".
func (m *mapping) mixed(source sdk.Table) string {
	switch {
	case m.KeepsRows, source.OfChanges():
		return "the table keeps rows that the source has lost"
	case m.Gathers:
		return "several nodes feed the table"
	}
	return ""
}

// makeFull makes a table with all that does not wait for its rows.
func (r *resolver) makeFull(ctx context.Context, run *sdk.Rows, d destination) error {
	dialect, err := dialectOf(r.conn)
	if err != nil {
		return err
	}
	t, err := r.mapping.design(run.Table, d, dialect.Style().Engine)
	if err != nil {
		return err
	}
	t.Sample = run
	described := t.Schema.Engine != ""
	if described {
		if t.Mark, err = r.builder.Mark(ctx, r.conn, d.table); err != nil {
			return err
		}
		t.MatchParents(dialect.Style().Engine, r.builder.Made)
	}
	rendered, err := dialect.Render(ctx, t, design.NewNames(dialect.Style()))
	if err != nil {
		return err
	}
	r.builder.List(d.table, t.Schema.Omitted)
	if described {
		if err := r.builder.Intend(ctx, r.conn, t, run.Retried || (run.File == nil && !tables.CopyOwed(run))); err != nil {
			return err
		}
	}
	// Where a table takes several statements, the database can undo them.
	if err := r.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := tables.Run(ctx, r.conn, rendered.Statements()...); err != nil {
		if dialect.Refused(err) {
			err = fmt.Errorf("%w; xflow schema prints the statements, for you to mend and run", err)
		}
		return errors.Join(err, tables.Run(ctx, r.conn, "ROLLBACK"))
	}
	return r.conn.Commit(ctx)
}

// Render returns what the load would make of some records' columns in a table of that name, and
// what is left of their description. Its columns start with the records', in their order. It changes nothing.
func (s *Schema) Render(ctx context.Context, conn tables.Conn, source sdk.Table, local string) (*design.Rendered, *ddl.Table, error) {
	dialect, err := dialectOf(conn)
	if err != nil {
		return nil, nil, err
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the tables: %w", err)
	}
	d := s.mapping.destination(source, refs)
	d.table = local
	t, err := s.mapping.design(source, d, dialect.Style().Engine)
	if err != nil {
		return nil, nil, err
	}
	rendered, err := dialect.Render(ctx, t, design.NewNames(dialect.Style()))
	return rendered, t.Schema, err
}
