package mysql

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A renderer renders one table.
type renderer struct {
	conn  *conn
	style design.Style
	table *design.Table
	// types has that of each column, by its name.
	types map[string]columnType
}

// A columnType is a type as it is written, with any collation.
type columnType struct{ sql, collation string }

// base returns its first word, in lower case.
func (t columnType) base() string {
	return strings.ToLower(t.sql[:strings.IndexAny(t.sql+" ", "( ")])
}

// large reports whether values are kept apart from their rows. Only their start can be indexed.
func (t columnType) large() bool {
	return strings.HasSuffix(t.base(), "text") || strings.HasSuffix(t.base(), "blob")
}

func (t columnType) indexable() bool { return t.base() != "json" && !slices.Contains(shapes, t.base()) }

func (t columnType) textual() bool {
	base := t.base()
	return strings.HasSuffix(base, "text") || strings.HasSuffix(base, "char") || base == "enum" || base == "set"
}

func (b builder) Render(ctx context.Context, t *design.Table, _ *design.Names) (*design.Rendered, error) {
	r := &renderer{conn: b.conn, style: b.Style(), table: t, types: map[string]columnType{}}
	if err := r.chooseTypes(ctx); err != nil {
		return nil, err
	}
	r.adapt()
	out := &design.Rendered{SQL: quote(t.Layout.Name), Clauses: r.style.PrimaryKey(t), Options: b.conn.tableOptions()}
	for i, c := range t.Schema.Columns {
		out.Columns = append(out.Columns, r.column(i))
		if c.Identity == nil {
			continue
		}
		if slices.Index(t.Layout.Key, c.Name) != 0 {
			// The column must start an index from the first.
			out.Clauses = append(out.Clauses, "KEY "+tables.OwnPrefix+"identity ("+quote(c.Name)+")")
		}
		if c.Identity.Start > 1 {
			out.Options += fmt.Sprintf(" AUTO_INCREMENT = %d", c.Identity.Start)
		}
	}
	if t.Mark != "" {
		out.Options += " COMMENT = " + quoteText(t.Mark)
	}
	return out, nil
}

func (r *renderer) chooseTypes(ctx context.Context) error {
	t, d := r.table, r.table.Schema
	fixed := map[string]string{}
	for _, k := range d.ForeignKeys {
		// A foreign key needs an index on whole values, and its parent's can be no longer.
		layout := t.Layout
		layout.Key = k.Columns
		maps.Copy(fixed, r.conn.keyTypes(layout, t.Sample))
	}
	maps.Copy(fixed, r.conn.keyTypes(t.Layout, t.Sample))
	for i, c := range d.Columns {
		if r.nearestEnum(&d.Columns[i], t.Layout.Columns[i]) {
			fixed[c.Name] = "ENUM(" + tables.Join(c.Type.Members, ", ", quoteText) + ")"
		}
	}
	for i, plain := range r.conn.plainTypes(t.Layout.Columns, fixed) {
		c, from := &d.Columns[i], t.Layout.Columns[i]
		chosen := columnType{sql: plain}
		dated := d.Engine == ddl.MySQL && from.Type >= sdk.TypeDate && from.Type <= sdk.TypeTimestampTZ
		if (from.WiderType() != sdk.TypeAbsent && !dated) || (c.Type.Kind == ddl.Decimal && chosen.textual()) {
			t.Widen(c)
		}
		chosen.sql = r.nearestType(c, chosen)
		if c.Collation.Name != "" && chosen.textual() {
			found, err := r.hasCollation(ctx, c.Collation.Name)
			if err != nil {
				return err
			}
			if found {
				chosen.collation = c.Collation.Name
			} else {
				d.Omit(ddl.ObjectCollation, c.Name, "this server lacks "+c.Collation.Name)
			}
		}
		r.types[c.Name] = chosen
	}
	return nil
}

// nearestEnum reports whether another database's column can be an ENUM. An enum that cannot is made text.
func (r *renderer) nearestEnum(c *ddl.Column, from sdk.Column) bool {
	const longest = 255
	if c.Type.Kind != ddl.Enum || r.table.Schema.Engine == ddl.MySQL || from.WiderType() != sdk.TypeAbsent {
		return false
	}
	altered := func(m string) bool {
		return strings.HasSuffix(m, " ") || utf8.RuneCountInString(m) > longest || strings.ContainsFunc(m, func(r rune) bool { return r > 0xffff })
	}
	if len(c.Type.Members) == 0 || slices.ContainsFunc(c.Type.Members, altered) {
		r.table.AsText(c, "an ENUM cannot have all its members")
		return false
	}
	return true
}

