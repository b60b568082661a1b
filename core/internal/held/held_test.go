package held

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Queue {
	t.Helper()
	q, err := Open(dir)
	must(t, err)
	return q
}

func put(t *testing.T, q *Queue, seq uint64, tables ...string) *Entry {
	t.Helper()
	b := new(sdk.Batch)
	for _, name := range tables {
		run := &sdk.Rows{Table: sdk.Table{Name: name, Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}}}}
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(int64(seq))}})
		b.Rows = append(b.Rows, run)
	}
	e, err := q.Put(1, seq, b)
	must(t, err)
	return e
}

// finish returns the tables and the epoch of the release that has begun, and fails it with err.
func finish(t *testing.T, q *Queue, err error) (tables string, epoch uint64) {
	t.Helper()
	got := q.Finish(func(e uint64, b *sdk.Batch) error {
		tables, epoch = strings.Join(Tables(b), " "), e
		return err
	})
	if !errors.Is(got, err) {
		t.Fatal(got)
	}
	return tables, epoch
}

func TestAReleaseIsRepeatedJustAsItWasUntilItHasEnded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "q")
	q := open(t, dir)
	first := put(t, q, 1, "a", "\xff")
	put(t, q, 2, "b")
	put(t, q, 2, "b", "c")
	must(t, q.Begin(first, []string{"\xff"}))
	_, begun := finish(t, q, errors.New("crash"))

	if tables, epoch := finish(t, open(t, dir), nil); tables != "\xff" || epoch != begun {
		t.Errorf("after a crash it gives %q in epoch %d; want %d", tables, epoch, begun)
	}
	q = open(t, dir)
	if tables, _ := finish(t, q, nil); tables != "" || len(q.Entries()) != 2 || !slices.Equal(q.Waiting(), []string{"a", "b", "c"}) {
		t.Errorf("once it has ended it gives %q, and %q wait", tables, q.Waiting())
	}
	must(t, q.Begin(q.Entries()[0], []string{"a"}))
	if tables, epoch := finish(t, q, nil); tables != "a" || epoch <= begun || len(open(t, dir).Entries()) != 1 {
		t.Errorf("the next gives %q in epoch %d, after %d", tables, epoch, begun)
	}
}

func TestAFullQueueTakesNoMore(t *testing.T) {
	q := open(t, t.TempDir())
	q.bytes = maxBytes
	if _, err := q.Put(1, 1, new(sdk.Batch)); !errors.Is(err, ErrFull) {
		t.Error(err)
	}
}

func TestADamagedEntryIsNamedAndNotApplied(t *testing.T) {
	q := open(t, t.TempDir())
	e := put(t, q, 1, "a")
	data, err := os.ReadFile(q.path(e))
	must(t, err)
	data[len(data)-1]++
	must(t, os.WriteFile(q.path(e), data, 0o600))
	if _, err := q.Read(e); err == nil || !strings.Contains(err.Error(), q.path(e)) {
		t.Error(err)
	}
}

func TestFrozenQueueGoesOn(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../../testdata/v2/held")))
	q := open(t, dir)
	if tables, epoch := finish(t, q, nil); tables != "b" || epoch == 0 {
		t.Errorf("its release gives %q in epoch %d", tables, epoch)
	}
	b, err := q.Read(q.Last())
	must(t, err)
	for _, row := range b.Rows[0].All() {
		if e := q.Last(); e.Epoch != 1 || e.Seq != 7 || !slices.Equal(e.Tables, []string{"a"}) || row.Values[0].String() != "7" {
			t.Errorf("%+v is left, with %v", e, row.Values)
		}
	}
}
