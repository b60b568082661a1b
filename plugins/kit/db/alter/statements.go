package alter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var errCannotAlter = errors.New("this kind of database cannot be altered, as its session does not implement alter.Conn")

// statements returns those of a change. One that redefines a column has none until the renames before it have been made.
func (e *executor) statements(ctx context.Context, c change) ([]string, error) {
	conn, ok := e.catalog.conn.(Conn)
	if !ok {
		return nil, sdk.Invalid(errCannotAlter)
	}
	p, quote := e.plan, conn.DDL().Style().Quote
	alterTable := "ALTER TABLE " + p.table.SQL
	switch c.action {
	case collide, reach:
		return nil, nil
	case renameTable:
		return conn.RenameTable(ctx, p.table.Ref, c.to)
	case renameColumn:
		return []string{alterTable + " RENAME COLUMN " + quote(c.name) + " TO " + quote(c.to)}, nil
	case addColumn:
		column, err := e.newColumn(ctx, conn.DDL().Style().Engine, c)
		return slices.Concat(column.Before, []string{alterTable + " ADD COLUMN " + column.String()}), err
	}
	t, err := e.catalog.table(ctx, p.table.Name)
	if t == nil || t.Column(c.name) == nil {
		return nil, err
	}
	column := t.Column(c.name)
	r, err := e.redefinition(ctx, conn.DDL().Style().Engine, t, column, c)
	if err != nil || (r.Type == "" && r.Labels == nil && !r.Nullable && !r.NoDefault) {
		return nil, err
	}
	return conn.Redefine(ctx, t, column, r)
}

func (e *executor) redefinition(ctx context.Context, engine ddl.Engine, t *tables.Table, column *tables.Column, c change) (r Redefinition, err error) {
	inKey := slices.Contains(t.Primary, column)
	switch c.action {
	case relax:
		r.Nullable = column.NotNull && !inKey
	case retire:
		// Every new row would have the default, which a unique index or a foreign key may refuse.
		constrained := slices.ContainsFunc(t.Unique, func(index []*tables.Column) bool { return slices.Contains(index, column) }) ||
			slices.ContainsFunc(t.Parents, func(k tables.Parent) bool { return slices.Contains(k.Columns, column.Name) })
		r.NoDefault = column.Default && constrained && !inKey && column.Sequence == nil
		r.Nullable = column.NotNull && !inKey && (!column.Default || r.NoDefault)
	case widen:
		return e.widening(ctx, engine, column, c.source)
	}
	return r, nil
}

func (e *executor) widening(ctx context.Context, engine ddl.Engine, column *tables.Column, source int) (r Redefinition, err error) {
	p := e.plan
	description, err := ddl.Of(p.layout)
	if err != nil {
		return r, err
	}
	if description != nil {
		r.Labels = labelsOf(description.Columns[source].Type)
	}
	_, has := nativeOf(column.Column)
	// SQLite's limits are not kept, at either end.
	if from, declared := nativeOf(p.layout.Columns[source]); from != ddl.SQLite && engine != ddl.SQLite && roomOf(engine, has).covers(roomOf(from, declared)) {
		return r, nil
	}
	rendered, _, err := e.catalog.schema.Render(ctx, e.catalog.conn, p.layout, p.table.Name)
	if err != nil {
		return r, err
	}
	wanted := rendered.Columns[source].Type
	// An identity keeps its sequence.
	wanted = cmp.Or(map[string]string{"smallserial": "smallint", "serial": "integer", "bigserial": "bigint"}[wanted], wanted)
	r.Type = widerType(engine, has, wanted)
	// A boolean that someone chose for a source's integer stays one, until that is given another type.
	counts := description != nil && description.Columns[source].Type.Kind == ddl.Int && p.retyped(p.layout.Columns[source].Name)
	if counts && strings.EqualFold(has, "boolean") {
		r.Type = roomOf(engine, wanted).declared
	}
	return r, nil
}

// labelsOf returns those of an enum, or of an array's elements.
func labelsOf(t ddl.Type) []string {
	switch {
	case t.Kind == ddl.Enum:
		return t.Members
	case t.Element != nil:
		return labelsOf(*t.Element)
	}
	return nil
}

func nativeOf(c sdk.Column) (engine ddl.Engine, declared string) {
	code, declared, _ := strings.Cut(c.Native, ":")
	return ddl.Engine(code), declared
}

// newColumn returns the definition of a column that is added. The rows that are here must take
// it, so it is NOT NULL only with a default; and it stores the values that it is sent.
func (e *executor) newColumn(ctx context.Context, engine ddl.Engine, c change) (design.Column, error) {
	p, s := e.plan, e.catalog.schema
	source := p.layout.Columns[c.source]
	rendered, description, err := s.Render(ctx, e.catalog.conn, p.layout, p.table.Name)
	if err != nil {
		return design.Column{}, err
	}
	full, fullDescription, err := s.RenderInFull(ctx, e.catalog.conn, p.layout, p.table.Name)
	if err != nil {
		return design.Column{}, err
	}
	column := rendered.Columns[c.source]
	column.Filling, column.Default = "", full.Columns[c.source].Default
	if strings.HasSuffix(column.Type, "serial") {
		column.Type = "bigint"
	}
	if number, isBool := map[string]string{"true": "1", "false": "0"}[strings.ToLower(column.Default)]; isBool && !strings.EqualFold(column.Type, "boolean") {
		column.Default = number
	}
	warn := func(cause string) {
		e.block.WarnOnce("a column is added without its default, since "+cause, p.table.Name, "column", c.name)
	}
	switch {
	case slices.ContainsFunc(fullDescription.Omitted, func(o ddl.Omission) bool { return o.Object == ddl.ObjectDefault && o.Name == c.name }):
		warn("that cannot be carried")
	case column.Default == "":
	case !e.copies && !p.filled(source.Name):
		warn("the source's earlier rows do not have that")
		column.Default = ""
	case engine == ddl.SQLite && (strings.HasPrefix(column.Default, "(") || strings.HasPrefix(column.Default, "CURRENT_")):
		warn("SQLite adds only one that is a constant")
		column.Default = ""
	}
	if constrained(description, c.name) {
		e.block.WarnOnce("a column is added without its indexes, checks and foreign keys; xflow schema prints them", p.table.Name, "column", c.name)
	}
	column.NotNull = column.NotNull && column.Default != ""
	return column, nil
}

// constrained reports whether a table would be made with an index or a constraint on a column.
func constrained(d *ddl.Table, column string) bool {
	without := d.Clone()
	without.Remove(column)
	return len(design.Items(without)) < len(design.Items(d))
}
