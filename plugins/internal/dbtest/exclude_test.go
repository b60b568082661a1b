package dbtest

import (
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// feedWith returns a block that has some settings.
func (d *database) feedWith(s settings) *feed {
	f := d.feed()
	f.restart(s)
	return f
}

func merged(all ...settings) settings {
	s := settings{}
	for _, one := range all {
		maps.Copy(s, one)
	}
	return s
}

func tablesOf(runs []*sdk.Rows) string {
	var list []string
	for _, run := range runs {
		list = append(list, run.Table.Name)
	}
	return strings.Join(list, " ")
}

// scan returns a table's rows as a comparison reads them.
func (r *reader) scan(table string) (runs []*sdk.Rows) {
	r.db.t.Helper()
	other := &reader{db: r.db}
	must(r.db.t, r.source.(sdk.Scanner).Scan(r.db.t.Context(), sdk.Table{Name: table}, func(run *sdk.Rows) error {
		other.take(&sdk.Batch{Rows: []*sdk.Rows{run}})
		return nil
	}))
	return other.runs
}

// eachMode runs a test in every mode of every database. Tables need a number v that rises.
func eachMode(t *testing.T, test func(*testing.T, *database, settings)) {
	for _, mode := range []settings{{"mode": "copy"}, {"mode": "changes"}, {"mode": "cursor", "cursor": "v"}, {"mode": "log"}} {
		for _, kind := range kinds {
			if kind != lite || mode["mode"] != "log" {
				t.Run(fmt.Sprint(mode["mode"], "/", kind), func(t *testing.T) {
					t.Parallel()
					test(t, open(t, kind), mode)
				})
			}
		}
	}
}

func TestPatternsChooseTables(t *testing.T) {
	d := open(t, lite)
	for _, name := range []string{"inv", "Inv_line", "inv/old", "_inv_gho", "sorgho", "a[1]", "a1", "tbl_c"} {
		d.sql(`CREATE TABLE "` + name + `" (id int PRIMARY KEY)`)
	}
	d.sql("CREATE VIEW inv_view AS SELECT * FROM inv")
	alias := settings{"customers": settings{"table": "tbl_c"}}
	for _, c := range []struct{ tables, exclude, want string }{
		{"inv*", "", "Inv_line inv inv/old"},
		{"inv_* inv_view", "", "Inv_line inv_view"},
		{"a[1]", "", "a[1]"},
		{"a[0-9]", "", "a1"},
		{"cust*", "", "customers"},
		{"*gho", "_*_gho", "sorgho"},
		{"inv* inv", "i*", "inv"},
		{"inv*", "InvLine", "inv inv/old"},
		{"", "*inv* a* customers", "sorgho"},
	} {
		r := d.reader(settings{"tables": strings.Fields(c.tables), "exclude": strings.Fields(c.exclude), "alias": alias})
		if got := tablesOf(r.read()); got != c.want || tablesOf(r.scan("")) != c.want {
			t.Errorf("%+v copies %q and lists %q", c, got, tablesOf(r.scan("")))
		}
	}
	wantError(t, d.reader(settings{"tables": []string{"*view"}}).try(-1), `"*view" matches no table`)
	f := d.feedWith(settings{"mode": "copy", "exclude": []string{"secrts"}})
	f.read()
	f.wantLog("matches no table")
}

func TestATableThatComesToMatchIsPickedUp(t *testing.T) {
	eachMode(t, func(t *testing.T, d *database, mode settings) {
		d.sql("CREATE TABLE a1 (id int PRIMARY KEY, v int)")
		given := merged(mode, settings{"tables": []string{"a*", "b*"}, "exclude": []string{"*_gho"}})
		f := d.feedWith(given)
		f.read()
		if got := f.tablesInDoubt(); got != "b*" {
			t.Errorf("the doubts are about %q", got)
		}
		d.sql("CREATE TABLE b1 (id int PRIMARY KEY, v int); CREATE TABLE b_gho (id int PRIMARY KEY); INSERT INTO b1 VALUES (1, 1); INSERT INTO b_gho VALUES (1)")
		f.edit(given)
		f.want("insert b1 1,1")
		if got := f.tablesInDoubt(); got != "" {
			t.Errorf("the doubts are about %q", got)
		}
	})
}

// edit stops the block, and starts it with other settings.
func (f *feed) edit(s settings) {
	if closer, ok := f.source.(io.Closer); ok {
		must(f.db.t, closer.Close())
	}
	f.restart(s)
}

// buffered returns all that the triggers' buffers hold.
func (d *database) buffered() (all string) {
	for name := range strings.FieldsSeq(d.leftovers()) {
		if !strings.HasPrefix(name, "xflow_buffer") {
			continue
		}
		// Indexes and functions have such names too.
		if rows, err := d.query("SELECT * FROM " + name); err == nil {
			all += fmt.Sprint(rows)
		}
	}
	return all
}

const usersTable = "CREATE TABLE users (id int PRIMARY KEY, password varchar(20) UNIQUE, name varchar(20), v int); "

func TestExcludedColumnsStayAtTheSource(t *testing.T) {
	eachMode(t, func(t *testing.T, d *database, mode settings) {
		d.sql(usersTable + "INSERT INTO users VALUES (1, 'hush1', 'a', 1), (2, 'hush2', 'b', 2)")
		m := &mirror{d.feedWith(merged(mode, settings{"exclude_columns": []string{"*.Pass_Word"}})), open(t, lite).loader(settings{"create": true})}
		m.sync().to.db.want("SELECT * FROM users", "1,a,1 2,b,2")
		if mode["mode"] != "copy" {
			d.sql("INSERT INTO users VALUES (3, 'hush3', 'c', 3); UPDATE users SET password = 'hush4', name = 'A', v = 4 WHERE id = 1")
			if held := d.buffered(); strings.Contains(held, "hush") || (held == "") == (mode["mode"] == "changes") {
				t.Errorf("the buffer holds %q", held)
			}
			m.same("SELECT id, name, v FROM users ORDER BY id", "1,A,4 2,b,2 3,c,3")
		}
		if all := show(m.runs) + show(m.scan("users")) + m.log.String() + fmt.Sprint(m.State); strings.Contains(all, "hush") {
			t.Errorf("the column got out:\n%s", all)
		}

		// Once it is no longer excluded, the target gets it for every row.
		m.to.db.sql("ALTER TABLE users ADD password text")
		m.edit(mode)
		m.sync().to.db.want("SELECT password FROM users WHERE id = 2", "hush2")
		m.edit(merged(mode, settings{"exclude_columns": []string{"users.password"}}))
		m.sync()
		d.sql("UPDATE users SET password = 'hush5', v = 5 WHERE id = 2")
		if got := d.buffered() + m.ops(); strings.Contains(got, "hush5") {
			t.Errorf("the column got out: %s", got)
		}
		if mode["mode"] != "copy" {
			m.edit(mode)
			m.sync().to.db.want("SELECT password FROM users WHERE id = 2", "hush5")
		}
		if got := m.Doubts(); len(got) > 0 {
			t.Errorf("there are doubts: %v", got)
		}
	})
}

func TestExclusionsFailClosed(t *testing.T) {
	d := open(t, lite)
	d.sql(usersTable + "CREATE TABLE admins (id int PRIMARY KEY, password text); INSERT INTO users VALUES (1, 'hush', 'a', 1)")
	excluding := func(entries ...string) settings { return settings{"mode": "copy", "exclude_columns": entries} }
	for entry, want := range map[string]string{"users.pasword": "matches no column", "user.password": "matches no column", "*.id": "is in the key"} {
		r := d.reader(excluding(entry))
		wantError(t, r.try(-1), want)
		if len(r.runs) > 0 {
			t.Errorf("with %s, rows were sent", entry)
		}
	}
	_, err := sdktest.Open[sdk.Source](sdktest.NewHost(t), d.extract, d.settings(excluding("password")))
	wantError(t, err, "not a table and a column")

	alias := settings{"alias": settings{"people": settings{"table": "users", "columns": settings{"secret": "password"}}}}
	query := settings{"query": "SELECT * FROM users -- all", "name": "people"}
	for _, given := range []settings{
		merged(alias, excluding("people.secret")), merged(alias, excluding("users.secret")),
		merged(alias, excluding("people.pass*")), merged(query, excluding("people.password")),
	} {
		if got := show(d.reader(given).read()); got != `int:1 text:"a" int:1` {
			t.Errorf("%v sends %s", given, got)
		}
	}

	r := d.reader(excluding("*s.password"))
	r.read()
	d.sql("ALTER TABLE users RENAME password TO pwd")
	wantError(t, r.try(-1), `"pwd"`, "under a new name")
	d.sql("ALTER TABLE users ADD password text")
	wantError(t, r.try(-1), `"pwd"`, "under a new name")
	r.reopen(excluding("*s.password", "users.pwd"))
	r.read()
	d.sql("ALTER TABLE admins RENAME TO staff")
	wantError(t, r.try(-1), `"staff" may be "admins"`)
	r.reopen(merged(excluding("*s.password", "users.pwd"), settings{"tables": []string{"*", "staff"}}))
	if got := tablesOf(r.read()); got != "staff" {
		t.Errorf("it copied %q", got)
	}
}

func TestExcludingAColumnInMidCopy(t *testing.T) {
	for _, key := range []string{"", " PRIMARY KEY"} {
		d := open(t, lite)
		d.sql("CREATE TABLE t (id int" + key + ", secret text); INSERT INTO t VALUES " + series(9, ",", "(#, 'hush')"))
		r := d.reader(nil)
		r.Env.Batch.Rows = 2
		wantError(t, r.try(2), "crash")
		r.reopen(settings{"exclude_columns": []string{"t.secret"}})
		runs := r.read()
		if !runs[0].Abort || runs[0].File.ID != r.runs[0].File.ID || strings.Contains(show(runs), "hush") {
			t.Fatalf("the copy went on with %s", show(runs))
		}
		wantFile(t, runs[1:], "t", 9)
	}
}

func TestPostgresTriggersLeaveOutARenamedColumn(t *testing.T) {
	d := open(t, pg)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, secret text, "it's ""v""%" text, w int) PARTITION BY RANGE (id);
		CREATE TABLE low (w int, "it's ""v""%" text, secret text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION low DEFAULT`)
	f := d.feedWith(settings{"exclude_columns": []string{"t.secret"}})
	f.read()
	d.sql(`INSERT INTO t VALUES (1, 'hush', 'a', 0); UPDATE t SET w = 1`)
	f.want("insert t 1,a,0; update t 1,a,1 was 1,a,0")
	d.sql("TRUNCATE low")
	f.want("delete t 1,a,1")

	d.sql("ALTER TABLE t ALTER w TYPE bigint; INSERT INTO t VALUES (3, 'hush', 'c', 5000000000)")

	// This writer's catalogue is older than the changes.
	old := d.another()
	old.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	d.sql("ALTER TABLE t RENAME secret TO plain; ALTER TABLE t DROP w; ALTER TABLE t RENAME id TO n")
	old.sql("INSERT INTO t VALUES (2, 'hush', 'b'); COMMIT")
	if held := d.buffered(); strings.Contains(held, "hush") || !strings.Contains(held, "(5000000000,c,3)") || !strings.Contains(held, "(b,2)") {
		t.Errorf("the buffer holds %s", held)
	}
	wantError(t, f.try(-1), "matches no column")
	must(t, f.source.(sdk.Detacher).Detach(t.Context(), true))
	if left := d.leftovers(); left != "" {
		t.Errorf("detach left %s", left)
	}
}

func TestAnExcludedColumnsIndexStillCounts(t *testing.T) {
	for kind, statement := range map[string]string{
		lite: "REPLACE INTO users VALUES (3, 'x', 'c', 3)",
		my:   "UPDATE IGNORE users SET password = 'x', name = 'lost' WHERE id = 2",
	} {
		d := open(t, kind)
		d.sql(usersTable + "INSERT INTO users VALUES (1, 'x', 'a', 1), (2, 'y', 'b', 2)")
		m := &mirror{d.feedWith(settings{"exclude_columns": []string{"users.password"}}), open(t, lite).loader(settings{"create": true})}
		m.sync()
		d.sql(statement)
		const names = "SELECT id, name FROM users ORDER BY id"
		m.same(names, d.sql(names))
	}
}

func TestTwoWayWithAnExcludedColumn(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		north, south := peer{d, "north"}, peer{open(d.t, d.kind), "south"}
		north.sql(usersTable + "INSERT INTO users VALUES (1, 'n', 'a', 1)")
		south.sql(usersTable + "INSERT INTO users VALUES (1, 's', 'a', 1)")
		there, back := north.link("p", south, "newest"), south.link("p", north, "newest")
		for _, m := range []*mirror{there, back} {
			m.edit(settings{"exclude_columns": []string{"users.password"}})
		}
		settle(there, back)
		north.sql("UPDATE users SET name = 'b'")
		settle(there, back)
		south.want("SELECT * FROM users", "1,s,b,1")
		north.want("SELECT * FROM users", "1,n,b,1")
	})
}
