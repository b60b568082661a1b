package dbtest

import (
	"slices"
	"strings"
)

// contents returns a table's rows, in an order that no collation has a say in.
func (d *database) contents(table string) string {
	d.t.Helper()
	rows := strings.Fields(d.sql("SELECT * FROM " + table))
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// follows runs each statement at the source, and wants some tables equal after it, with no doubt raised.
func (m *mirror) follows(tables string, statements ...string) {
	m.db.t.Helper()
	for _, statement := range statements {
		m.db.sql(statement)
		m.sync().wantEqual(tables, statement)
	}
}

func (m *mirror) wantEqual(tables, after string) {
	m.db.t.Helper()
	m.to.wantAside("")
	for table := range strings.FieldsSeq(tables) {
		if got, want := m.to.db.contents(table), m.db.contents(table); got != want {
			m.db.t.Fatalf("after %s\nthe target's %s has %s\nwant %s\n%s", after, table, got, want, &m.log)
		}
	}
	if doubts := m.Doubts(); len(doubts) > 0 {
		m.db.t.Fatalf("after %s there are doubts: %v", after, doubts)
	}
}

// tablesInDoubt returns their names in order, with spaces between.
func (f *feed) tablesInDoubt() string {
	var names []string
	for _, doubt := range f.Doubts() {
		names = append(names, doubt.Table)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func (d *database) runsMariaDB() bool {
	return strings.Contains(d.sql("SELECT version()"), "MariaDB")
}
