package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"github.com/xflow-etl/xflow/plugins/kit/grid"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// mergedRows returns a fault if text, a record of several lines and of width fields, is
// as well read as one record a line. Many files of tabs know no quoting, and a title
// that starts with a quote would swallow the rows down to one that ends with 12".
func mergedRows(text []byte, first, lines int64, width int) error {
	if width < 2 || bytes.Contains(text, []byte(`""`)) {
		return nil
	}
	// A line that starts with a tab is more likely indented text than a row.
	if bytes.Contains(text, []byte("\n\t")) || bytes.Contains(text, []byte("\r\t")) {
		return nil
	}
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if bytes.Count(line, []byte("\t")) != width-1 {
			return nil
		}
	}
	if bytes.Count(text, []byte("\t")) == width-1 {
		return nil
	}
	return fmt.Errorf(`lines %d to %d may be one row with a field in quotes, or a row each: set quote to "\"" or to ""`, first, first+lines-1)
}

// checkGuess refuses a file whose header no setting places, and whose top reads as well in another way.
func (s parseSettings) checkGuess(top *grid.Top, delimiter string) error {
	if !s.Header || s.HeaderLine > 0 || top.Matches > 0 || len(top.Rows) == 0 {
		return nil
	}
	mayBeOneColumn := s.Delimiter == "" && delimiter == "," && len(s.Columns) < 2 && !s.Pad
	first, header := top.Rows[0].Line, top.Rows[top.Header].Line
	switch {
	case mayBeComments(top):
		return records.AtLine(first, errors.New(`every row in which the header is looked for starts with "#": set comment = "#" to skip such lines, or header_line if they are rows`))
	case mayBeOneColumn && mayBeList(top):
		return records.AtLine(header, fmt.Errorf("this may be a header below a title, or a value in a file of one column: set header_line to %d or to %d", header, first))
	}
	return nil
}

// mayBeComments reports whether the header may lie beyond the top, below lines that start with "#".
// Rows that all have the same several fields are a table.
func mayBeComments(top *grid.Top) bool {
	width := len(top.Rows[0].Cells)
	ragged := slices.ContainsFunc(top.Rows, func(r records.Record) bool { return len(r.Cells) != width })
	unmarked := slices.ContainsFunc(top.Rows, func(r records.Record) bool { return !bytes.HasPrefix(r.Cells[0].Text, []byte("#")) })
	return top.Partial() && !unmarked && (width == 1 || ragged)
}

// mayBeList reports whether what passed for a title and a table is as likely a single column,
// in which some values have a comma and a space. The title would then be lost rows.
func mayBeList(top *grid.Top) bool {
	if top.Header < 2 || !isSpaced(top.Rows[top.Header].Cells) {
		return false
	}
	above, table := top.Rows[:top.Header], top.Rows[top.Header:]
	for i, row := range above {
		if len(row.Cells) > 1 || bytes.HasPrefix(row.Cells[0].Text, []byte("#")) || top.Rows[i+1].Line > row.End.Line+1 {
			return false
		}
	}
	isLone := func(r records.Record) bool { return len(r.Cells) == 1 }
	// The last lines may be a footer.
	for len(table) > 1 && isLone(table[len(table)-1]) {
		table = table[:len(table)-1]
	}
	// A number or a date under the first name is no value of the same list.
	if len(table) > 1 && !isLone(table[1]) && !bytes.ContainsFunc(table[1].Cells[0].Text, unicode.IsLetter) {
		return false
	}
	return len(table) <= len(above) || slices.ContainsFunc(table, isLone)
}
