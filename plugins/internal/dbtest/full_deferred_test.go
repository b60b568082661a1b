package dbtest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	constrained = `CREATE TABLE p (id int PRIMARY KEY, code int, CONSTRAINT one UNIQUE (code));
		CREATE TABLE t (id int PRIMARY KEY, p int, n int, CONSTRAINT up FOREIGN KEY (p) REFERENCES p (id), CONSTRAINT few CHECK (n < 9));
		CREATE INDEX by_n ON t (n); INSERT INTO p VALUES (1, 10), (2, 20); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)`
	constraints = "by_n few one! up"
)

// copyOf returns the copy of a SQLite database, a row to a run.
func copyOf(t *testing.T, script string) []*sdk.Rows {
	source := open(t, lite)
	source.sql(script)
	r := source.reader(nil)
	r.Env.Batch.Rows = 1
	r.reopen(nil)
	return r.read()
}

// restarted returns the load as a new process has it.
func (l *loader) restarted(s settings) *loader {
	next := l.db.loader(s)
	next.mark = l.mark
	return next
}

func (l *loader) resume() *loader {
	l.db.t.Helper()
	last := l.mark
	last.Seq--
	must(l.db.t, l.sink.(sdk.Resumer).Resume(l.db.t.Context(), last))
	return l
}

func TestIndexesWaitForTheWholeCopy(t *testing.T) {
	runs := copyOf(t, constrained)
	eachParallel(t, func(_ *testing.T, d *database) {
		l := d.loader(full(nil))
		for _, run := range runs[:len(runs)-1] {
			l = l.restarted(full(nil)).write(run)
			l.wantDoubts("built when the first copy ends")
		}
		d.wantObjects("")
		l.write(runs[len(runs)-1]).wantDoubts()
		d.wantObjects(constraints)
	})
}

func TestBuildingResumesAfterACrash(t *testing.T) {
	runs := copyOf(t, constrained)
	last := len(runs) - 1
	eachParallel(t, func(_ *testing.T, d *database) {
		l := d.loader(full(nil)).write(runs[:last]...).write(runs[last])

		// All but one index was built, and nothing was noted or signed for.
		d.sql(d.by("DROP INDEX by_n", "DROP INDEX by_n", "DROP INDEX by_n ON t"))
		state := d.by("CAST(state AS TEXT)", "convert_from(state, 'UTF8')", "state")
		undone := "replace(" + state + `, ',"done":true', '')`
		d.sql("UPDATE xflow_schemas_v1 SET state = " + d.by("CAST("+undone+" AS BLOB)", "convert_to("+undone+", 'UTF8')", undone))
		l.mark.Seq--
		l.restarted(full(nil)).write(runs[last]).wantDoubts()
		d.wantObjects(constraints)
	})
}

func TestAConstraintWaitsForTheChangesThatMendItsRows(t *testing.T) {
	// A copy of a source that is being written shows no one moment.
	runs := copyOf(t, constrained+"; PRAGMA ignore_check_constraints = ON; INSERT INTO t VALUES (3, 7, 3), (4, 1, 9)")
	eachParallel(t, func(_ *testing.T, d *database) {
		l := d.loader(full(nil)).write(runs...)
		l.wantDoubts(`t: check "few" is not built: some rows fail it, such as the one with id = "4"`, `no parent in "p", such as the one with id = "3"`)
		l.write(ofDatabase("t: id* p n", "update 4,1,4 was 4,1,9")).wantDoubts(`foreign key "up" is not built`)
		d.wantObjects("by_n few one!")

		// The user mends the last one, and starts xflow again.
		d.sql("INSERT INTO p VALUES (7, 30)")
		l.restarted(full(nil)).resume().wantDoubts()
		d.wantObjects(constraints)
	})
}

func TestAUniqueIndexWaitsForItsRowsToDiffer(t *testing.T) {
	runs := copyOf(t, constrained)
	eachParallel(t, func(_ *testing.T, d *database) {
		l := d.loader(full(nil)).write(runs[0])
		d.sql("INSERT INTO p VALUES (0, 20)")
		l.write(runs[1:]...).wantDoubts(`p: unique constraint "one" is not built: some rows have the same values`)
		l.write(ofDatabase("p: id* code", "delete 0,20")).wantDoubts()
		d.wantObjects(constraints)
	})
}

func TestTablesThatTheLoadDidNotMakeAreLeftAlone(t *testing.T) {
	runs := copyOf(t, constrained)
	eachParallel(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE p (id bigint PRIMARY KEY, code bigint)")
		l, log := d.loggingLoader(full(nil), "local")
		l.write(runs[:len(runs)-1]...)
		d.sql("DROP TABLE t; CREATE TABLE t (id bigint PRIMARY KEY, p bigint, n bigint)")
		l.write(runs[len(runs)-1]).wantDoubts()
		d.wantObjects("")
		for _, part := range []string{"the table was here already", `index \"by_n\" is not carried: the table is no longer the one that xflow made`} {
			if !strings.Contains(log.String(), part) {
				t.Errorf("the log lacks %q:\n%s", part, log)
			}
		}
	})
}

