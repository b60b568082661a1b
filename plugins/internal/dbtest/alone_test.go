package dbtest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

func TestTableThatCannotBeCapturedStopsOnlyItself(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE loose (n int NOT NULL); CREATE TABLE gone (id int PRIMARY KEY); INSERT INTO loose VALUES (7)")
		odd := map[string]string{lite: "CREATE VIEW odd AS SELECT * FROM t", pg: "CREATE TABLE odd (id int PRIMARY KEY)", my: "CREATE TABLE odd (id int PRIMARY KEY) ENGINE = MyISAM"}
		if d.kind == pg {
			d.asSuperuser().sql(odd[pg])
		} else {
			d.sql(odd[d.kind])
		}
		f := d.feed()
		f.restart(settings{"tables": []string{"loose", "odd", "gone", "t"}})
		f.want("")
		f.wantDoubts("loose odd")
		d.sql("INSERT INTO t VALUES (1, 'a'); DROP TABLE gone; CREATE UNIQUE INDEX n ON loose (n)")
		f.want("insert t 1,a; insert loose 7")
		f.wantDoubts("gone odd")

		f.restart(settings{"tables": []string{"t", "mistyped"}})
		wantError(t, f.try(-1), `"mistyped" does not exist`)
	})
}

func TestOversizeRowInACopyIsSetAside(t *testing.T) {
	d := open(t, lite)
	d.sql(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, v blob); INSERT INTO t VALUES (1, zeroblob(%d)), (2, NULL)", sdk.MaxRecord))
	r := d.reader(nil)
	if got := show(r.read()); got != "int:2 null" || len(r.Aside) != 1 || r.Aside[0].Row.Values[0].String() != "1" {
		t.Errorf("it sent %.100s, and set %d rows aside", got, len(r.Aside))
	}
}

func TestByteThatPostgresCannotConvert(t *testing.T) {
	d := open(t, pg)
	name := d.sql("SELECT current_database()") + "_windows"
	d.asSuperuser().sql("CREATE DATABASE " + name + " OWNER " + rig.DatabaseUser + " ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0")
	address, err := url.Parse(d.address)
	must(t, err)
	address.Path = "/" + name
	d.address = address.String()
	d.dial()
	d.sql("CREATE TABLE t (id text PRIMARY KEY, v text); INSERT INTO t VALUES ('1', 'a'), ('2', chr(129)), ('3' || chr(129), 'b'), ('4', chr(233))")
	f := d.feed()
	f.want("insert t 1,a; insert t 4,é")
	d.sql("INSERT INTO t VALUES ('5', 'c'), ('6', chr(157)), ('7', 'd')")
	f.want("insert t 5,c; insert t 7,d")
	var keys []string
	for _, a := range f.Aside {
		keys = append(keys, a.Row.Values[0].String())
		wantError(t, a.Reason, "WIN1252")
	}
	if got := strings.Join(keys, ","); got != "2,,6" {
		t.Errorf("it set aside %s", got)
	}
	d.sql("UPDATE t SET v = 'mended' WHERE id = '6'")
	f.want("update t 6,mended was 6,?")
}

func TestKeysThatSortAndCompareDifferently(t *testing.T) {
	d := open(t, pg)
	d.asSuperuser().sql("CREATE SCHEMA far; GRANT USAGE ON SCHEMA far TO PUBLIC; CREATE EXTENSION citext SCHEMA far; CREATE EXTENSION ltree SCHEMA far")
	const names = " SELECT (CASE i % 2 WHEN 0 THEN 'user' ELSE 'User' END || 1000 + i)"
	d.sql(`CREATE DOMAIN email AS far.citext; CREATE TABLE a (id far.citext PRIMARY KEY); CREATE TABLE b (id email PRIMARY KEY);
		CREATE TABLE c (id far.ltree PRIMARY KEY); CREATE TABLE d (id far.citext NOT NULL); CREATE UNIQUE INDEX ON d (id text_ops);
		INSERT INTO a` + names + " FROM generate_series(1, 200) i; INSERT INTO b TABLE a; INSERT INTO c SELECT id::text::far.ltree FROM a;" +
		"INSERT INTO d SELECT f FROM a, unnest(ARRAY[upper(id::text), lower(id::text), initcap(id::text)]) f")
	counts := map[string]int{}
	for _, run := range d.reader(nil).read() {
		counts[run.Table.Name] += run.Len()
	}
	if got := fmt.Sprint(counts); got != "map[a:200 b:200 c:200 d:600]" {
		t.Errorf("it copied %s", got)
	}
}

func TestSingleRunSaysWhenACopyIsDue(t *testing.T) {
	d := open(t, lite)
	d.sql(plainTable)
	f := d.feed(func(e *sdk.Env) { e.Once = true })
	f.reopen(settings{"every": 24 * time.Hour})
	f.read()
	if copies(f.read()) > 0 {
		t.Error("it was copied before it was due")
	}
	f.wantLog("next=")
	// The job starts a few seconds earlier than it did the day before.
	for entry, err := range f.Env.State(t.Context(), "copy/") {
		must(t, err)
		value := fmt.Appendf(nil, `{"round":%d,"done":true}`, time.Now().Add(30*time.Second-24*time.Hour).UnixNano())
		f.Store(sdk.Checkpoint{State: map[string][]byte{entry.Key: value}})
		break
	}
	if copies(f.read()) != 1 {
		t.Error("it was not copied when it was all but due")
	}
}
