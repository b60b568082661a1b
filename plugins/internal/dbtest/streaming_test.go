package dbtest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// streamedRows are enough for a batch of them to be streamed.
const streamedRows = 1200

func newRows(first int) []string {
	rows := make([]string, streamedRows)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d,%d,2026-01-05,1", first+i, i%100)
	}
	return rows
}

func readingsFile(name string, rows ...string) *sdk.Rows {
	run := records("t: id* n due up", rows...)
	run.File, run.First, run.Last = &sdk.File{ID: name, Name: name, Size: 10}, true, true
	return run
}

// Each odd record is put amid new ones, and then first or last. They are loaded as one batch and as two that are too small to be streamed.
func TestStreamedRecordsEndAsOthersDo(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)")
	tables := 0
	load := func(rows []string, size int) (outcome string) {
		tables++
		name := fmt.Sprint("t", tables)
		d.sql("CREATE TABLE " + name + " (id serial PRIMARY KEY, n numeric(3) CHECK (n <> 500), due date, up int REFERENCES parent); INSERT INTO " + name + " VALUES (0, 7)")
		l := d.loader(nil)
		l.mark.Stream = name
		for some := range slices.Chunk(rows, size) {
			l.write(records(name+": id* n due up", some[:len(some)/2]...), records(name+": id* n due up", some[len(some)/2:]...))
		}
		for _, a := range l.Aside {
			outcome += fmt.Sprintf("%s:%s ", a.Row.Values[0], a.Column)
		}
		return outcome + d.sql("SELECT count(*), sum(hashtext(t::text)), nextval('"+name+"_id_seq') FROM "+name+" t")
	}
	for i, odd := range []string{
		"5000,1,2026-01-05,1", "5000,1000,2026-01-05,1", "NULL,1,2026-01-05,1", "5000,NaN,infinity,NULL", "5000,?,?,1",
		"5000,500,2026-01-05,1", "5000,1,2026-01-05,2", "0,8,2026-01-05,1", "700,999,2026-01-05,1", "delete 700,?,?,?",
	} {
		for _, at := range []int{streamedRows * 3 / 4, i % 2 * streamedRows} {
			rows := slices.Insert(newRows(1), at, odd)
			if got, want := load(rows, len(rows)), load(rows, streamedRows/2+1); got != want {
				t.Errorf("with %q at %d, one batch gives %q, and two give %q", odd, at, got, want)
			}
		}
	}
}

func TestStreamedRecordsAreNotUndoneByAnEarlierFilesRetry(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric(3), due date, up int, how text DEFAULT current_query())")
	l := d.loader(nil)
	l.write(readingsFile("early", "5,x,2026-01-05,1", "9000,x,2026-01-05,1")).wantAside("5:n 9000:n")
	l.write(readingsFile("between", "8000,1,2026-01-05,1"))
	l.write(readingsFile("late", newRows(1)...))
	d.want("SELECT count(*) FROM t WHERE how LIKE '%FORMAT binary%'", fmt.Sprint(streamedRows))

	retry := readingsFile("early", "5,555,2026-01-05,1", "9000,555,2026-01-05,1")
	retry.Retried = true
	l.write(retry)
	d.want("SELECT n FROM t WHERE id IN (5, 9000) ORDER BY id", "4 555")
}

func TestAFileThatWasSetAsideWholeIsNotStreamedOverLaterOnes(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric(3), due date, up int)")
	l := d.loader(nil)
	l.write(&sdk.Rows{File: &sdk.File{ID: "unread", Name: "early", Size: 10}, Abort: true})
	l.write(readingsFile("late", "5,555,2026-01-05,1"))
	l.write(readingsFile("later", "delete 5,?,?,?"))
	l.write(readingsFile("early", newRows(1)...))
	d.want("SELECT count(*), count(*) FILTER (WHERE id = 5) FROM t", fmt.Sprint(streamedRows-1, ",0"))
}