func TestTablesWithRowsThatTheSourceLacksGetNoUniqueIndexesOrForeignKeys(t *testing.T) {
	runs := copyOf(t, constrained)
	eachParallel(t, func(t *testing.T, d *database) {
		for i, c := range []struct {
			load    settings
			origins []string
		}{{settings{"deletes": "mark"}, nil}, {settings{"deletes": "ignore"}, nil}, {settings{"history": true}, nil}, {settings{"conflict": "arrival"}, []string{"local", "other"}}} {
			if i > 0 {
				d = open(t, d.kind)
			}
			l, _ := d.loggingLoader(full(c.load), c.origins...)
			l.write(runs...).write(at(0, ofDatabase("p: id* code", "delete 1,10", "3,10", "update 2,30 was 2,20"))).wantAside("")
			l.wantDoubts()
			if got := d.objects(); !strings.HasPrefix(got, "by_n few one") || strings.Contains(got, "!") || strings.Contains(got, "up") {
				t.Errorf("with %v it has %s", c.load, got)
			}
		}
	})
}

func TestTablesThatMeetInOneGetNoUniqueIndexes(t *testing.T) {
	t.Parallel()
	runs := copyOf(t, `CREATE TABLE a (id int PRIMARY KEY, n int, CONSTRAINT one UNIQUE (n)); INSERT INTO a VALUES (1, 1), (2, 2);
		CREATE TABLE b (id int PRIMARY KEY, n int); INSERT INTO b VALUES (3, 1), (4, 2)`)
	d := open(t, lite)
	l := d.loader(full(settings{"table": "both"}))
	for _, run := range runs {
		l.write(run)
	}
	l.wantDoubts()
	d.wantObjects("one")
}

func TestNamesAreFoldedToLowerCase(t *testing.T) {
	runs := copyOf(t, `CREATE TABLE Album (AlbumId INTEGER PRIMARY KEY, Title TEXT); CREATE INDEX ByTitle ON Album (Title); INSERT INTO Album VALUES (1, 'a');
		CREATE TABLE Track (TrackId INTEGER PRIMARY KEY, AlbumId INT CONSTRAINT OnAlbum REFERENCES Album, Secs INT CONSTRAINT Lasts CHECK (Secs > 0));
		INSERT INTO Track VALUES (1, 1, 60)`)
	eachParallel(t, func(t *testing.T, d *database) {
		alias := map[string]any{"Album": settings{"table": "Record", "columns": map[string]string{"AlbumId": "Id"}}}
		l := d.loader(full(settings{"names": "lower", "alias": alias})).write(runs...)
		l.write(ofDatabase("Track: TrackId* AlbumId Secs", "update 1,1,61 was 1,1,60")).wantDoubts()
		d.want(`SELECT title, secs FROM "Record" JOIN track ON albumid = "Id"`, "a,61")
		d.wantObjects("bytitle lasts onalbum")

		clash := records("u: a A", "1,2")
		wantError(t, l.try(clash), `columns "a" and "A" would both be called "a"`)
	})
}

func TestDetachForgetsWhatWasBuilt(t *testing.T) {
	t.Parallel()
	d := open(t, lite)
	l := d.loader(full(nil)).write(copyOf(t, constrained)...)
	must(t, l.sink.(sdk.Detacher).Detach(t.Context(), false))
	d.want("SELECT count(*) FROM sqlite_schema WHERE name LIKE 'xflow%'", "0")
	d.wantObjects(constraints)
}

func TestFrozenLedgerIsRead(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("../../../testdata/v2/schemas/sqlite.sql")
	must(t, err)
	d := open(t, lite)
	d.sql(string(script))
	l := d.loader(full(nil))
	l.mark.Seq = 2
	l.resume().wantDoubts(`foreign key "up" is not built`)
	l.write(ofDatabase("p: id* code", "7,30")).wantDoubts()
	d.wantObjects(constraints)
}

func TestAParentThatIsYetToBeCopiedIsOnlyPending(t *testing.T) {
	t.Parallel()
	runs := copyOf(t, `CREATE TABLE a (id int PRIMARY KEY, b int CONSTRAINT down REFERENCES b); CREATE TABLE b (id int PRIMARY KEY, a int CONSTRAINT up REFERENCES a);
		INSERT INTO a VALUES (1, 1), (2, 2), (3, 3); INSERT INTO b SELECT * FROM a`)
	d := open(t, lite)
	next := slices.IndexFunc(runs, func(run *sdk.Rows) bool { return run.Last }) + 1
	l := d.loader(full(nil)).write(runs[:next]...).restarted(full(nil)).resume()
	l.write(runs[next]).wantDoubts("built when the first copy ends")
	l.write(runs[next+1:]...).wantDoubts()
	d.wantObjects("down up")
}
