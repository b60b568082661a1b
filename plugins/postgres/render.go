package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A renderer renders one table.
type renderer struct {
	conn  *conn
	table *design.Table
	names *design.Names
	place location
}

func (b builder) Render(ctx context.Context, t *design.Table, names *design.Names) (*design.Rendered, error) {
	for _, c := range t.Layout.Columns {
		if err := checkName(c.Name); err != nil {
			return nil, err
		}
	}
	at, err := b.conn.place(ctx, t.Layout)
	if err != nil {
		return nil, err
	}
	r := renderer{conn: b.conn, table: t, names: names, place: at}
	out := &design.Rendered{SQL: at.qualify(at.name), Clauses: style.PrimaryKey(t)}
	if at.missing || (names.Blank && at.schema != "") {
		out.Before = []string{"CREATE SCHEMA IF NOT EXISTS " + quote(at.schema)}
	}
	if t.Mark != "" {
		out.After = []string{"COMMENT ON TABLE " + out.SQL + " IS " + quoteText(t.Mark)}
	}
	if err := r.nameKey(ctx, out); err != nil {
		return nil, err
	}
	if err := r.adapt(ctx); err != nil {
		return nil, err
	}
	for i := range t.Layout.Columns {
		column, err := r.column(ctx, i)
		if err != nil {
			return nil, err
		}
		out.Columns = append(out.Columns, column)
	}
	return out, nil
}

// nameKey gives the primary key the name that it has in another PostgreSQL, where an application may
// write it in ON CONFLICT ON CONSTRAINT. If that name is taken, the server chooses one.
func (r renderer) nameKey(ctx context.Context, out *design.Rendered) error {
	d := r.table.Schema
	key := design.Object{Kind: design.KindUnique, Table: r.table.Layout.Name, Name: r.place.name + "_pkey"}
	i := slices.IndexFunc(d.Indexes, func(x ddl.Index) bool { return x.Primary && x.Name != "" && x.Name != key.Name })
	if d.Engine != ddl.Postgres || i < 0 {
		r.names.Take(key)
		return nil
	}
	wanted := key
	wanted.Name = d.Indexes[i].Name
	rows, err := tables.Texts(ctx, r.conn, "SELECT to_regclass(?)", r.place.qualify(wanted.Name))
	if err != nil {
		return err
	}
	inUse := wanted.Name == r.place.name || (rows[0][0] != "" && !r.names.Blank)
	if inUse || r.names.Claim(wanted, false) != wanted.Name {
		r.names.Take(key)
		return nil
	}
	out.Clauses[0] = "CONSTRAINT " + quote(wanted.Name) + " " + out.Clauses[0]
	return nil
}

