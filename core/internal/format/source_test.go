package format

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func drawRun(t *rapid.T) *sdk.Rows {
	name := rapid.SampledFrom([]string{"a", "b", "c"})
	run := &sdk.Rows{File: &sdk.File{Name: "in.csv"}, Table: sdk.Table{Name: name.Draw(t, "table")}}
	for _, column := range rapid.SliceOfNDistinct(name, 0, 3, rapid.ID).Draw(t, "columns") {
		typ := rapid.SampledFrom([]sdk.Type{sdk.TypeInt, sdk.TypeText}).Draw(t, "type")
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: column, Type: typ})
		run.Table.Key = []string{column}
	}
	for range rapid.IntRange(0, 2).Draw(t, "rows") {
		run.Append(sdk.Row{Values: make([]sdk.Value, len(run.Table.Columns))})
	}
	return run
}

// keepIn makes runs the latest of the source's earlier packets, and returns their path.
func keepIn(t rapid.TB, s *source, runs ...*sdk.Rows) string {
	name := fmt.Sprint(len(s.earlier))
	data, err := (&sdk.Batch{Rows: runs}).Bytes()
	if err == nil {
		err = os.WriteFile(filepath.Join(s.dir, name), data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.earlier = append(s.earlier, name)
	return filepath.Join(s.dir, name)
}

func TestOutlinesAgreeWithRuns(t *testing.T) {
	dir, runs := t.TempDir(), rapid.SliceOfN(rapid.Custom(drawRun), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		s := &source{dir: dir, runs: runs.Draw(t, "last")}
		for range rapid.IntRange(0, 3).Draw(t, "packets") {
			keepIn(t, s, runs.Draw(t, "earlier")...)
		}
		got, ok := s.tablesByOutline()
		want, err := s.tablesByRuns()
		if !ok || err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %t; want %v, %v", got, ok, want, err)
		}
	})
}

func TestRunsOfOneTableComeInOrder(t *testing.T) {
	const count = 1000
	run := &sdk.Rows{Table: sdk.Table{Name: "a", Columns: make([]sdk.Column, 1)}}
	for n := range int64(count) {
		run.Append(sdk.Row{Number: n + 1, Values: []sdk.Value{sdk.Text(strings.Repeat("x", 1000))}})
	}
	other := *run
	other.Table.Name = "b"
	s := &source{dir: t.TempDir(), runs: []*sdk.Rows{&other}}
	keepIn(t, s, run)
	var reached int64
	for rows, err := range s.runsOf("a") {
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows.All() {
			reached++
			if row.Number != reached {
				t.Fatalf("record %d comes in place of %d", row.Number, reached)
			}
		}
	}
	if reached != count {
		t.Errorf("got %d records of %d", reached, count)
	}
}

func TestLargeIndexIsReadWhole(t *testing.T) {
	s := &source{dir: t.TempDir(), runs: []*sdk.Rows{{File: &sdk.File{}}}}
	long := strings.Repeat("n", outlineSize)
	keepIn(t, s, &sdk.Rows{Table: sdk.Table{Columns: []sdk.Column{{Name: long}}}})
	if tables, err := s.tables(); err != nil || tables[0].Index(long) != 0 {
		t.Errorf("the column is missing: %v", err)
	}
}

func TestPacketThatIsCutShortIsLost(t *testing.T) {
	run := &sdk.Rows{File: &sdk.File{Name: "in.csv"}, Table: sdk.Table{Columns: make([]sdk.Column, 1)}}
	run.Append(sdk.Row{Values: []sdk.Value{sdk.Text("text")}})
	s := &source{dir: t.TempDir(), runs: []*sdk.Rows{run}}
	path := keepIn(t, s, run)
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	for size := info.Size() - 1; size >= 0; size-- {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		if _, err := s.tables(); !errors.Is(err, sdk.ErrLost) {
			t.Fatalf("%d of its %d bytes give %v", size, info.Size(), err)
		}
	}
}
