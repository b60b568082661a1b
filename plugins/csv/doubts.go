package csv

import (
	"bytes"
	"fmt"
	"slices"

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

// isList reports whether what passed for a title and a table is as likely a single column,
// in which some values have a comma and a space. The title would then be lost rows.
func isList(top *grid.Top) bool {
	if top.Header < 2 || top.Matches > 0 || !isSpaced(top.Rows[top.Header].Cells) {
		return false
	}
	above, table := top.Rows[:top.Header], top.Rows[top.Header:]
	for i, row := range above {
		if len(row.Cells) > 1 || bytes.HasPrefix(row.Cells[0].Text, []byte("#")) || top.Rows[i+1].Line > row.End.Line+1 {
			return false
		}
	}
	// The last line may be a footer.
	return len(table) <= len(above) || slices.ContainsFunc(table[:len(table)-1], func(r records.Record) bool { return len(r.Cells) == 1 })
}
