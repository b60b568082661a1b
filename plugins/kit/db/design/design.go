// Package design turns the description of a table into a target's DDL. It holds what the
// databases share: the [Table] to make, its expressions, the names of its indexes and constraints,
// and the [Step]s that add those to it later. A [Dialect] supplies the types and the rest.
//
// Nothing here changes a database. A source's text reaches a statement only as a quoted name or literal.
package design

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Designer is a session whose database can be given a full schema.
type Designer interface {
	// DDL returns a dialect that works through the session.
	DDL() Dialect
}

// A Dialect writes and runs one database's DDL. It is called outside a transaction.
type Dialect interface {
	Style() Style
	// Render changes nothing in the database. It removes from t.Schema what the database cannot
	// build, lists that in its Omitted, and adapts the indexes to the types that it has chosen.
	Render(ctx context.Context, t *Table, names *Names) (*Rendered, error)
	// Objects lists the tables, indexes and constraints whose names a new one could clash with.
	Objects(ctx context.Context) ([]Object, error)
	// Marked reports whether a table was made with a [Table.Mark].
	Marked(ctx context.Context, table tables.Ref, mark string) (bool, error)
	// Build does all of a step or none. It returns a [tables.Violation] if rows stand in the way.
	Build(ctx context.Context, s Step) error
	// Refused reports whether err is the database's answer to a statement, and not a fault that
	// may pass, such as a lost connection or a full disk.
	Refused(err error) bool
}

// A Style is how a database spells what the others spell in another way.
type Style struct {
	Engine ddl.Engine
	// Preamble is the statements with which the database's own client reads DDL as a load's session does.
	Preamble []string
	// Quote quotes a name, and Text a literal.
	Quote, Text func(string) string
	// Spell returns a node of an expression, or "" for the standard's spelling.
	Spell func(Node) string
	// Part, if set, is given a part of an index in the standard's spelling, and returns the database's.
	Part func(x ddl.Index, p ddl.Part, text string) string
	// Scopes returns the spaces in which the name of a table's object must be unique.
	Scopes func(k Kind, table string) []string
	// MaxName is the most bytes of such a name.
	MaxName int
	// Inline is set if ALTER TABLE cannot add a constraint.
	Inline bool
}

// A Table is one to make.
type Table struct {
	// Layout has its names here, its key, and the types of the values that it will be given.
	Layout sdk.Table
	// Schema has a column for each of Layout's, in its order. A column with no kind of type gets
	// the type that suits its values.
	Schema *ddl.Table
	// Sample is some of its rows, whose columns are in Layout's order.
	Sample *sdk.Rows
	// Mark, unless it is empty, is kept in the table's definition to show who made it. It has only
	// letters, digits and spaces.
	Mark string
}

// Plain returns a table that has only columns and a key.
func Plain(layout sdk.Table) *Table {
	t := &Table{Layout: layout, Schema: new(ddl.Table), Sample: new(sdk.Rows)}
	for _, c := range layout.Columns {
		t.Schema.Columns = append(t.Schema.Columns, ddl.Column{Name: c.Name})
	}
	return t
}

// InKey reports whether a column is in the primary key.
func (t *Table) InKey(name string) bool { return slices.Contains(t.Layout.Key, name) }

// NotNull reports whether column i needs a value.
func (t *Table) NotNull(i int) bool {
	return t.Layout.Columns[i].NotNull || t.InKey(t.Layout.Columns[i].Name)
}

// Refers reports whether a column is in a foreign key.
func (t *Table) Refers(name string) bool {
	return slices.ContainsFunc(t.Schema.ForeignKeys, func(k ddl.ForeignKey) bool { return slices.Contains(k.Columns, name) })
}

// Indexed reports whether the key or an index has a column as one of its parts.
func (t *Table) Indexed(name string) bool {
	has := func(x ddl.Index) bool {
		return slices.ContainsFunc(x.Parts, func(p ddl.Part) bool { return p.Column == name })
	}
	return t.InKey(name) || slices.ContainsFunc(t.Schema.Indexes, has)
}

// Rendered is a table in a database's SQL, without its indexes and constraints.
type Rendered struct {
	// SQL is its quoted name.
	SQL     string
	Columns []Column
	// Clauses follow the columns, and Options the closing bracket.
	Clauses []string
	Options string
	// Before and After are statements that go around CREATE TABLE.
	Before, After []string
}

// A Column is one of a [Rendered] table.
type Column struct {
	// SQL is its quoted name. Type may end with a collation or a comment.
	SQL, Type string
	NotNull   bool
	// Default is what follows that word, or is empty.
	Default string
	// Filling is the clause of an identity, a generated column or ON UPDATE, and Check that of its type's own check.
	Filling, Check string
	// Before and After are statements that go around the one that makes it, as CREATE TYPE does.
	Before, After []string
}

// String returns the column's definition.
func (c Column) String() string {
	words := []string{c.SQL, c.Type}
	generated := strings.HasPrefix(c.Filling, generatedAs)
	if generated {
		words = append(words, c.Filling)
	}
	if c.NotNull {
		words = append(words, "NOT NULL")
	}
	if c.Default != "" {
		words = append(words, "DEFAULT", c.Default)
	}
	if !generated {
		words = append(words, c.Filling)
	}
	return joinWords(append(words, c.Check)...)
}

// Statements returns those that make the table, in their order.
func (r *Rendered) Statements() []string {
	before, after := slices.Clone(r.Before), slices.Clone(r.After)
	var lines []string
	for _, c := range r.Columns {
		before = append(before, c.Before...)
		after = append(after, c.After...)
		lines = append(lines, c.String())
	}
	lines = append(lines, r.Clauses...)
	create := joinWords("CREATE TABLE "+r.SQL+" (\n  "+strings.Join(lines, ",\n  ")+"\n)", r.Options)
	return slices.Concat(before, []string{create}, after)
}

// joinWords passes over the empty ones.
func joinWords(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// PrimaryKey returns the clause of a table's key, if it has one.
func (s Style) PrimaryKey(t *Table) []string {
	if len(t.Layout.Key) == 0 {
		return nil
	}
	return []string{"PRIMARY KEY " + s.list(t.Layout.Key)}
}

func (s Style) list(names []string) string { return "(" + tables.Join(names, ", ", s.Quote) + ")" }
