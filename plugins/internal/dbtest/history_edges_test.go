package dbtest

import (
	"os"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestNoChangeTakesThePlaceOfAnother(t *testing.T) {
	t.Parallel()
	const heading = "t: id* v"
	t.Run("from a sender that gave no times", func(t *testing.T) {
		d := open(t, lite)
		l := d.loader(keepsHistory).write(ofDatabase(heading, "1,a", "update 1,b was 1,a", "update 1,c was 1,b"))
		l.write(at(0, ofDatabase(heading, "update 1,d was 1,c")))
		d.wantVersions("1:a,b,c,d")
	})
	t.Run("from a node whose clock is ahead", func(t *testing.T) {
		d := open(t, lite)
		l, _ := d.loggingLoader(merged(keepsHistory, settings{"conflict": "arrival"}), "a", "b")
		from := func(origin string, run *sdk.Rows) {
			must(t, l.sink.Write(t.Context(), l.mark, &sdk.Batch{Rows: []*sdk.Rows{run}, Origin: origin}))
			l.mark.Seq++
		}
		from("a", at(30, ofDatabase(heading, "1,a", "update 1,b was 1,a")))
		from("b", at(0, ofDatabase(heading, "update 1,c was 1,b")))
		d.wantVersions("1:a,b,c")
	})
	t.Run("in a table that is renamed", func(t *testing.T) {
		d := open(t, lite)
		l := d.loader(keepsHistory).write(at(30, ofDatabase("u: id* v", "1,a", "update 1,b was 1,a")))
		d.sql("ALTER TABLE u RENAME TO t")
		l.write(at(30, ofDatabase(heading, "update 1,c was 1,b")))
		d.wantVersions("1:a,b,c")
	})
}

func TestRetriesInAHistory(t *testing.T) {
	t.Parallel()
	d := open(t, lite)
	d.sql(`CREATE TABLE p (name text PRIMARY KEY); INSERT INTO p VALUES ('a'), ('b');
		CREATE TABLE t (id int, v text REFERENCES p, valid_from datetime, valid_to datetime)`)
	const heading = "t: id* v"
	l := d.loader(settings{"history": true}).write(at(0, ofDatabase(heading, "1,a", "2,a")))
	refused := at(10, ofDatabase(heading, "update 1,x was 1,a", "update 3,x was 2,a"))
	l.write(refused).wantAsideRows("1", "3")

	// A fresh copy brings the row under its new key, as it has since become.
	l.write(ofDatabase(heading, "3,b"))
	d.sql("INSERT INTO p VALUES ('x')")
	refused.Retried = true
	l.write(refused).wantAside("")
	d.wantVersions("1:a,x 2:a. 3:b")
	d.want("SELECT substr(valid_from, 12, 8) FROM t WHERE v = 'x'", "12:00:10")
}

func TestValuesThatDescribeAChangeMakeVersions(t *testing.T) {
	t.Parallel()
	d := open(t, lite)
	changes := func(rows ...string) *sdk.Rows {
		run := ofDatabase("t: id* v", rows...)
		run.Table.Columns[1].SetOfChange()
		return run
	}
	l := d.loader(keepsHistory).write(at(0, changes("1,a", "update 1,b was 1,?", "update 1,b was 1,?")))
	// A copy cannot know them.
	l.write(changes("1,NULL"))
	d.wantVersions("1:a,b")
}

func TestFrozenClockIsRead(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("../../../testdata/v2/history/sqlite.sql")
	must(t, err)
	d := open(t, lite)
	d.sql(string(script))
	// Version b is a change's, and stays. Version q is a copy's, and gives way.
	d.loader(keepsHistory).write(at(-60, ofDatabase("t: id* v", "update 1,c was 1,b", "update 2,q was 2,p")))
	d.wantVersions("1:a,b,c 2:p,q")
}
