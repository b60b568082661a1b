// Package describe reads a table's schema from SQLite. Pragmas give some of it, and the
// rest is only in the statements that made the table and its indexes.
package describe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var lexer = syntax.Lexer{Engine: ddl.SQLite}

// A reader drafts one table.
type reader struct {
	session tables.Session
	local   *tables.Table
	draft   *draft.Table
	// statements has the one that made each index, by its name.
	statements map[string]string
	declared   declarations
}

const (
	statementsSQL = `SELECT type, name, sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL ORDER BY name`
	columnsSQL    = `SELECT name, dflt_value, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`
	objectsSQL    = `SELECT 'view', name FROM sqlite_schema WHERE type = 'view' OR (type = 'table' AND rootpage = 0) ORDER BY name`
)

// Table drafts t.
func Table(ctx context.Context, s tables.Session, t *tables.Table) (*draft.Table, error) {
	r := &reader{session: s, local: t, draft: draft.New(ddl.SQLite, t), statements: map[string]string{}}
	for _, read := range []func(context.Context) error{r.columns, r.definitions, r.indexes, r.foreignKeys} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return r.draft, nil
}

// Objects names the views, and the virtual tables with them.
func Objects(ctx context.Context, s tables.Session) ([]ddl.Omission, error) {
	rows, err := tables.Texts(ctx, s, objectsSQL)
	if err != nil {
		return nil, fmt.Errorf("list views: %w", err)
	}
	return draft.Objects(rows), nil
}

func (r *reader) columns(ctx context.Context) error {
	rows, err := tables.Texts(ctx, r.session, columnsSQL, r.local.Name)
	for _, row := range rows {
		local := r.local.Column(row[0])
		if local == nil {
			r.draft.Unsent = append(r.draft.Unsent, row[0])
			continue
		}
		c := ddl.Column{Name: local.Name, Origin: local.Name, NotNull: local.NotNull, Type: typeOf(local)}
		if row[2] != "0" {
			c.Generated = &ddl.Generated{Stored: row[2] == "3"}
		} else if row[1] != "" {
			r.draft.Fillings[c.Name] = lexer.Lex(row[1])
		}
		r.draft.Columns = append(r.draft.Columns, c)
	}
	return err
}

var types = map[sdk.Type]ddl.Type{
	sdk.TypeBool: {Kind: ddl.Bool}, sdk.TypeInt: {Kind: ddl.Int, Bits: 64}, sdk.TypeFloat: {Kind: ddl.Float, Bits: 64},
	sdk.TypeBytes: {Kind: ddl.Bytes}, sdk.TypeJSON: {Kind: ddl.JSON}, sdk.TypeDate: {Kind: ddl.Date}, sdk.TypeTime: {Kind: ddl.Time, Fraction: 6},
	sdk.TypeTimestamp: {Kind: ddl.Timestamp, Fraction: 6}, sdk.TypeTimestampTZ: {Kind: ddl.Instant, Fraction: 6}, sdk.TypeAbsent: {Kind: ddl.Other},
}

func typeOf(c *tables.Column) ddl.Type {
	switch c.Type {
	case sdk.TypeText:
		return ddl.Type{Kind: ddl.Text, Length: c.Precision, Unenforced: true}
	case sdk.TypeDecimal:
		return ddl.Type{Kind: ddl.Decimal, Precision: c.Precision, Scale: c.Scale, Unenforced: true}
	}
	return types[c.Type]
}

func (r *reader) definitions(ctx context.Context) error {
	rows, err := tables.Texts(ctx, r.session, statementsSQL, r.local.Name)
	for _, row := range rows {
		switch kind, name := row[0], row[1]; {
		case kind == "index":
			r.statements[name] = row[2]
		case kind == "trigger" && !tables.Own(name):
			r.draft.Omit(ddl.ObjectTrigger, name, draft.IsCode)
		case kind == "table" && !r.local.Derived:
			r.declared = declare(r.draft, row[2])
		}
	}
	return err
}

var collations = map[string]ddl.Collation{
	"BINARY": {}, "NOCASE": {Name: "NOCASE", Ignores: sdk.FoldASCIICase}, "RTRIM": {Name: "RTRIM", Ignores: sdk.FoldTrailingSpaces},
}

const ownCollation = "it has a collation that only the source's application has"

const indexesSQL = `SELECT l.name, l."unique", l.origin, x.name, x."desc", upper(x.coll)
	FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.origin <> 'pk', l.name, x.seqno`

