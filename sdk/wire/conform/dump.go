package conform

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// Dump writes all of a batch as text, for comparing and for failure messages.
func Dump(b *sdk.Batch) string {
	var out strings.Builder
	file := func(f sdk.File) string {
		return fmt.Sprintf("%q %q %d %s %s%s", f.ID, f.Name, f.Size, f.ModTime.UTC().Format(time.RFC3339Nano), f.Mode, showAttributes(f.Attributes))
	}
	for _, p := range b.Parts {
		fmt.Fprintf(&out, "part %s at %d %q last=%t abort=%t sum=%x\n", file(p.File), p.Offset, p.Data, p.Last, p.Abort, p.Checksum)
	}
	for _, r := range b.Rows {
		fmt.Fprintf(&out, "run %q key=%q sheet=%q first=%t last=%t abort=%t retried=%t%s\n", r.Table.Name, r.Table.Key, r.Sheet, r.First, r.Last, r.Abort, r.Retried, showAttributes(r.Attributes))
		if r.Table.Attributes != (sdk.Attributes{}) {
			fmt.Fprintf(&out, " table%s\n", showAttributes(r.Table.Attributes))
		}
		if r.File != nil {
			fmt.Fprintf(&out, " file %s\n", file(*r.File))
		}
		for _, c := range r.Table.Columns {
			fmt.Fprintf(&out, " column %q %s(%d,%d) %t %q%s\n", c.Name, c.Type, c.Precision, c.Scale, c.NotNull, c.Native, showAttributes(c.Attributes))
		}
		for _, row := range r.All() {
			fmt.Fprintf(&out, " %s line %d number %d version %d %q: %s", row.Op, row.Line, row.Number, row.Version.Clock, row.Version.Node, Show(row.Values))
			if row.Version.Trail != "" {
				fmt.Fprintf(&out, " trail %q", row.Version.Trail)
			}
			if row.Old != nil {
				fmt.Fprintf(&out, " was %s", Show(row.Old))
			}
			out.WriteByte('\n')
		}
	}
	return out.String()
}

func showAttributes(a sdk.Attributes) string {
	if a == (sdk.Attributes{}) {
		return ""
	}
	return " {" + a.String() + "}"
}

// Show writes values with their types, as in: int:1 text:"a" null.
func Show(values []sdk.Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		switch texts[i] = v.Type().String(); v.Type() {
		case sdk.TypeAbsent, sdk.TypeNull:
		case sdk.TypeText, sdk.TypeBytes:
			texts[i] += fmt.Sprintf(":%q", v.Bytes())
		default:
			texts[i] += ":" + v.String()
		}
	}
	return strings.Join(texts, " ")
}

// differ returns an error that shows the first difference between two lists, if they have one.
func differ(got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	switch {
	case i == len(got):
		return fmt.Errorf("it lacks %s", excerpt(want[i], 0))
	case i == len(want):
		return fmt.Errorf("it has in addition %s", excerpt(got[i], 0))
	}
	at := commonPrefix(got[i], want[i])
	return fmt.Errorf("it has %s in place of %s", excerpt(got[i], at), excerpt(want[i], at))
}

// differUnordered is differ for lists whose order does not count.
func differUnordered(got, want []string) error {
	surplus := map[string]int{}
	for _, item := range got {
		surplus[item]++
	}
	for _, item := range want {
		if surplus[item]--; surplus[item] < 0 {
			return fmt.Errorf("it lacks %s", excerpt(item, 0))
		}
	}
	for _, item := range got {
		if surplus[item] > 0 {
			return fmt.Errorf("it has in addition %s", excerpt(item, 0))
		}
	}
	return nil
}

func commonPrefix[T string | []byte](a, b T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// excerpt returns the part of text around a place in it.
func excerpt(text string, at int) string {
	from, to := max(0, at-60), min(len(text), at+120)
	part := strings.TrimSpace(strings.ToValidUTF8(text[from:to], ""))
	if from > 0 {
		part = "…" + part
	}
	if to < len(text) {
		part += "…"
	}
	return "[" + part + "]"
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }
