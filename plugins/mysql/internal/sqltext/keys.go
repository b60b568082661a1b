package sqltext

import "strings"

// A Rule is what a foreign key does to the children of a row that is deleted or updated.
type Rule uint8

// The rules.
const (
	// Restrict does nothing to them.
	Restrict Rule = iota
	Cascade
	SetNull
	// Other is one that InnoDB does not have, and may do anything.
	Other
)

// A ForeignKey leads from a child table to a parent.
type ForeignKey struct {
	Child, Parent Name
	// Columns are the child's, and To the parent's.
	Columns, To        []string
	OnDelete, OnUpdate Rule
}

// ForeignKeys returns those in what SHOW CREATE TABLE says of a table.
func ForeignKeys(table Name, definition string) (keys []ForeignKey) {
	t := lex(definition, 0)
	t.seek("(")
	for _, part := range t.split() {
		if !part.seek("FOREIGN KEY") {
			continue
		}
		key := ForeignKey{Child: table, Columns: part.columns()}
		part.seek("REFERENCES")
		key.Parent = part.name(table.Database)
		key.To = part.columns()
		key.OnDelete = part.rule("ON DELETE")
		key.OnUpdate = part.rule("ON UPDATE")
		keys = append(keys, key)
	}
	return keys
}

// columns removes a list of names in brackets.
func (t *tokens) columns() (list []string) {
	for t.take("(", ",") {
		list = append(list, t.word())
	}
	t.take(")")
	return list
}

func (t tokens) rule(event string) Rule {
	switch {
	case !t.seek(event) || t.starts("RESTRICT", "NO ACTION"):
		return Restrict
	case t.starts("CASCADE"):
		return Cascade
	case t.starts("SET NULL"):
		return SetNull
	}
	return Other
}

// Quote returns a name as a statement has it.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