// adapt takes from the description what this server cannot build.
func (r renderer) adapt(ctx context.Context) error {
	t, d := r.table, r.table.Schema
	for i := range d.Columns {
		if d.Engine != ddl.Postgres && t.Layout.Columns[i].WiderType() != sdk.TypeAbsent {
			t.Widen(&d.Columns[i])
		}
	}
	for i := range d.Columns {
		c := &d.Columns[i]
		t.OmitOnUpdate(c, "PostgreSQL needs a trigger for that")
		r.adaptEnum(c)
		if c.Generated == nil {
			continue
		}
		if slices.ContainsFunc(c.Generated.Expr.Columns(), func(name string) bool { return d.Column(name).Generated != nil }) {
			t.OmitGeneration(c, "it reads another generated column")
		} else if !c.Generated.Stored {
			d.Differ(ddl.ObjectGeneration, c.Name, "its values are stored")
			c.Generated.Stored = true
		}
	}
	for i := range d.Indexes {
		if err := r.adaptIndex(ctx, &d.Indexes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r renderer) adaptIndex(ctx context.Context, x *ddl.Index) error {
	const nullsNotDistinctSince = 15
	d := r.table.Schema
	if x.NullsNotDistinct {
		rows, err := tables.Texts(ctx, r.conn, "SELECT current_setting('server_version_num')::int / 10000")
		if err != nil {
			return err
		}
		if version, _ := strconv.Atoi(rows[0][0]); version < nullsNotDistinctSince {
			d.Differ(ddl.ObjectIndex, x.Name, "it takes any number of rows with a null")
			x.NullsNotDistinct = false
		}
	}
	for i, p := range x.Parts {
		if p.Collation == nil || p.Collation.Name == "" {
			continue
		}
		found, err := r.hasCollation(ctx, p.Collation.Name)
		if err != nil {
			return err
		}
		if !found {
			d.Differ(ddl.ObjectIndex, x.Name, "this server lacks its collation "+p.Collation.Name)
			x.Parts[i].Collation = nil
		}
	}
	return nil
}

func (r renderer) hasCollation(ctx context.Context, name string) (bool, error) {
	rows, err := tables.Texts(ctx, r.conn, "SELECT 1 FROM pg_collation WHERE collname = ? AND pg_collation_is_visible(oid)", name)
	return len(rows) > 0, err
}

func (r renderer) column(ctx context.Context, i int) (out design.Column, err error) {
	t, d := r.table, r.table.Schema
	from, c := t.Layout.Columns[i], &d.Columns[i]
	out = design.Column{SQL: quote(c.Name), NotNull: t.NotNull(i), Type: r.nearestType(c)}
	if enumOf(c.Type) != nil {
		if out.Type, out.Before, err = r.enum(ctx, c); err != nil {
			return out, err
		}
	}
	if out.Type == "" {
		out.Type = r.conn.typeFor(ctx, from, t.InKey(c.Name) || (d.Engine != ddl.Postgres && t.Indexed(c.Name)))
		r.noteLostType(from, c, out.Type)
	}
	switch {
	case c.Identity != nil:
		r.number(c, &out)
	case c.Generated != nil:
		out.Filling = style.Generation(d, c)
	case c.Default != nil && c.Default.Op == ddl.OpBits && c.Type.Fixed:
		out.Default = fmt.Sprintf("b'%0*s'", min(c.Type.Length, maxPadding), c.Default.Value)
	case c.Default != nil:
		out.Default = style.Value(d, c, c.Default)
	}
	if c.Collation.Name == "" || c.Collation.Name == "default" {
		return out, nil
	}
	found, err := r.hasCollation(ctx, c.Collation.Name)
	if found {
		out.Type += " COLLATE " + quote(c.Collation.Name)
	} else {
		d.Omit(ddl.ObjectCollation, c.Name, "this server lacks "+c.Collation.Name)
	}
	return out, err
}

// maxPadding is the width of MySQL's widest BIT, whose default has no zeros in front.
const maxPadding = 64

// noteLostType lists a type that has become text.
func (r renderer) noteLostType(from sdk.Column, c *ddl.Column, chosen string) {
	d := r.table.Schema
	native := strings.TrimPrefix(from.Native, string(d.Engine)+":")
	switch {
	case c.Type.Kind == ddl.Set:
		d.Differ(ddl.ObjectType, c.Name, "it takes any text, since PostgreSQL has no SET")
	case d.Engine == ddl.SQLite, chosen == native:
	case c.Type.Kind == ddl.Other, c.Type.Kind == ddl.Array:
		d.Differ(ddl.ObjectType, c.Name, fmt.Sprintf("it is %s, since this server has no %s", chosen, native))
	}
}

// nearestType returns the type for a column of another kind of database, or "" if its values' type will do.
func (r renderer) nearestType(c *ddl.Column) string {
	t := c.Type
	if r.table.Schema.Engine == ddl.Postgres {
		return ""
	}
	switch t.Kind {
	case ddl.Bool:
		return "boolean"
	case ddl.Year:
		return "smallint"
	case ddl.Int:
		return integerType(t)
	case ddl.Float:
		if t.Bits == 32 {
			return "real"
		}
	case ddl.Text:
		if t.Fixed && !t.Unenforced && t.Length > 0 && !r.conn.unencoded {
			return fmt.Sprintf("char(%d)", t.Length)
		}
	case ddl.UUID:
		// SQLite's may hold any text.
		if r.table.Schema.Engine != ddl.SQLite {
			return "uuid"
		}
	case ddl.Time, ddl.Timestamp, ddl.Instant:
		if r.table.Schema.Engine != ddl.SQLite {
			word := map[ddl.Kind]string{ddl.Time: "time", ddl.Timestamp: "timestamp", ddl.Instant: "timestamptz"}[t.Kind]
			return fmt.Sprintf("%s(%d)", word, t.Fraction)
		}
	}
	return ""
}

// unsignedBigint holds every number of 64 bits that has no sign.
const unsignedBigint = "numeric(20,0)"

func integerType(t ddl.Type) string {
	bits := t.Bits
	if t.Unsigned {
		bits++
	}
	switch {
	case bits <= 16:
		return "smallint"
	case bits <= 32:
		return "integer"
	case bits <= 64:
		return "bigint"
	}
	return unsignedBigint
}

// number has a sequence fill a column in. The load moves it past the source's counter.
func (r renderer) number(c *ddl.Column, out *design.Column) {
	id := c.Identity
	serial := map[string]string{"smallint": "smallserial", "integer": "serial", "bigint": "bigserial"}[out.Type]
	switch {
	case out.Type == unsignedBigint:
		// An identity must be an integer, but a serial keeps its sequence when its type changes.
		out.Type = "bigserial"
		out.After = []string{fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", r.place.qualify(r.place.name), out.SQL, unsignedBigint)}
	case serial == "":
		r.table.OmitIdentity(c, "the column is no integer here")
	case id.Serial && id.Start == 1 && id.Step == 1:
		out.Type = serial
	default:
		out.Filling = "GENERATED BY DEFAULT AS IDENTITY" + sequenceOptions(id)
		if id.Always {
			out.Filling = "GENERATED ALWAYS AS IDENTITY" + sequenceOptions(id)
		}
	}
}

func sequenceOptions(id *ddl.Identity) string {
	if id.Start == 1 && id.Step == 1 {
		return ""
	}
	bound := fmt.Sprintf("MINVALUE %d", min(id.Start, 1))
	if id.Step < 0 {
		bound = fmt.Sprintf("MAXVALUE %d", max(id.Start, -1))
	}
	return fmt.Sprintf(" (START WITH %d INCREMENT BY %d %s)", id.Start, id.Step, bound)
}
