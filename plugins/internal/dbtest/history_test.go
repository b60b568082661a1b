package dbtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

var keepsHistory = settings{"create": true, "history": true}

func timed(e *sdk.Env) { e.Timed = true }

// eachCapture runs a test on each way of capturing each kind of database, with a target of the next kind.
func eachCapture(t *testing.T, test func(t *testing.T, d, target *database, mode string)) {
	for i, kind := range kinds {
		for _, mode := range []string{"changes", "log"} {
			if kind == lite && mode == "log" {
				continue
			}
			t.Run(mode+"/"+kind, func(t *testing.T) {
				t.Parallel()
				test(t, open(t, kind), open(t, kinds[(i+1)%len(kinds)]), mode)
			})
		}
	}
}

func (d *database) timedMirror(target *database, mode string, load settings, env ...func(*sdk.Env)) *mirror {
	f := d.feed(append(env, timed)...)
	f.switchTo(mode, nil)
	return &mirror{f, target.loader(load)}
}

// versions returns those of table t as "1:a,b 2:c.", with a dot where a key has no row. It wants no two to overlap.
func (d *database) versions() string {
	d.t.Helper()
	d.want("SELECT count(*) FROM t WHERE valid_to <= valid_from", "0")
	d.want("SELECT count(*) FROM t a JOIN t b ON a.id = b.id AND a.valid_from < b.valid_from WHERE a.valid_to IS NULL OR a.valid_to > b.valid_from", "0")
	rows, err := d.query("SELECT id, v, valid_to FROM t ORDER BY id, valid_from")
	must(d.t, err)
	var out strings.Builder
	for i, row := range rows {
		if i == 0 || rows[i-1][0] != row[0] {
			out.WriteString(" " + row[0] + ":")
		} else {
			out.WriteString(",")
		}
		out.WriteString(row[1])
		if last := i+1 == len(rows) || rows[i+1][0] != row[0]; last && row[2] != "NULL" {
			out.WriteString(".")
		}
	}
	return strings.TrimSpace(out.String())
}

func (d *database) wantVersions(want string) {
	d.t.Helper()
	if got := d.versions(); got != want {
		d.t.Errorf("%s has the versions\n %s\nwant\n %s", d.kind, got, want)
	}
}

// current returns the rows that verify would compare.
func (l *loader) current(like sdk.Table) string {
	l.db.t.Helper()
	var rows []string
	must(l.db.t, l.sink.(sdk.Scanner).Scan(l.db.t.Context(), like, func(run *sdk.Rows) error {
		for _, row := range run.All() {
			rows = append(rows, row.Values[0].String()+","+row.Values[1].String())
		}
		return nil
	}))
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// copyAfresh sends what a resync would.
func (m *mirror) copyAfresh() {
	m.db.t.Helper()
	copied := &reader{db: m.db}
	must(m.db.t, m.source.(sdk.Copier).Copy(m.db.t.Context(), nil, func(b *sdk.Batch, _ []byte) error {
		copied.take(b)
		return nil
	}))
	must(m.db.t, m.send(copied.runs))
}

// at gives the records of a run the times of changes, a second apart from some second after noon.
func at(second int, run *sdk.Rows) *sdk.Rows {
	out := run.Like()
	for i, row := range run.All() {
		row.Version.Clock = time.Date(2020, 1, 5, 12, 0, second+i, 0, time.UTC).UnixMicro()
		out.Append(row)
	}
	return out
}

func TestHistoryKeepsEveryVersionOnce(t *testing.T) {
	eachCapture(t, func(t *testing.T, d, target *database, mode string) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		m := d.timedMirror(target, mode, keepsHistory).sync()
		d.sql(`BEGIN; UPDATE t SET v = 'x' WHERE id = 1; UPDATE t SET v = 'y' WHERE id = 1; UPDATE t SET v = 'x' WHERE id = 1; COMMIT;
			UPDATE t SET v = v; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 'B'); UPDATE t SET id = 4 WHERE id = 3`)
		runs := m.read()
		must(t, m.send(runs))
		const want = "1:a,x,y,x 2:b,B 3:c. 4:c"
		target.wantVersions(want)

		// The batch comes again to a new process, as it does if the last one died before it signed.
		mark := m.to.mark
		mark.Seq--
		m.to = target.loader(keepsHistory)
		m.to.mark = mark
		must(t, m.send(runs))
		m.copyAfresh()
		must(t, m.send(m.scan("t")))
		target.wantVersions(want)
		if got := m.to.current(runs[0].Table); got != "1,x 2,B 4,c" {
			t.Errorf("verify would see %s", got)
		}

		// A fresh copy is ahead of the changes that wait.
		d.sql("UPDATE t SET v = 'p' WHERE id = 2; UPDATE t SET v = 'q' WHERE id = 2; DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (4, 'd')")
		m.copyAfresh()
		m.sync().to.wantAside("")
		target.wantVersions("1:a,x,y,x 2:b,B,p,q 3:c. 4:c,d")

		d.sql(d.by("DELETE FROM t", "TRUNCATE t", map[string]string{"log": "TRUNCATE t", "changes": "DELETE FROM t"}[mode]) + "; INSERT INTO t VALUES (2, 'r')")
		m.sync().to.wantAside("")
		target.wantVersions("1:a,x,y,x. 2:b,B,p,q,r 3:c. 4:c,d.")
	})
}

