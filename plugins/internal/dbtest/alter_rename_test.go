package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// wantOnlyTable wants each target to have one table, with a name and some ids, that a repair may delete from.
func (m *migration) wantOnlyTable(source, ids string) {
	t := m.db.t
	t.Helper()
	for _, f := range m.targets {
		local := source
		if f.settings["names"] == "lower" {
			local = strings.ToLower(source)
		}
		f.wantAside("")
		f.db.want(f.db.by(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'xflow%'`,
			`SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT LIKE 'xflow%'`,
			`SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name NOT LIKE 'xflow%'`), local)
		f.db.want("SELECT id FROM "+f.db.quoted(local)+" ORDER BY id", ids)
		match, err := f.sink.(sdk.Matcher).Match(t.Context(), ofDatabase(source+": id*"))
		must(t, err)
		if match.Ownership != sdk.OwnershipOwn {
			t.Errorf("%s: table %s is %s", f.db.kind, local, match.Ownership)
		}
	}
}

func (d *database) quoted(name string) string {
	return d.by(`"`+name+`"`, `"`+name+`"`, "`"+name+"`")
}

func TestARenamedTableKeepsItsRowsAndItsOwnerHoweverItIsSpelled(t *testing.T) {
	t.Parallel()
	eachMigration(t, 1, func(t *testing.T, m *migration) {
		d := m.db
		m.targets = append(m.targets, open(t, lite).follower(settings{"names": "lower"}))
		m.do("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (0)")
		former, ids := "t", "0"
		for i, name := range []string{"OrderLine", "order_line", "Order_Line"} {
			insert := func(table string, id int) string {
				ids += fmt.Sprint(" ", id)
				return fmt.Sprintf("INSERT INTO %s VALUES (%d)", d.quoted(table), id)
			}
			m.do(insert(former, 2*i+1), "ALTER TABLE "+d.quoted(former)+" RENAME TO spare", "ALTER TABLE spare RENAME TO "+d.quoted(name), insert(name, 2*i+2))
			m.wantOnlyTable(name, ids)
			former = name
		}
	})
}

// The rows of a table that is held arrive together, with all its renames.
func TestATableThatSkipsANameKeepsItsOwner(t *testing.T) {
	t.Parallel()
	for _, between := range []string{"other", "order_line"} {
		f := open(t, lite).follower(nil)
		m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{f}}
		m.do(`CREATE TABLE "OrderLine" (id int PRIMARY KEY); INSERT INTO "OrderLine" VALUES (1)`)
		m.db.sql(`INSERT INTO "OrderLine" VALUES (2); ALTER TABLE "OrderLine" RENAME TO ` + between)
		runs := m.read()
		m.db.sql("INSERT INTO " + between + " VALUES (3); ALTER TABLE " + between + " RENAME TO items")
		f.write(append(runs, m.read()...)...)
		m.wantOnlyTable("items", "1 2 3")
	}
}
