package grid

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// headerRows returns how many rows the header has, with blank ones.
func (g Layout) headerRows() int {
	if !g.Header {
		return 0
	}
	return max(g.HeaderRows, 1)
}

// past returns the position in Rows after the n rows that start at position i. Blank
// rows count too: a row of units may be blank, and no record must go in its stead.
func (t *Top) past(i, n int) int {
	end, _ := slices.BinarySearch(t.places, t.places[i]+int64(n))
	return end
}

// Body returns the rows that are below the header and those that skip_rows skips.
func (t *Top) Body() []records.Record {
	if len(t.Rows) == 0 {
		return nil
	}
	if !t.grid.Header {
		start, _ := slices.BinarySearch(t.places, int64(t.grid.SkipRows)+1)
		return t.Rows[start:]
	}
	return t.Rows[t.past(t.Header, t.grid.headerRows()+t.grid.SkipRows):]
}

// heading returns a name, which may be empty, for each column of a header that starts at position i.
//
// The parts of a name are joined by "_". In a row but the last, a name that has others
// under it also stands over the empty cells to its right, as a merged cell does.
func (t *Top) heading(i int) []string {
	rows := t.Rows[i:t.past(i, t.grid.headerRows())]
	width := 0
	for _, row := range rows {
		width = max(width, len(row.Cells))
	}
	heading := make([]string, width)
	var left []string
	for column := range heading {
		parts := make([]string, len(rows))
		for level, row := range rows {
			if column < len(row.Cells) {
				parts[level] = trimmed(row.Cells[column])
			}
		}
		first := slices.IndexFunc(parts, isNamed)
		if !t.Filled && first > 0 && column > 0 {
			for level := range first {
				if slices.ContainsFunc(left[level+1:], isNamed) && len(left[level]) <= longestGroup {
					parts[level] = left[level]
				}
			}
		}
		left = slices.Clone(parts)
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		heading[column] = strings.Join(slices.Compact(parts), "_")
	}
	return heading
}

// longestGroup bounds a name that is repeated in those of the columns under it.
const longestGroup = 1 << 10

func isNamed(part string) bool { return part != "" }

// findTallHeader places a header of several rows by the names in the settings alone.
// Its first row may look just like a title, so nothing is passed over on a guess.
func (t *Top) findTallHeader(s records.Settings) {
	known := knownNames(s, names.Fold)
	for i := range t.Rows {
		found := map[string]bool{}
		for _, name := range t.heading(i) {
			if name := names.Fold(name); known[name] {
				found[name] = true
			}
		}
		if len(found) > t.Matches {
			t.Header, t.Matches = i, len(found)
		}
		if t.grid.HeaderLine > 0 || len(known) == 0 {
			break
		}
	}
	if t.grid.HeaderLine == 0 && t.Matches == 0 && len(t.Rows) > 1 {
		count, end := filled(t.Rows[0])
		t.titled = count == 1 && !slices.ContainsFunc(t.Rows, func(r records.Record) bool {
			return slices.ContainsFunc(r.Cells[:min(end-1, len(r.Cells))], func(c records.Cell) bool { return !isEmpty(c) })
		})
	}
}

// checkHeading refuses a header of several rows, or rows to skip, that cannot be taken as they are.
func (t *Top) checkHeading() error {
	above := t.Rows[t.Header : len(t.Rows)-len(t.Body())]
	line := t.Rows[t.Header].Line
	switch {
	case t.grid.headerRows() <= 1 && t.grid.SkipRows == 0:
		return nil
	case t.grid.HeaderLine > 0 && line != int64(t.grid.HeaderLine):
		return records.AtLine(int64(t.grid.HeaderLine),
			fmt.Errorf("header_line names a line with no names, and the next row is on line %d: set header_line to where the header starts, and count header_rows and skip_rows from there", line))
	case t.titled:
		return records.AtLine(line, errors.New("this may be a title or the header's first row: set header_line to the line where the header starts"))
	case t.partial && len(t.Body()) == 0:
		return records.AtLine(line, errors.New("the rows of header_rows and skip_rows reach too far into the file: set header_line, and keep them under 1 MiB"))
	}
	for _, row := range above[:min(len(above), t.past(t.Header, t.grid.headerRows())-t.Header)] {
		if row.Fault != nil && len(t.grid.Columns) == 0 {
			return records.AtLine(row.Line, row.Fault)
		}
	}
	return nil
}

// checkWidth refuses a header that leaves a value of every row without a column.
func (t *Top) checkWidth(width int) error {
	body := t.Body()
	fits := func(r records.Record) bool {
		_, end := filled(r)
		return end <= width
	}
	if !t.grid.Header || len(t.grid.Columns) > 0 || len(body) == 0 || slices.ContainsFunc(body, fits) {
		return nil
	}
	return records.AtLine(t.Rows[t.Header].Line,
		errors.New("the rows below are all wider than this header: set header_rows if it has several rows, header_line if it is not the header, or columns"))
}

// numberRepeats renames the second "a" to "a_2". It refuses a repeat that casts doubt on the
// header or the key: neighbours of one name most likely stand over a second row of names.
// A repeat above a row with no number or date may do so too, or be a record of a file with no header.
func (t *Top) numberRepeats(list []string) error {
	taken := map[string]bool{}
	for _, name := range list {
		taken[name] = true
	}
	header := t.Rows[t.Header]
	placed := t.grid.HeaderLine > 0 || t.grid.headerRows() > 1
	hasData := slices.ContainsFunc(header.Cells, isData)
	body := t.Body()
	aboveNames := t.grid.HeaderLine == 0 && len(body) > 0 && !slices.ContainsFunc(body[0].Cells, isData)
	t.numbered = nil
	counts := map[string]int{}
	previous := ""
	for i, name := range list {
		counts[name]++
		doubtful := !placed && (hasData || name == previous)
		previous = name
		if counts[name] == 1 {
			continue
		}
		if doubtful || slices.ContainsFunc(t.key, func(key string) bool { return names.Alike(key, name) }) {
			return records.AtLine(header.Line, fmt.Errorf(
				"the header names %q twice: set columns to name them, header_rows if it has several rows, or header_line if it is not the header", name))
		}
		if aboveNames {
			return records.AtLine(header.Line, fmt.Errorf(
				"the header names %q twice, and the row below has no number or date: set header_line if this is the whole header, header_rows if it has more rows, or header = false", name))
		}
		for taken[name+"_"+strconv.Itoa(counts[name])] {
			counts[name]++
		}
		list[i] = name + "_" + strconv.Itoa(counts[name])
		taken[list[i]] = true
		t.numbered = append(t.numbered, list[i])
	}
	return nil
}

// warnOfSkipped warns of each row that skip_rows takes although it is mostly numbers or dates.
func (t *Top) warnOfSkipped(log *slog.Logger) {
	for _, row := range t.Rows[t.past(t.Header, t.grid.headerRows()) : len(t.Rows)-len(t.Body())] {
		count, _ := filled(row)
		data := 0
		for _, c := range row.Cells {
			if isData(c) {
				data++
			}
		}
		if data*2 >= count {
			log.Warn("skip_rows skips a row that looks like a record", "line", row.Line)
		}
	}
}
