package aside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// holding returns a node that has set aside a row for each "TABLE.COLUMN", whose value is the item's number.
func holding(t *testing.T, node string, rows ...string) Holder {
	t.Helper()
	s := must(store.Open(t.TempDir()))
	t.Cleanup(func() { _ = s.Close() })
	notes := must(NewLedger(s, store.Place{Task: "p/x"}, Hint{})).Notes("origin")
	for i, text := range rows {
		table, column, _ := strings.Cut(text, ".")
		run := &sdk.Rows{Table: sdk.Table{Name: table, Columns: []sdk.Column{{Name: column}}}}
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Text(fmt.Sprint(i + 1))}})
		batch := must((&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes())
		refused, _, err := All(batch, errors.New("bad"))
		if err := errors.Join(err, notes.Add(NewStage(sdk.KindLoad, "db", 0), batch, refused)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Applied(nil, notes.AsideChanges); err != nil {
		t.Fatal(err)
	}
	return Holder{node, s}
}

func exporterOf(s Selection) Exporter {
	return Exporter{
		Selection: s, ToFiles: func(string) bool { return false },
		WriteCSV: func(_ context.Context, w io.Writer, table sdk.Table, runs iter.Seq2[*sdk.Rows, error]) error {
			fmt.Fprint(w, table.Columns[0].Name)
			for run, err := range runs {
				if err != nil {
					return err
				}
				for _, row := range run.All() {
					fmt.Fprint(w, " ", row.Values[0])
				}
			}
			return nil
		},
	}
}

func TestOverlappingRangesNameEachItemOnce(t *testing.T) {
	holders := []Holder{holding(t, "a", "t.v", "t.v", "t.v", "t.v", "t.v", "t.v")}
	for want, ranges := range map[string][]Range{
		"v 1 2 3 4 5 6": nil,
		"v 1 2 3 4":     {{2, 4}, {1, 3}},
		"v 2 3 4 6":     {{6, 9}, {2, 4}, {3, 3}, {3, 3}},
	} {
		var got strings.Builder
		s := Select(holders, "", ranges)
		if err := exporterOf(s).ToWriter(t.Context(), &got); err != nil || got.String() != want {
			t.Errorf("%v: got %q, want %q; %v", ranges, got.String(), want, err)
		}
		if n := must(s.Count()); n != strings.Count(want, " ") {
			t.Errorf("%v: counted %d", ranges, n)
		}
	}
}

func TestLocateNamesEachNodeThatHasANumber(t *testing.T) {
	holders := []Holder{holding(t, "a", "t.v"), holding(t, "b", "t.v", "t.v")}
	for r, want := range map[Range]string{{1, 1}: "[a b] <nil>", {2, 7}: "[b] <nil>", {3, 3}: "no item 3", {3, 4}: "no item from 3 to 4"} {
		nodes, err := Locate(holders, "", []Range{r})
		if got := fmt.Sprint(nodes, err); !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %s", r, got, want)
		}
	}
}

func TestExportWritesAFileForEachSourceWithinItsFolder(t *testing.T) {
	e := exporterOf(Select([]Holder{holding(t, "a", "t.v", "x/y.w", "t.v"), holding(t, "b", "t.v")}, "", nil))
	if err := e.ToWriter(t.Context(), io.Discard); !errors.Is(err, ErrSeveralFiles) {
		t.Errorf("rows of two layouts in one file: %v", err)
	}
	dir := t.TempDir()
	var got []string
	err := e.ToFolder(t.Context(), dir, func(path string) {
		got = append(got, must(filepath.Rel(dir, path))+": "+string(must(os.ReadFile(path))))
	})
	if want := "[t.csv: v 1 3 x_y.csv: w 2 2/t.csv: v 1]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s; %v", got, want, err)
	}
}