// Each value is written once, so a version that is lost, doubled or out of order shows.
func TestHistoryOfRandomWritesDuringACopy(t *testing.T) {
	eachCapture(t, func(t *testing.T, d, target *database, mode string) {
		const keys = 8
		d.sql(plainTable + "; INSERT INTO t VALUES " + series(keys, ",", "(#, '0')") + d.by("", "; ALTER TABLE t REPLICA IDENTITY FULL", ""))
		m := d.timedMirror(target, mode, keepsHistory, func(e *sdk.Env) { e.Batch.Rows = 3 })
		random := rand.New(rand.NewPCG(1, 2))
		values, gone := slices.Repeat([]string{"0"}, keys), make([]bool, keys)
		written := 0
		for range 8 {
			before := len(m.runs)
			if err := m.try(1); err != nil {
				wantError(t, err, "crash")
			}
			must(t, m.send(m.runs[before:]))
			for range 6 {
				written++
				i := random.IntN(keys)
				statement := "UPDATE t SET v = '%[2]d' WHERE id = %[1]d"
				if gone[i] {
					statement = "INSERT INTO t VALUES (%d, '%d')"
				} else if random.IntN(4) == 0 && values[i] != "0" {
					d.sql(fmt.Sprint("DELETE FROM t WHERE id = ", i+1))
					gone[i] = true
					continue
				}
				d.sql(fmt.Sprintf(statement, i+1, written))
				values[i] += fmt.Sprint(",", written)
				gone[i] = false
			}
		}
		m.sync().to.wantAside("")
		var want []string
		for i, list := range values {
			want = append(want, fmt.Sprint(i+1, ":", list, map[bool]string{true: "."}[gone[i]]))
		}
		target.wantVersions(strings.Join(want, " "))
	})
}

func TestChangesSayWhenTheyWereMade(t *testing.T) {
	eachCapture(t, func(t *testing.T, d, _ *database, mode string) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.feed(timed)
		f.switchTo(mode, nil)
		if when, known := f.read()[0].Collect()[0].Time(); known {
			t.Errorf("a copied row has the time %s", when)
		}
		// MariaDB's log has whole seconds, and SQLite's clock milliseconds.
		earliest := time.Now().Add(-time.Millisecond).Truncate(time.Second)
		d.sql("UPDATE t SET v = 'b'")
		latest := time.Now().Add(time.Millisecond)
		if when, _ := f.read()[0].Collect()[0].Time(); when.Before(earliest) || when.After(latest) {
			t.Errorf("a change between %s and %s has the time %s", earliest, latest, when)
		}
		f.Env.Timed = false
		f.switchTo(mode, nil)
		d.sql("UPDATE t SET v = 'c'")
		if row := f.read()[0].Collect()[0]; row.Version != (sdk.Version{}) {
			t.Errorf("a pipeline that needs no times carries %v", row.Version)
		}
	})
}

