package supersede_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/sdk"
)

const rows = "SELECT * FROM t ORDER BY id"

func TestLaterChangeEndsBothKeysOfARefusedMove(t *testing.T) {
	for later, c := range map[string]struct{ aside, held, freed string }{
		"delete 8,?":           {"delete 1,a", "1,a", ""},
		"update 9,a was 8,a":   {"update 9,a was 1,a", "1,a", "9,a"},
		"update 1,new was 8,a": {"", "1,new", "1,new"},
	} {
		for _, rule := range []string{"arrival", "newest"} {
			// Row 8 is another node's, which the move replaces. A child holds row 1 in place.
			d := loadtest.New(t, apply.Settings{Conflict: rule}, "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'a'), (8, 'other')",
				"CREATE TABLE c (ref int REFERENCES t (id))", "INSERT INTO c VALUES (1)")
			d.Write(loadtest.Changes(10, "t: id* v", "update 8,a was 1,a", later))
			retry := d.WantAside(c.aside)
			d.Want(rows, c.held)
			d.SQL("DELETE FROM c")
			d.Write(retry...)
			d.Want(rows, c.freed)
		}
	}
}

func TestKeysThatBothEndsTakeAsOneAreOneRow(t *testing.T) {
	for want, changes := range map[string][]string{
		"B,respelled": {"update b,bad was a,first", "update B,respelled was b,bad"},
		"a,back":      {"update A,bad was a,first", "update a,back was A,bad"},
		"B,new":       {"update b,bad was a,first", "delete b,bad", "insert B,new"},
		// The row waits under its old key.
		"a,first": {"update A,bad was a,first", "update b,bad was A,bad"},
	} {
		d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id text COLLATE NOCASE PRIMARY KEY, v text CHECK (v <> 'bad'))", "INSERT INTO t VALUES ('a', 'first')")
		run := loadtest.Changes(0, "t: id* v", changes...)
		run.Table.Columns[0].SetIgnores(sdk.FoldASCIICase)
		d.Write(run)
		d.Want(rows, want)
	}
}

const (
	wide  = "t: id v ref"
	table = "CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v <> 'bad'), ref int REFERENCES p (id))"
)

func withRow(t *testing.T) *loadtest.Target {
	return loadtest.New(t, apply.Settings{}, "CREATE TABLE p (id int PRIMARY KEY)", table, "INSERT INTO p VALUES (1)", "INSERT INTO t VALUES (1, 'first', NULL)")
}

func TestRecordWithFewerColumnsLeavesTheRestOwed(t *testing.T) {
	for name, later := range map[string]*sdk.Rows{"header": loadtest.File("b", "t: id v", "1,later"), "absent": loadtest.File("b", wide, "1,later,?")} {
		t.Run(name+" in the batch", func(t *testing.T) {
			d := withRow(t)
			d.Write(loadtest.File("a", wide, "1,bad,1"), later)
			d.WantAside("")
			d.Want(rows, "1,later,1")
		})
		t.Run(name+" before a retry", func(t *testing.T) {
			d := withRow(t)
			d.Write(loadtest.File("a", wide, "1,earlier,2"))
			retry := d.WantAside("insert 1,earlier,2")
			d.Write(later)
			d.SQL("INSERT INTO p VALUES (2)")
			d.Write(retry...)
			d.Want(rows, "1,later,2")
		})
	}
}

func TestRecordsThatCoverAllColumnsLeaveNothingOwed(t *testing.T) {
	for _, later := range [][]*sdk.Rows{
		{loadtest.File("b", "t: id v", "1,later"), loadtest.File("c", "t: id ref", "1,1")},
		{loadtest.File("b", "t: id v", "1,other"), loadtest.File("c", wide, "1,later,1")},
	} {
		d := withRow(t)
		d.Write(append([]*sdk.Rows{loadtest.File("a", wide, "1,earlier,2")}, later...)...)
		d.WantAside("")
		d.Want(rows, "1,later,1")

		d = withRow(t)
		d.Write(loadtest.File("a", wide, "1,earlier,2"))
		retry := d.WantAside("insert 1,earlier,2")
		d.Write(later...)
		d.Write(retry...)
		d.WantAside("")
		d.Want(rows, "1,later,1")
	}
}

func TestFileThatWasWithdrawnIsLateOnce(t *testing.T) {
	d := withRow(t)
	unreadable := loadtest.File("a", wide)
	unreadable.First, unreadable.Last = false, false
	unreadable.Abort = true
	d.Write(unreadable)
	d.Write(loadtest.File("b", wide, "1,later,1"))
	d.Write(loadtest.File("a", wide, "1,earlier,1", "2,earlier,1"))
	d.Want(rows, "1,later,1 2,earlier,1")
	if markers, err := os.ReadDir(filepath.Join(d.Env.DataDir, "arrivals", "withdrawn")); err != nil || len(markers) > 0 {
		t.Errorf("the markers are %v (%v)", markers, err)
	}
}

// The journal does not have file a, as if it were too old.
func TestOvertakenRecordThatCannotBePlacedLeavesItsRow(t *testing.T) {
	for overtaken, c := range map[bool]struct{ aside, rows string }{
		false: {"", "1,earlier,1"},
		true:  {"insert 1,earlier,1", "1,first,"},
	} {
		d := loadtest.New(t, apply.Settings{Key: []string{"id"}}, "CREATE TABLE p (id int PRIMARY KEY)", table,
			"INSERT INTO p VALUES (1)", "INSERT INTO t VALUES (1, 'first', NULL)")
		retry := loadtest.File("a", wide, "1,earlier,1")
		retry.Retried = true
		if overtaken {
			retry.SetOvertaken()
		}
		d.Write(retry)
		d.WantAside(c.aside)
		d.Want(rows, c.rows)
	}
}
