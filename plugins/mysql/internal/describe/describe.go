// Package describe reads a table's schema from MySQL and MariaDB. It goes by SHOW CREATE TABLE: information_schema
// garbles text and bytes in defaults and checks, and hides a foreign key's actions from an account that may only read.
package describe

import (
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
)

var lexer = syntax.Lexer{Engine: ddl.MySQL, Escapes: true}

// Definition adds what SHOW CREATE TABLE says to a draft that has its columns and their types.
func Definition(d *draft.Table, statement string) {
	rest := lexer.Lex(statement)
	rest.Until("(")
	items := rest.Bracketed()
	for _, item := range items.Split() {
		name := ""
		if item.Take("CONSTRAINT") {
			name = item.Next().Text
		}
		switch {
		case item.Take("CHECK"):
			addCheck(d, name, item)
		case item.Take("FOREIGN KEY"):
			addForeignKey(d, name, item)
		case item.Take("FULLTEXT KEY", "SPATIAL KEY", "VECTOR KEY"):
			d.Omit(ddl.ObjectIndex, item.Next().Text, "it is a full-text, spatial or vector index")
		case item.Starts("PRIMARY KEY", "UNIQUE KEY", "KEY"):
			addIndex(d, item)
		case item.Starts("PERIOD FOR"):
			d.Omit(ddl.ObjectProperty, "PERIOD", draft.IsPlain)
		default:
			addColumn(d, item)
		}
	}
	if hasComments(items) || rest.Has("COMMENT") {
		d.Omit(ddl.ObjectProperty, "comments", draft.IsComment)
	}
	if rest.Has("PARTITION BY") {
		d.Omit(ddl.ObjectProperty, "partitioning", draft.IsPlain)
	}
	if rest.Has("WITH SYSTEM VERSIONING") {
		d.Omit(ddl.ObjectProperty, "system versioning", draft.IsPlain)
	}
}

// hasComments passes over xflow's own, which are part of a type.
func hasComments(items syntax.Tokens) bool {
	rest, found := items.After("COMMENT")
	return found && (!strings.HasPrefix(rest.Next().Text, "xflow:") || hasComments(rest))
}

// afterDefault are the words that may follow a column's default.
var afterDefault = []string{"ON UPDATE", "AUTO_INCREMENT", "COMMENT", "CHECK", "INVISIBLE", "WITHOUT", "STORAGE", "COLUMN_FORMAT", "NOT SECONDARY", "REF_SYSTEM_ID"}

func addColumn(d *draft.Table, item syntax.Tokens) {
	name := item.Next().Text
	c := d.Column(name)
	if c == nil {
		d.Unsent = append(d.Unsent, name)
	}
	// MariaDB's JSON is text with such a check.
	if check, ok := item.After("CHECK"); ok && (c == nil || c.Type.Kind != ddl.JSON || !check.Starts("( json_valid")) {
		addCheck(d, name+"_check", check)
	}
	if c == nil {
		return
	}
	if rest, ok := item.After("GENERATED ALWAYS AS"); ok {
		d.Fillings[name] = rest.Item()
		c.Generated = &ddl.Generated{Stored: rest.Has("STORED")}
	} else if rest, ok := item.After("DEFAULT"); ok {
		d.Fillings[name] = rest.Until(afterDefault...)
	}
	if item.Has("AUTO_INCREMENT") {
		c.Identity = &ddl.Identity{Start: 1, Step: 1}
	}
	c.OnUpdateNow = item.Has("ON UPDATE")
	if item.Has("INVISIBLE") {
		d.Differ(ddl.ObjectType, name, "the column is not INVISIBLE")
	}
}

func addCheck(d *draft.Table, name string, item syntax.Tokens) {
	sql := item.Item()
	if item.Has("NOT ENFORCED") {
		d.Omit(ddl.ObjectCheck, name, draft.IsUnenforced)
		return
	}
	d.Conditions = append(d.Conditions, draft.Check{Check: ddl.Check{Name: name}, SQL: sql})
}

func addForeignKey(d *draft.Table, name string, item syntax.Tokens) {
	k := ddl.ForeignKey{Name: name, Columns: item.Names()}
	item.Take("REFERENCES")
	k.Parent = item.Next().Text
	if item.Starts(".") {
		d.Omit(ddl.ObjectForeignKey, name, "it refers to a table in another database")
		return
	}
	k.To = item.Names()
	k.OnDelete, k.OnUpdate = action(item, "ON DELETE"), action(item, "ON UPDATE")
	d.ForeignKeys = append(d.ForeignKeys, k)
}

func action(item syntax.Tokens, event string) ddl.Action {
	rest, _ := item.After(event)
	for _, a := range []ddl.Action{ddl.Cascade, ddl.SetNull, ddl.Restrict} {
		if rest.Starts(string(a)) {
			return a
		}
	}
	// InnoDB takes SET DEFAULT for NO ACTION.
	return ""
}

func addIndex(d *draft.Table, item syntax.Tokens) {
	var x draft.Index
	x.Primary = item.Take("PRIMARY")
	x.Unique = x.Primary || item.Take("UNIQUE")
	item.Take("KEY")
	if !x.Primary {
		x.Name = item.Next().Text
	}
	item.Until("(")
	for _, term := range item.Bracketed().Split() {
		p := ddl.Part{Descending: term.Has("DESC")}
		if term.Has("WITHOUT OVERLAPS") {
			d.Omit(ddl.ObjectIndex, x.Name, "it is WITHOUT OVERLAPS")
			return
		}
		if term.Starts("(") {
			x.Exprs = append(x.Exprs, term.Item())
		} else {
			p.Column = term.Next().Text
			length := term.Bracketed()
			p.Prefix, _ = strconv.Atoi(length.Next().Text)
		}
		x.Parts = append(x.Parts, p)
	}
	x.Constraint = x.Unique && x.Exprs == nil
	if item.Has("INVISIBLE", "IGNORED") {
		d.Differ(ddl.ObjectIndex, x.Name, "it is not hidden from the optimiser")
	}
	d.Keys = append(d.Keys, x)
}
