package difftest

import (
	"fmt"
	"slices"
	"strings"
)

// A dialect is one database's SQL. Where it says template, the text is for [writer.sql].
type dialect interface {
	// prelude returns the statements that an empty database needs first.
	prelude() []string
	// create returns the statements that make a table.
	create(t table) []string
	// link returns those that add its foreign key and its trigger, once every table exists.
	link(t table) []string

	quote(text string) string
	bytes(hex string) string
	// insertIgnoring makes an INSERT that skips rows which clash, from its text after that word.
	insertIgnoring(t table, rest string) string
	// dropCapture is the template of a query for the statements that drop xflow's triggers.
	dropCapture() string
	writings() []writing
	alterations() []alteration

	// listTables is a query for the names of the tables.
	listTables() string
	// selectAll is a query for a table's own rows.
	selectAll(table string) string
}

var dialects = map[Kind]dialect{SQLite: sqlite{}, Postgres: postgres{}, MySQL: mysql{}}

// schema returns the statements that prepare one end of a case.
func (c *Case) schema(e end) []string {
	d := dialects[c.Pair.Kinds[e]]
	if e == target && c.create {
		return nil
	}
	statements := d.prelude()
	var links []string
	has := map[triggerKind]bool{}
	for _, t := range c.tables {
		t = t.at(e, c.Pair)
		statements = append(statements, d.create(t)...)
		links = append(links, d.link(t)...)
		has[t.trigger.kind] = true
	}
	if has[refuse] {
		statements = append(statements, "CREATE TABLE gate (closed int)")
	}
	if has[audit] {
		statements = append(statements, "CREATE TABLE audit (n int)")
	}
	return append(statements, links...)
}

// columnDefinitions lists a table's columns, given the types that differ between dialects.
func columnDefinitions(t table, id, extra string) []string {
	columns := []string{"id " + id + " NOT NULL"}
	if t.key == compositeKey {
		columns = append(columns, "k int NOT NULL")
	}
	columns = append(columns, "n int", t.text+" varchar(40)", "u int", "ref int", "x "+extra)
	if t.large {
		columns = append(columns, "doc text")
	}
	if t.generated {
		columns = append(columns, "g int GENERATED ALWAYS AS (n * 2) STORED")
	}
	for _, name := range t.added {
		columns = append(columns, name+" int")
	}
	return columns
}

// constraints lists a table's key and unique index, each followed by suffix.
func constraints(t table, suffix string) []string {
	list := []string{fmt.Sprintf("PRIMARY KEY (%s)%s", strings.Join(t.keyColumns(), ", "), suffix)}
	if t.unique {
		list = append(list, "UNIQUE (u)"+suffix)
	}
	return list
}

func createTable(name string, parts ...[]string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(slices.Concat(parts...), ", "))
}

func (r reference) clause() string {
	return fmt.Sprintf("FOREIGN KEY (ref) REFERENCES %s (id) ON DELETE %s ON UPDATE %s", r.parent, r.onDelete, r.onUpdate)
}

// sameKey is the condition, in a trigger, for the row that has the key of NEW.
func sameKey(t table) string {
	if t.key == compositeKey {
		return "id = NEW.id AND k = NEW.k"
	}
	return "id = NEW.id"
}

// refused is the condition of a refuse trigger.
const refused = "NEW.n % 5 = 0 AND EXISTS (SELECT 1 FROM gate)"

// tallyUpdate is what a tally trigger does.
func tallyUpdate(t table) string {
	return fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id = NEW.n %% %d", t.trigger.other, hotKeys)
}

func triggerName(t table) string { return t.trigger.prefix + "_" + t.name }

func standardQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