func (r *reader) indexes(ctx context.Context) error {
	rows, err := tables.Texts(ctx, r.session, indexesSQL, r.local.Name)
	if err != nil {
		return err
	}
	// A primary key with no index is the rowid.
	if key := r.local.Primary; len(key) == 1 && (len(rows) == 0 || rows[0][2] != "pk") {
		if c := r.draft.Column(key[0].Name); c != nil {
			c.NotNull = true
			c.Identity = &ddl.Identity{Start: 1, Step: 1, Reuses: !r.declared.counted}
			delete(r.draft.Fillings, c.Name)
		}
		x := ddl.Index{Name: r.declared.primary, Primary: true, Unique: true, Constraint: true, Parts: []ddl.Part{{Column: key[0].Name}}}
		r.draft.Keys = append(r.draft.Keys, draft.Index{Index: x})
	}
	for _, group := range tables.Groups(rows) {
		r.addIndex(group)
	}
	return nil
}

func (r *reader) addIndex(rows [][]string) {
	name, origin := rows[0][0], rows[0][2]
	x := draft.Index{Index: ddl.Index{Name: name, Unique: rows[0][1] == "1", Primary: origin == "pk", Constraint: origin != "c"}}
	rest := lexer.Lex(r.statements[name])
	rest.Until("(")
	terms := rest.Bracketed().Split()
	x.Condition, _ = rest.After("WHERE")
	known := true
	for i, row := range rows {
		p := ddl.Part{Column: row[3], Descending: row[4] == "1"}
		collation, builtIn := collations[row[5]]
		known = known && builtIn
		var usual ddl.Collation
		if c := r.draft.Column(p.Column); c != nil {
			usual = c.Collation
		}
		if collation != usual {
			p.Collation = &collation
		}
		if p.Column == "" && i < len(terms) {
			x.Exprs = append(x.Exprs, sortedBy(terms[i]))
		}
		x.Parts = append(x.Parts, p)
	}
	if x.Primary {
		x.Name = r.declared.primary
	} else if x.Constraint {
		x.Name = r.declared.unique[listKey(x.Columns())]
	}
	if !known {
		r.draft.Omit(ddl.ObjectIndex, name, ownCollation)
		return
	}
	r.draft.Keys = append(r.draft.Keys, x)
}

// sortedBy returns an index's term without its order and collation.
func sortedBy(term syntax.Tokens) syntax.Tokens {
	if term[len(term)-1:].Starts("ASC", "DESC") {
		term = term[:len(term)-1]
	}
	if len(term) > 2 && term[len(term)-2:].Starts("COLLATE") {
		term = term[:len(term)-2]
	}
	return term
}

func listKey(names []string) string { return strings.ToLower(strings.Join(names, "\x00")) }

// foreignKeysSQL gives the keys in the order of their declaration, and the parent's names as that spells them.
const foreignKeysSQL = `SELECT k.id, t.name, k."from", CASE WHEN k."to" IS NULL
			THEN (SELECT name FROM pragma_table_xinfo(t.name) WHERE pk = k.seq + 1)
			ELSE (SELECT name FROM pragma_table_xinfo(t.name) WHERE name = k."to" COLLATE NOCASE) END, k.on_delete, k.on_update
	FROM pragma_foreign_key_list(?) k LEFT JOIN sqlite_schema t ON t.type = 'table' AND t.name = k."table" COLLATE NOCASE ORDER BY k.id DESC, k.seq`

func (r *reader) foreignKeys(ctx context.Context) error {
	rows, err := tables.Texts(ctx, r.session, foreignKeysSQL, r.local.Name)
	action := func(rule string) ddl.Action { return ddl.Action(strings.TrimSuffix(rule, "NO ACTION")) }
	for i, group := range tables.Groups(rows) {
		var k ddl.ForeignKey
		if i < len(r.declared.references) {
			k = r.declared.references[i]
		}
		k.Parent = group[0][1]
		k.OnDelete, k.OnUpdate = action(group[0][4]), action(group[0][5])
		for _, row := range group {
			k.Columns, k.To = append(k.Columns, row[2]), append(k.To, row[3])
		}
		if k.Parent == "" || slices.Contains(k.To, "") {
			r.draft.Omit(ddl.ObjectForeignKey, r.draft.NameOf(k), "what it refers to does not exist")
			continue
		}
		r.draft.ForeignKeys = append(r.draft.ForeignKeys, k)
	}
	return err
}
