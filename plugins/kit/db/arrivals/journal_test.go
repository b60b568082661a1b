package arrivals

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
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
	must(t, j.Superseded(runs, func(int, int) { got = "superseded" }))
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
