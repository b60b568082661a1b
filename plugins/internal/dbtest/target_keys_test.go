package dbtest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

const keyRows = "SELECT k, v FROM t ORDER BY v"

// looseTables lists, for each database, tables t that take "ab" for another text.
var looseTables = map[string][]struct{ create, other string }{
	lite: {
		{"CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, v int)", "AB"},
		{"CREATE TABLE t (k text COLLATE RTRIM PRIMARY KEY, v int) WITHOUT ROWID", "ab "},
		{"CREATE TABLE t (k text, v int, PRIMARY KEY (k COLLATE NOCASE))", "AB"},
	},
	pg: {
		{"CREATE EXTENSION citext; CREATE TABLE t (k citext PRIMARY KEY, v int)", "AB"},
		{"CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level1', deterministic = false); CREATE TABLE t (k text COLLATE ci PRIMARY KEY, v int)", "áB"},
	},
	my: {
		{"CREATE TABLE t (k varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PRIMARY KEY, v int)", "áB"},
		{"CREATE TABLE t (k varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY, v int)", "ab "},
		{"CREATE TABLE t (k varchar(9), v int, PRIMARY KEY (k(2)))", "abc"},
	},
}

func eachLooseTable(t *testing.T, test func(t *testing.T, d *database, create, other string)) {
	for _, kind := range kinds {
		for i, table := range looseTables[kind] {
			t.Run(kind+strconv.Itoa(i), func(t *testing.T) {
				d := open(t, kind)
				if strings.Contains(table.create, "icu") && d.sql("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'") == "0" {
					t.Log("this server is built without ICU, so it can have no such table")
					return
				}
				d.sql(table.create)
				test(t, d, table.create, table.other)
			})
		}
	}
}

func TestKeysThatOnlyTheTargetTakesAsEqual(t *testing.T) {
	eachLooseTable(t, func(_ *testing.T, d *database, _, other string) {
		const heading = "t: k* v"
		l := d.loader(nil).write(ofDatabase(heading, "ab,1", other+",2", "x,3"))
		l.wantAsideRows(other)
		for _, change := range []string{other + ",4", "update " + other + ",4", "update " + other + ",3 was x,3"} {
			l.write(ofDatabase(heading, "y,5", change, "update z,6")).wantAsideRows(other)
		}
		l.write(ofDatabase(heading, "delete "+other+",?", "delete y,?", "update w,7 was "+other+",2")).wantAside("")
		d.want(keyRows, "ab,1 x,3 z,6 w,7")

		l.write(ofDatabase(heading, "update "+other+",1 was ab,1")).wantAside("")
		d.want(keyRows, other+",1 x,3 z,6 w,7")
		l.write(ofDatabase(heading, "ab,2", "delete "+other+",?")).wantAside("")
		d.want(keyRows, "ab,2 x,3 z,6 w,7")
	})
}

func TestSourceThatIgnoresTheSameDifference(t *testing.T) {
	eachLooseTable(t, func(t *testing.T, d *database, create, other string) {
		if other == "abc" || strings.Contains(create, "(k COLLATE") {
			// Only the index is loose, so no lookup finds the other spelling.
			return
		}
		source := open(t, d.kind)
		source.sql(create + "; INSERT INTO t VALUES ('" + other + "', 2), ('x', 3)")
		d.sql("INSERT INTO t VALUES ('ab', 1)")
		m := source.mirror(d, nil)
		m.same(keyRows, other+",2 x,3")
		source.sql("UPDATE t SET k = 'ab' WHERE v = 2")
		m.same(keyRows, "ab,2 x,3")
		d.sql("UPDATE t SET k = '" + other + "' WHERE v = 2")
		source.sql("DELETE FROM t WHERE v = 2")
		m.same(keyRows, "x,3")
	})
}

func TestKeyThatMatchesSeveralRows(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int, v varchar(9)); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'a'), (2, 'b'), (3, 'a'), (3, 'b'), (4, 'a'), (5, 'a')")
		l := d.loader(nil).write(records(plainHeading, "1,x", "4,x", "6,x", "delete 2,?", "delete 5,?", "update 7,x was 3,?"))
		l.wantAsideRows("1", "2", "7")
		d.want(plainRows+", v", "1,a 1,b 2,a 2,b 3,a 3,b 4,x 6,x")
	})
}

func TestKeyChangeOntoARowKeepsChildren(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable + `; CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES t (id) ON UPDATE CASCADE ON DELETE CASCADE);
			CREATE TABLE part (p int PRIMARY KEY, FOREIGN KEY (p) REFERENCES t (id) ON UPDATE CASCADE ON DELETE CASCADE);
			INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'a'); INSERT INTO c VALUES (7, 1), (8, 3); INSERT INTO part VALUES (1), (2)`)
		d.loader(nil).write(ofDatabase(plainHeading, "update 2,a was 1,a")).wantAside("")
		d.want(plainRows, "2,a 3,a")
		d.want("SELECT * FROM c ORDER BY id", "7,2 8,3")
		d.want("SELECT * FROM part", "2")

		// This change of key loses its new row to a later change.
		l := d.loader(settings{"conflict": "newest"})
		l.mark.Stream = "other"
		l.write(versioned(30, "b", "update 2,later"), versioned(20, "a", "update 2,a was 3,a")).wantAside("")
		d.want(plainRows, "2,later")
		d.want("SELECT * FROM c ORDER BY id", "7,2 8,2")
	})
}

func TestGatheredKeysThatCollide(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		l, log := d.loggingLoader(settings{"conflict": "arrival", "create": true}, "a", "b")
		from := func(origin string, rows ...string) {
			t.Helper()
			must(t, l.sink.Write(t.Context(), l.mark, &sdk.Batch{Rows: []*sdk.Rows{ofDatabase(plainHeading, rows...)}, Origin: origin}))
			l.mark.Seq++
		}
		from("a", "1,a", "2,shared", "3,a", "4,a")
		if !strings.Contains(log.String(), "may overwrite each other") {
			t.Errorf("the log has no warning of the new table's key:\n%s", log)
		}
		from("a", "1,again", "delete 3,?", "update 6,a was 4,a")
		from("b", "2,shared", "update 2,edited", "3,b", "4,b", "5,b")
		l.wantDoubts()
		from("b", "6,b")
		l.wantDoubts(`t: rows from "b" have overwritten rows from "a"`)
		d.want(plainRows, "1,again 2,edited 3,b 4,b 5,b 6,b")

		must(t, l.sink.(sdk.Detacher).Detach(t.Context(), false))
		if left := d.leftovers(); left != "" {
			t.Errorf("detaching left %s", left)
		}
	})
}

func TestFrozenOwnersAreRead(t *testing.T) {
	script, err := os.ReadFile("../../../testdata/v2/owners/sqlite.sql")
	must(t, err)
	d := open(t, lite)
	d.sql(string(script))
	l, _ := d.loggingLoader(settings{"conflict": "arrival"}, "a", "local")
	l.write(ofDatabase(plainHeading, "1,b")).wantDoubts(`rows from "local" have overwritten rows from "a"`)
}