// nearestType narrows the type that a column's values call for to the one that was declared.
func (r *renderer) nearestType(c *ddl.Column, plain columnType) string {
	const longestChar = 255
	t, d := c.Type, r.table.Schema
	switch {
	case t.Kind == ddl.Text && t.Fixed && !t.Unenforced && t.Length <= longestChar && plain.sql == fmt.Sprintf("VARCHAR(%d)", t.Length):
		return fmt.Sprintf("CHAR(%d)", t.Length)
	case d.Engine != ddl.Postgres:
	case t.Kind == ddl.Int && t.Bits == 16:
		return "SMALLINT"
	case t.Kind == ddl.Int && t.Bits == 32:
		return "INT"
	case t.Kind == ddl.Float && t.Bits == 32:
		return "FLOAT"
	case t.Kind == ddl.UUID:
		return fmt.Sprintf("CHAR(%d)", uuidLength)
	case t.Kind == ddl.Time, t.Kind == ddl.Timestamp, t.Kind == ddl.Instant:
		return strings.Replace(plain.sql, "(6)", fmt.Sprintf("(%d)", t.Fraction), 1)
	case t.Kind == ddl.Other && !plain.textual():
		d.Differ(ddl.ObjectType, c.Name, "it is "+plain.sql+", since MySQL has no such type")
	case t.Kind == ddl.Other, t.Kind == ddl.Array:
		d.Differ(ddl.ObjectType, c.Name, "it is text, since MySQL has no such type")
	}
	return plain.sql
}

var collationName = regexp.MustCompile(`^([a-z0-9]+)_\w+$`)

// hasCollation asks by using it, as MariaDB does not list every one under its full name.
func (r *renderer) hasCollation(ctx context.Context, name string) (bool, error) {
	m := collationName.FindStringSubmatch(name)
	if m == nil {
		return false, nil
	}
	_, err := tables.Texts(ctx, r.conn, "SELECT CONVERT('' USING "+quote(m[1])+") COLLATE "+quote(name))
	if (builder{}).Refused(err) {
		return false, nil
	}
	return err == nil, err
}

func (r *renderer) column(i int) design.Column {
	d := r.table.Schema
	c := &d.Columns[i]
	chosen := r.types[c.Name]
	out := design.Column{SQL: quote(c.Name), Type: chosen.sql, NotNull: r.table.NotNull(i)}
	if chosen.collation != "" {
		out.Type += " COLLATE " + chosen.collation
	}
	switch {
	case c.Identity != nil:
		out.Filling = "AUTO_INCREMENT"
	case c.Generated != nil:
		out.Filling = r.style.Generation(d, c)
		// MariaDB has no such constraint for a generated column.
		out.NotNull = out.NotNull && !r.conn.mariaDB
	case c.Default != nil:
		out.Default = r.defaultOf(c, chosen)
	}
	if c.OnUpdateNow {
		out.Filling = "ON UPDATE CURRENT_TIMESTAMP" + fractionOf(chosen)
	}
	return out
}

// fractionOf returns the digits of a second that a type keeps, as a function of the present time is given them.
func fractionOf(t columnType) string {
	_, numbers := tables.SplitType(t.sql)
	if digits := tables.Number(numbers, 0, 0); digits > 0 {
		return fmt.Sprintf("(%d)", digits)
	}
	return ""
}

// defaultOf puts in brackets all but a literal of a small type and the present time.
func (r *renderer) defaultOf(c *ddl.Column, chosen columnType) string {
	e := c.Default
	text := r.style.Value(r.table.Schema, c, e)
	switch {
	case e.Op == ddl.OpNow && strings.Contains(chosen.sql, instantComment):
		return "(UTC_TIMESTAMP" + fractionOf(chosen) + ")"
	case e.Op == ddl.OpNow:
		return text + fractionOf(chosen)
	case e.Op == ddl.OpTimeOfDay:
		text += fractionOf(chosen)
	case e.Op == ddl.OpBits && chosen.textual():
		text = quoteText(e.Value)
	}
	if e.Op == ddl.OpNull || (e.Literal() && !chosen.large() && chosen.indexable()) {
		return text
	}
	return design.Bracket(e, text)
}
