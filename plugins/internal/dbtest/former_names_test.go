package dbtest

import (
	"slices"
	"strings"
	"testing"
)

// wantFormer reads, and compares the tables of the runs, each like "new<old", in order.
func (f *feed) wantFormer(want string) {
	f.db.t.Helper()
	var got []string
	for _, run := range f.read() {
		got = append(got, run.Table.Name+"<"+strings.Join(run.Table.FormerNames(), ","))
	}
	slices.Sort(got)
	if got := strings.Join(slices.Compact(got), " "); got != want {
		f.db.t.Errorf("the runs are of %q; want %q", got, want)
	}
}

func TestRenamedTablesCarryTheirFormerNames(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1)")
		f := d.feed()
		f.wantFormer("users<")
		d.sql("ALTER TABLE users RENAME TO users_old; CREATE TABLE users (id int PRIMARY KEY)")
		f.wantFormer("users< users_old<users")
		d.sql("ALTER TABLE users_old RENAME TO archive")
		f.wantFormer("archive<users,users_old")
		d.sql("INSERT INTO archive VALUES (2)")
		f.restart(nil)
		f.wantFormer("archive<users,users_old")
		d.sql("INSERT INTO archive VALUES (3)")
		f.restart(settings{"tables": []string{"archive"}})
		f.wantFormer("archive<")
	})
}

func TestFormerNameIsTheOneThatTravelled(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE u (id int PRIMARY KEY, mail text); INSERT INTO u VALUES (1, 'a')")
	f := d.feed()
	f.restart(settings{"alias": map[string]any{"users": map[string]any{"table": "u"}}})
	f.wantFormer("users<")
	// A rebuild leaves no trigger to tell the table by.
	d.sql("CREATE TABLE people (id int PRIMARY KEY, mail text); INSERT INTO people SELECT * FROM u; DROP TABLE u")
	f.wantFormer("people<users")
}
