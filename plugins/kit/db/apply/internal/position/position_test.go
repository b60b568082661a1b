package position_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
)

func TestBatchTakesEffectOnce(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (n int CHECK (n < 9))")
	run := loadtest.Records("t: n", "1", "9")
	for range 2 {
		d.Mark.Seq = 1
		d.Write(run)
		d.WantAside("insert 9")
		d.Open()
	}
	d.Want("SELECT n FROM t", "1")
	for seq, want := range map[uint64]string{1: "already had a batch 1", 4: "lacks batches 2 to 3"} {
		d.Mark.Seq = seq
		if err := d.Try(loadtest.Records("t: n", "2")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("batch %d gives %v", seq, err)
		}
	}
}

func TestFileIsAppendedOnceUnlessItsTableIsEmptied(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (n int)")
	d.Write(loadtest.File("a", "t: n", "1"))
	d.Write(loadtest.File("a", "t: n", "1", "2"), loadtest.File("b", "t: n", "1"))
	d.Want("SELECT n FROM t", "1 2 1")
	d.SQL("DELETE FROM t")
	d.Write(loadtest.File("a", "t: n", "1", "2"))
	d.Want("SELECT n FROM t", "1 2")
}
