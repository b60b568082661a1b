package dbtest

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// freshCopy returns what a recipient that has lost its place is sent.
func (r *reader) freshCopy() string {
	r.db.t.Helper()
	other := &reader{db: r.db}
	must(r.db.t, r.source.(sdk.Copier).Copy(r.db.t.Context(), nil, func(b *sdk.Batch, _ []byte) error {
		other.take(b)
		return nil
	}))
	return show(other.runs)
}

func (r *reader) keptFiles() (list []string) {
	must(r.db.t, filepath.WalkDir(r.Env.DataDir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && e.Name() != "lineage-1.json" {
			list = append(list, path)
		}
		return err
	}))
	return list
}

func TestEachFreshCopyOfAPolledQueryHasItsPresentRows(t *testing.T) {
	d := open(t, lite)
	d.stamped()
	f := d.feedWith(merged(byTime, settings{"query": "SELECT * FROM t", "key": []string{"id"}}))
	f.after("INSERT INTO t VALUES (1, 0, "+noon(0)+")", "1,0")
	f.freshCopy()
	f.after("UPDATE t SET v = 7, at = "+noon(60), "1,7")
	if left := f.keptFiles(); len(left) > 0 {
		t.Errorf("it keeps %v", left)
	}
	if got := f.freshCopy(); !strings.Contains(got, "int:7") {
		t.Errorf("the second has %s", got)
	}
}

func TestFreshCopyLeavesOutAColumnThatTheLastOneHad(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (id int, secret text); INSERT INTO t VALUES (1, 'hush')")
	r := d.reader(nil)
	r.read()
	r.freshCopy()
	r.reopen(settings{"exclude_columns": []string{"t.secret"}})
	if got := r.freshCopy(); got != "int:1" {
		t.Errorf("it has %s", got)
	}
}

// Only the recipient of the copy has the value in between.
func TestCursorSendsARowThatGoesBackAfterAFreshCopy(t *testing.T) {
	d := open(t, lite)
	d.stamped()
	f := d.feedWith(byTime)
	f.after("INSERT INTO t VALUES (1, 0, NULL), (2, 0, "+noon(0)+"), (3, 0, NULL)", "1,0 2,0 3,0")
	for range 2 {
		d.sql("UPDATE t SET v = 1 WHERE id < 3")
		f.freshCopy()
		f.edit(byTime)
		wantError(t, f.try(0), "crash")
		f.after("UPDATE t SET v = 0", "1,0 2,0")
	}
	if left := f.keptFiles(); len(left) > 0 {
		t.Errorf("it keeps %v", left)
	}
}

// A repair may have removed it from the target meanwhile.
func TestCursorSendsADeletedRowThatComesBack(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES " + series(9, ",", "(#, 0)"))
	f := d.feedWith(settings{"mode": "cursor", "cursors": settings{"t": ""}})
	f.read()
	for range 6 {
		f.after("DELETE FROM t WHERE id = 5", "")
		f.after("INSERT INTO t VALUES (5, 0)", "5,0")
	}
}

func TestChangesThatWaitAsAColumnIsExcludedDoNotCarryIt(t *testing.T) {
	eachMode(t, func(t *testing.T, d *database, mode settings) {
		if mode["mode"] == "copy" {
			mode = merged(mode, settings{"every": 1})
		}
		d.sql(usersTable + "INSERT INTO users VALUES (1, 'p', 'a', 1)")
		m := &mirror{d.feedWith(merged(mode, settings{"exclude_columns": []string{"users.name"}})), open(t, lite).loader(settings{"create": true})}
		m.sync().to.db.sql("ALTER TABLE users ADD name text")
		d.sql("INSERT INTO users VALUES (2, 'hush2', 'b', 2); UPDATE users SET password = 'hush1', v = 3 WHERE id = 1")
		m.edit(merged(mode, settings{"exclude_columns": []string{"users.password"}}))
		m.same("SELECT id, name, v FROM users ORDER BY id", "1,a,3 2,b,2")
		if got := show(m.runs); strings.Contains(got, "hush") {
			t.Errorf("the column got out:\n%s", got)
		}
	})
}