func TestHistoryInATableOfOnesOwn(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		moment := d.by("datetime", "timestamp(3)", "datetime(3)")
		d.sql(fmt.Sprintf("CREATE TABLE t (n %s PRIMARY KEY, id int, v varchar(3), w varchar(3), valid_from %s NOT NULL, valid_to %[2]s, gone %[2]s)",
			d.by("integer", "serial", "int AUTO_INCREMENT"), moment))
		l := d.loader(settings{"history": true, "deletes": "mark", "deleted_at_column": "gone"})
		const heading = "t: id* v w"
		changes := at(0, ofDatabase(heading, "1,a,k", "update 1,b,? was 1,a,k", "update 1,c,k was 1,b,k", "x,a,k", "2,a,k", "update 3,?,? was 2,?,?", "delete 3,?,?"))
		l.write(changes).wantAside("x:id")
		d.wantVersions("1:a,b,c 2:a. 3:a.")
		d.want("SELECT count(*) FROM t WHERE w = 'k'", "5")
		d.want("SELECT id FROM t WHERE gone = valid_to", "3")
		d.want("SELECT v FROM t WHERE valid_from > '2020-01-05 12:00:00.999' AND valid_to < '2020-01-05 12:00:02.001'", "b")

		// A log that is read again from an earlier place repeats changes in new batches.
		l.write(at(0, ofDatabase(heading, "1,a,k", "update 1,b,k was 1,a,k", "update 1,c,k was 1,b,k", "update 1,a,k was 1,c,k")))
		d.wantVersions("1:a,b,c,a 2:a. 3:a.")

		// The source's clock has gone back. A new process knows the versions for changes, which none may replace.
		mark := l.mark
		l = d.loader(settings{"history": true})
		l.mark = mark
		l.write(at(-60, ofDatabase(heading, "update 1,d,k", "truncate ?,?,?", "1,e,k")))
		d.wantVersions("1:a,b,c,a,d,e 2:a. 3:a.")
		must(t, l.sink.(sdk.Detacher).Detach(t.Context(), false))
		if left := d.leftovers(); left != "" {
			t.Errorf("detaching leaves %s", left)
		}
	})
}

func TestTablesThatCannotRetainHoldTheStream(t *testing.T) {
	history, mark := settings{"history": true}, settings{"deletes": "mark"}
	for _, c := range []struct {
		load                   settings
		columns, heading, want string
	}{
		{mark, "id int PRIMARY KEY", "id*", `no column "deleted_at"`},
		{mark, "id int PRIMARY KEY, deleted_at int", "id*", "make it a timestamp"},
		{mark, "id int PRIMARY KEY, deleted_at datetime NOT NULL", "id*", "must allow null"},
		{mark, "id int PRIMARY KEY, deleted_at datetime", "id* deleted_at", "name another in deleted_at_column"},
		{settings{"deletes": "mark", "create": true, "table": "u"}, "id int", "id* DeletedAt", "name another in deleted_at_column"},
		{history, "id int, valid_from datetime", "id*", `no column "valid_to"`},
		{history, "id int PRIMARY KEY, valid_from datetime, valid_to datetime", "id*", "only one version"},
		{history, "id int, valid_from datetime, valid_to datetime", "id", "needs a key"},
	} {
		d := open(t, lite)
		d.sql("CREATE TABLE t (" + c.columns + ")")
		wantError(t, d.loader(c.load).try(ofDatabase("t: "+c.heading, strings.Repeat(",1", len(strings.Fields(c.heading)))[1:])), c.want)
	}
}
