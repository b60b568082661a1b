package describe

import (
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
)

// declarations are what a CREATE TABLE says of its keys, and no pragma does.
type declarations struct {
	// primary is the primary key's name, and unique has those of unique constraints by the [listKey] of their columns.
	primary string
	unique  map[string]string
	// references has the name and the deferral of each foreign key, in their order.
	references []ddl.ForeignKey
	// counted is set for AUTOINCREMENT.
	counted bool
}

// declare also gives d the statement's checks, collations and generating expressions.
func declare(d *draft.Table, statement string) declarations {
	all := declarations{unique: map[string]string{}}
	rest := lexer.Lex(statement)
	rest.Until("(")
	for _, item := range rest.Bracketed().Split() {
		column := ""
		if !item.Starts("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN") {
			column = item.Next().Text
		}
		all.read(d, column, item)
	}
	if rest.Has("STRICT") {
		d.Omit(ddl.ObjectProperty, "STRICT", draft.IsPlain)
	}
	return all
}

// read takes the constraints of a column, or of the table if that is "".
func (all *declarations) read(d *draft.Table, column string, item syntax.Tokens) {
	for len(item) > 0 {
		name := ""
		if item.Take("CONSTRAINT") {
			name = item.Next().Text
		}
		if item.Take("FOREIGN KEY") {
			item.Item()
		}
		switch {
		case item.Take("CHECK"):
			if name == "" && column != "" {
				name = d.Name + "_" + column + "_check"
			}
			d.Conditions = append(d.Conditions, draft.Check{Check: ddl.Check{Name: name}, SQL: item.Item()})
		case item.Take("PRIMARY KEY"):
			all.primary = name
			all.counted = all.counted || item.Bracketed().Has("AUTOINCREMENT")
		case item.Take("AUTOINCREMENT"):
			all.counted = true
		case item.Take("UNIQUE"):
			columns := item.Names()
			if columns == nil {
				columns = []string{column}
			}
			all.unique[listKey(columns)] = name
		case item.Take("REFERENCES"):
			all.references = append(all.references, ddl.ForeignKey{Name: name})
			item.Next()
		case item.Take("NOT DEFERRABLE", "ON CONFLICT ABORT"):
		// Without INITIALLY DEFERRED, SQLite checks at once.
		case len(all.references) > 0 && item.Take("DEFERRABLE INITIALLY DEFERRED"):
			all.references[len(all.references)-1].Deferral = ddl.Deferred
		case item.Take("ON CONFLICT"):
			d.Omit(ddl.ObjectProperty, "ON CONFLICT "+strings.ToUpper(item.Next().Text), "a row that breaks the constraint is refused instead")
		case item.Take("COLLATE"):
			collate(d, column, item.Next().Text)
		case item.Take("AS"):
			d.Fillings[column] = item.Item()
		default:
			item.Item()
		}
	}
}

func collate(d *draft.Table, column, name string) {
	c := d.Column(column)
	if c == nil {
		return
	}
	var builtIn bool
	if c.Collation, builtIn = collations[strings.ToUpper(name)]; !builtIn {
		d.Omit(ddl.ObjectCollation, column, ownCollation)
	}
}
