package grid

import (
	"bytes"
	"slices"
	"unicode"

	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// findHeader takes the first row that has the most of the names in the settings.
// Failing that, it passes over rows that can only be a title.
func (t *Top) findHeader(s records.Settings) {
	known := knownNames(s, names.FoldHeading)
	rows := t.Rows
	if t.grid.HeaderLine > 0 {
		rows = rows[:min(len(rows), 1)]
	}
	below := 0
	for i := 1; i < len(rows) && below == 0; i++ {
		if t.underTitle(i) {
			below = i
		}
	}
	t.Header = below
	widest := 0
	for i, row := range rows {
		// A row of data may hold a column's name, such as "Total".
		width, _ := filled(row)
		if width <= widest && slices.ContainsFunc(row.Cells, isData) {
			continue
		}
		widest = max(widest, width)
		found := map[string]bool{}
		for _, c := range row.Cells {
			if name := names.FoldHeading(string(c.Text[:min(len(c.Text), 1024)])); known[name] {
				found[name] = true
			}
		}
		// A line of details above the header may have one of its names too.
		if n := len(found); n > t.Matches || (n > 0 && n == t.Matches && i == below) {
			t.Header, t.Matches = i, n
		}
	}
}

func knownNames(s records.Settings, fold func(string) string) map[string]bool {
	known := map[string]bool{}
	for _, name := range s.Key {
		known[fold(name)] = true
	}
	for name := range s.Types {
		known[fold(name)] = true
	}
	return known
}

// underTitle reports whether row i is a header, and all above it a title.
func (t *Top) underTitle(i int) bool {
	header, body := t.Rows[i], t.Rows[t.past(i, 1+t.grid.SkipRows):]
	width, end := filled(header)
	if width < 2 {
		return false
	}
	wider := 0
	for _, row := range body {
		if n, _ := filled(row); n > end {
			wider++
		}
	}
	first := header.Cells[max(slices.IndexFunc(header.Cells, func(c records.Cell) bool { return !isEmpty(c) }), 0)]
	named := !slices.ContainsFunc(header.Cells, isData)
	if wider*2 > len(body) || isData(first) || header.Fault != nil {
		return false
	}
	gap := header.Line > t.Rows[i-1].Line+1 && !slices.ContainsFunc(t.Rows[i-1].Cells, func(c records.Cell) bool { return bytes.ContainsAny(c.Text, "\r\n") })
	unlikeBody := named && len(body) > 0 && slices.ContainsFunc(body[0].Cells, isData)
	for _, row := range t.Rows[:i] {
		n, _ := filled(row)
		padded := len(row.Cells) >= end
		switch {
		case n >= width:
			return false
		case n <= 1 && (unlikeBody || gap || (padded && width > 2) || (named && isPhrase(row.Cells[0].Text))):
		case named && (gap || (unlikeBody && (padded || slices.ContainsFunc(row.Cells, isData) || n*2 <= width))):
		default:
			return false
		}
	}
	return true
}

// isPhrase reports whether text is more like a title than the name of a lone column.
func isPhrase(text []byte) bool {
	return len(bytes.Fields(text)) > 2 || (len(text) >= 15 && bytes.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Han, r) }))
}
