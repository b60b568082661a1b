package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const csvToLines = `
pipeline "p" {
  extract "folder" { path = "in" }
  parse "csv" { header = true }
  format "jsonl" {}
  load "folder" { path = "out" }
}`

// writeCells makes a file with a record for each text, and returns the JSON Lines that it must become.
func (w *world) writeCells(texts ...string) (want string) {
	var csv, lines strings.Builder
	csv.WriteString("v\n")
	for _, text := range texts {
		quoted, err := json.Marshal(text)
		w.check(err)
		csv.WriteString(text + "\n")
		fmt.Fprintf(&lines, "{\"v\":%s}\n", quoted)
	}
	w.write("in/a.csv", csv.String())
	return lines.String()
}

func TestRecordsOfAnySizeAreFormattedAlikeInlineAndInSharedMemory(t *testing.T) {
	t.Parallel()
	var texts []string
	// The second outgrows its room only once it is escaped, and the third is not kept for reuse.
	for _, large := range []string{"x", "x" + strings.Repeat("xx\x01", 1<<20), strings.Repeat("y", 9<<20)} {
		texts = append(texts, large)
		for i := range 3000 {
			texts = append(texts, fmt.Sprint(strings.Repeat("z", 1+i%900), i))
		}
	}
	for _, inline := range []bool{false, true} {
		w := newWorld(t, csvToLines)
		want := w.writeCells(texts...)
		w.once(0, fmt.Sprint("--plugin-inline=", inline))
		if got := w.read("out/a.jsonl"); got != want {
			t.Errorf("inline=%t: the file has %d bytes, or others, in place of %d", inline, len(got), len(want))
		}
	}
}

func TestLargestRecordsPassInBoundedMemoryAtSize(t *testing.T) {
	t.Parallel()
	const usual = 200 << 20
	w := newWorld(t, csvToLines)
	large := strings.Repeat("x", size(12<<20, 60<<20))
	want := w.writeCells(large, "small", large, large)
	p := w.start()
	var peak int64
	w.await("it has arrived", func() bool {
		peak = max(peak, p.Memory())
		return w.exists("out/a.jsonl")
	})
	t.Logf("the node took %d MiB", peak>>20)
	if peak > int64(6*len(large)+usual) {
		t.Error("that is more than six times the record, beyond the usual")
	}
	if w.read("out/a.jsonl") != want {
		t.Error("the file differs")
	}
}

func TestLargestRecordIsSetAsideInBoundedMemoryAtSize(t *testing.T) {
	t.Parallel()
	const usual = 200 << 20
	w := newWorld(t, strings.Replace(csvToLines, "header = true", `types = { v = "int" }`, 1))
	large := strings.Repeat("x", size(12<<20, 60<<20))
	w.writeCells(large, "7")
	p := w.start()
	var peak int64
	w.await("the rest has arrived", func() bool {
		peak = max(peak, p.Memory())
		return w.exists("out/a.jsonl")
	})
	if got := w.read("out/a.jsonl"); peak > int64(6*len(large)+usual) || got != "{\"v\":7}\n" {
		t.Errorf("the node took %d MiB, and wrote %.40q", peak>>20, got)
	}
}
