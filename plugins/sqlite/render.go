package sqlite

import (
	"context"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var style = design.Style{Engine: ddl.SQLite, Quote: quote, Text: quoteText, Spell: spell, Scopes: scopes, MaxName: math.MaxInt16, Inline: true}

// quoteText spells a carriage return apart, since the client would drop one before a line feed.
func quoteText(text string) string {
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, "\r") {
		return "(" + strings.ReplaceAll(text, "\r", "' || char(13) || '") + ")"
	}
	return text
}

// newUUID makes one of version 4.
const newUUID = `lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' || ` +
	`substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))`

// spell writes values in the forms that a load stores them in.
func spell(n design.Node) string {
	instant := n.Instant && n.Table.Engine != ddl.SQLite
	switch {
	case n.Op == ddl.OpBool && n.Value == "true":
		return "1"
	case n.Op == ddl.OpBool:
		return "0"
	case n.Op == ddl.OpBits && n.Table.Engine == ddl.MySQL:
		number, _ := new(big.Int).SetString(n.Value, 2)
		return number.String()
	case n.Op == ddl.OpBits:
		return quoteText(n.Value)
	case n.Op == ddl.OpTimestamp && instant:
		return quoteText(n.Value + "Z")
	case n.Op == ddl.OpNow && instant:
		return "CURRENT_TIMESTAMP || 'Z'"
	case ordersInstants(n):
		// With its Z, a whole second would come after its own fractions.
		return "(rtrim(" + n.Operands[0] + ", 'Z') " + string(n.Op) + " rtrim(" + n.Operands[1] + ", 'Z'))"
	case n.Op == ddl.OpNewUUID:
		return newUUID
	case n.Op == ddl.OpLength:
		return n.Call("length")
	case n.Op == ddl.OpByteLength:
		return "length(CAST(" + n.Operands[0] + " AS BLOB))"
	}
	return ""
}

// ordersInstants reports whether a node asks which of another database's instants is the earlier.
func ordersInstants(n design.Node) bool {
	return n.Table.Engine != ddl.SQLite && n.Op.Orders() && slices.ContainsFunc(n.Args, func(arg *ddl.Expr) bool {
		class, _ := n.Table.Class(arg)
		return class == ddl.Instant
	})
}

// scopes puts an index among all tables and indexes, and a constraint among its table's.
func scopes(k design.Kind, table string) []string {
	if k == design.KindCheck || k == design.KindForeignKey {
		return []string{"constraints of " + table}
	}
	return []string{"schema"}
}

func (b builder) Render(ctx context.Context, t *design.Table, names *design.Names) (*design.Rendered, error) {
	if !names.Blank {
		if err := b.conn.checkDistinct(ctx, t.Layout.Name); err != nil {
			return nil, err
		}
	}
	out := &design.Rendered{SQL: quote(t.Layout.Name), Clauses: style.PrimaryKey(t)}
	for i := range t.Layout.Columns {
		out.Columns = append(out.Columns, renderColumn(t, i))
	}
	renderRowid(t, out)
	if t.Mark != "" && len(out.Columns) > 0 {
		// SQLite keeps a comment that is inside the statement.
		out.Columns[0].SQL = "/* " + t.Mark + " */ " + out.Columns[0].SQL
	}
	for _, x := range t.Schema.Indexes {
		for i, p := range x.Parts {
			if p.Collation != nil && !builtIn(p.Collation.Name) {
				t.Schema.Differ(ddl.ObjectIndex, x.Name, "only the application has its collation "+p.Collation.Name)
				x.Parts[i].Collation = nil
			}
		}
	}
	return out, nil
}

// renderRowid takes care over a key that is one INTEGER, which SQLite makes the rowid. No other column can number rows.
func renderRowid(t *design.Table, out *design.Rendered) {
	for i := range t.Schema.Columns {
		from, c := t.Layout.Columns[i], &t.Schema.Columns[i]
		alone := len(t.Layout.Key) == 1 && t.InKey(c.Name)
		if alone && c.Identity != nil && from.Type == sdk.TypeDecimal && from.LastID() < math.MaxInt64 {
			t.Schema.Differ(ddl.ObjectType, c.Name, "it has 63 bits, as a rowid does")
			out.Columns[i].Type = "INTEGER"
		}
		switch {
		case !alone || !strings.EqualFold(out.Columns[i].Type, "INTEGER"):
			t.OmitIdentity(c, "SQLite numbers only a primary key of one integer")
		case from.WiderType() != sdk.TypeAbsent:
			// A rowid takes nothing but integers.
			out.Options = "WITHOUT ROWID"
			t.OmitIdentity(c, "the column has values that are not integers")
		case c.Identity != nil && c.Identity.Step < 0:
			t.OmitIdentity(c, "SQLite cannot count down")
		case from.LastID() > 0 || (c.Identity != nil && !c.Identity.Reuses):
			// A plain rowid would hand out again the ids of rows that the source has deleted.
			out.Columns[i].Filling = "PRIMARY KEY AUTOINCREMENT"
			out.Clauses = nil
		}
		if c.Identity != nil && (c.Identity.Step > 1 || (c.Identity.Start > 1 && from.LastID() == 0)) {
			t.Schema.Differ(ddl.ObjectIdentity, c.Name, "it counts by 1, from the highest id or else from 1")
		}
	}
}

func renderColumn(t *design.Table, i int) design.Column {
	d := t.Schema
	from, c := t.Layout.Columns[i], &d.Columns[i]
	out := design.Column{SQL: quote(c.Name), Type: typeFor(from), NotNull: t.NotNull(i)}
	t.OmitOnUpdate(c, "SQLite needs a trigger for that")
	switch kind := c.Type.Kind; {
	case d.Engine == ddl.SQLite:
	case kind == ddl.Bool:
		out.Type = "BOOLEAN"
	case kind == ddl.Enum && from.WiderType() != sdk.TypeAbsent:
		t.Widen(c)
	case kind == ddl.Enum:
		out.Check = "CHECK (" + out.SQL + " IN (" + tables.Join(c.Type.Members, ", ", quoteText) + "))"
	case kind == ddl.Set, kind == ddl.Array, kind == ddl.Other:
		d.Differ(ddl.ObjectType, c.Name, "it takes any value, since SQLite has no such type")
	}
	if c.Generated != nil {
		out.Filling = style.Generation(d, c)
	}
	if c.Default != nil {
		out.Default = renderDefault(d, c, out.Type)
	}
	if !builtIn(c.Collation.Name) {
		d.Omit(ddl.ObjectCollation, c.Name, "only the application has "+c.Collation.Name)
	} else if c.Collation.Name != "" {
		out.Check = strings.TrimSpace("COLLATE " + c.Collation.Name + " " + out.Check)
	}
	return out
}

func renderDefault(d *ddl.Table, c *ddl.Column, declared string) string {
	e := c.Default
	text := style.Value(d, c, e)
	switch {
	case e.Op == ddl.OpNumber && strings.HasPrefix(declared, "DECIMAL_TEXT"):
		// As a number it would pass through a float.
		return quoteText(e.Value)
	case e.Literal(), strings.HasPrefix(text, "CURRENT_") && !strings.Contains(text, " "):
		return text
	}
	return design.Bracket(e, text)
}
