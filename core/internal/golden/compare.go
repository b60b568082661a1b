package golden

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Kind says how a file differs.
type Kind string

// The kinds of difference.
const (
	// Missing is a golden file that the run did not give, and Unexpected the reverse.
	Missing    Kind = "missing"
	Unexpected Kind = "unexpected"
	Changed    Kind = "changed"
)

// A Difference is one file that is not as the golden folder has it.
type Difference struct {
	File string `json:"file"`
	Kind Kind   `json:"kind"`
	// Diff holds the hunks of a unified diff from the golden file, or else a sentence.
	Diff string `json:"diff"`
}

// Compare lists the files that differ, by name.
func Compare(golden, got Tree) []Difference {
	all := maps.Clone(golden)
	maps.Copy(all, got)
	differences := []Difference{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		want, wanted := golden[name]
		have, given := got[name]
		kind := Changed
		switch {
		case !given:
			kind = Missing
		case !wanted:
			kind = Unexpected
		case bytes.Equal(want, have):
			continue
		}
		differences = append(differences, Difference{File: name, Kind: kind, Diff: describe(kind, want, have)})
	}
	return differences
}

func describe(kind Kind, want, have []byte) string {
	isText := func(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }
	withoutCR := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) }
	switch text := isText(want) && isText(have); {
	case kind != Changed && (!text || len(want)+len(have) == 0):
		return fmt.Sprintf("It has %d bytes.\n", len(want)+len(have))
	case !text:
		at := 0
		for at < min(len(want), len(have)) && want[at] == have[at] {
			at++
		}
		const shown = 16
		return fmt.Sprintf("It is not UTF-8 text. It has %d bytes where the golden file has %d, and differs from offset %d:\n-%s\n+%s\n",
			len(have), len(want), at, fmt.Sprintf("% x", want[at:min(at+shown, len(want))]), fmt.Sprintf("% x", have[at:min(at+shown, len(have))]))
	case bytes.Equal(withoutCR(want), withoutCR(have)):
		return "Only its line endings differ. If Git has changed them, put \"* -text\" in a .gitattributes above the test's folders.\n"
	}
	const headerLines = 3
	return strings.SplitN(string(diff.Diff("golden", want, "got", have)), "\n", headerLines+1)[headerLines]
}
