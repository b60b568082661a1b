package arrivals

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fate says what becomes of a retried record.
func fate(t *testing.T, j Journal, file, key uint64, number int64) string {
	t.Helper()
	runs := []Run{{File: file, Retried: true, Rows: []Row{{key, number}}}}
	must(t, j.Place(runs))
	got := "stands"
	if runs[0].At == Unknown {
		got = "unknown"
	}
	must(t, j.Superseded(runs, func(int, int, []uint64) { got = "superseded" }))
	return got
}

func TestATornFrameHidesNoLaterOne(t *testing.T) {
	j := Journal(t.TempDir())
	must(t, j.Append([]Run{{File: 1, First: true}}))
	must(t, j.Append([]Run{{File: 2, First: true, Rows: []Row{{7, 1}}}}))
	info, err := os.Stat(j.path(0))
	must(t, err)
	must(t, os.Truncate(j.path(0), info.Size()-6))
	must(t, j.Append([]Run{{File: 3, First: true, Rows: []Row{{8, 1}}}}))
	if got := fate(t, j, 1, 7, 1) + " " + fate(t, j, 1, 8, 1); got != "stands superseded" {
		t.Error(got)
	}
}

func TestTheOldestIsForgotten(t *testing.T) {
	j, rows := Journal(t.TempDir()), make([]Row, segmentSize/9+1)
	for file := range uint64(segments + 2) {
		must(t, j.Append([]Run{{File: file, First: true, Rows: rows}}))
	}
	starts, err := j.starts()
	must(t, err)
	if got := fmt.Sprintln(len(starts), fate(t, j, 1, 7, 1), fate(t, j, 2, 7, 1)); got != "16 unknown stands\n" {
		t.Error(got)
	}
}

// The fixture has file 1 with keys 7 and 8 as records 1 and 5, file 2 withdrawn, file 3
// with key 9, and a retry of file 1's record 3 with key 6.
func TestFrozenJournal(t *testing.T) {
	j := Journal(filepath.Join("..", "..", "..", "..", "testdata", "v2", "arrivals"))
	late := []Run{{File: 1}, {File: 2}}
	must(t, j.MarkLate(late))
	got := fmt.Sprintln(fate(t, j, 1, 7, 2), fate(t, j, 1, 8, 2), fate(t, j, 1, 6, 2), fate(t, j, 2, 9, 1), fate(t, j, 3, 6, 1), late[0].Retried, late[1].Retried)
	if got != "stands superseded superseded superseded stands false true\n" {
		t.Error(got)
	}
}

// In the fixture, file 1 is empty. File 2 has key 7 with columns 1 and 2, key 8 whole, key 9
// with those columns again, key 6 with column 3, and key 5 whole.
func TestFrozenJournalWithColumns(t *testing.T) {
	fresh := Journal(t.TempDir())
	later := Run{File: 2, First: true}
	for i, columns := range [][]uint64{{1, 2}, nil, {1, 2}, {3}, nil} {
		later.Rows = append(later.Rows, Row{[]uint64{7, 8, 9, 6, 5}[i], int64(i + 1)})
		if columns != nil {
			later.SetColumns(columns)
		}
	}
	must(t, fresh.Append([]Run{{File: 1, First: true}, later}))
	for _, j := range []Journal{fresh, Journal(filepath.Join("..", "..", "..", "..", "testdata", "v2", "arrivals-columns"))} {
		runs := []Run{{File: 1, Retried: true, Rows: later.Rows}}
		must(t, j.Place(runs))
		var got [][]uint64
		must(t, j.Superseded(runs, func(_, _ int, columns []uint64) { got = append(got, columns) }))
		if fmt.Sprint(got) != "[[1 2] [] [1 2] [3] []]" {
			t.Errorf("%s has %v", j, got)
		}
	}
}

func TestTheOldestMarkersArePruned(t *testing.T) {
	j, runs := Journal(t.TempDir()), make([]Run, 4)
	for i := range runs {
		runs[i].File = uint64(i)
		must(t, j.Append([]Run{{File: uint64(i), Withdrawn: true}}))
		must(t, os.Chtimes(j.withdrawnPath(uint64(i)), time.Time{}, time.Unix(int64(i+1), 0)))
	}
	must(t, j.pruneWithdrawn(2))
	must(t, j.Forget([]uint64{3, 9}))
	must(t, j.MarkLate(runs))
	if got := fmt.Sprintln(runs[0].Retried, runs[1].Retried, runs[2].Retried, runs[3].Retried); got != "false false true false\n" {
		t.Error(got)
	}
}
