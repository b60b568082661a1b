// Package grid finds the header of a file of rows and columns, and fits the rows below to it.
//
// A parser embeds [Layout] in its settings, calls [Layout.Top] with a reader of all the
// rows, and returns what [Top.Sheet] gives.
package grid

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// Layout holds the settings of files of rows and columns.
type Layout struct {
	Header     bool     `xflow:"header" default:"true" doc:"Whether a row names the columns."`
	HeaderLine int      `xflow:"header_line" doc:"The line of the header, from 1. By default it is found, below any title."`
	HeaderRows int      `xflow:"header_rows" default:"1" doc:"How many rows the header has. A column's names are joined, as in results_ph."`
	SkipRows   int      `xflow:"skip_rows" doc:"How many rows to skip below the header, such as one of units. With no header, they are the first."`
	Columns    []string `xflow:"columns" doc:"Names for the columns, in order, in place of the header's."`
	KeepEmpty  bool     `xflow:"keep_empty" doc:"Read a row of empty fields as a record of nulls. By default it is skipped."`
}

const (
	maxHeaderRows = 10
	maxSkipRows   = 100
)

// Validate checks that the settings agree.
func (g Layout) Validate() error {
	if g.HeaderLine < 0 || (g.HeaderLine > 0 && !g.Header) {
		return errors.New("header_line: it counts from 1, and needs header = true")
	}
	if g.HeaderRows < 0 || g.HeaderRows > maxHeaderRows || (g.HeaderRows > 1 && !g.Header) {
		return fmt.Errorf("header_rows: it is from 1 to %d, and needs header = true", maxHeaderRows)
	}
	if g.SkipRows < 0 || g.SkipRows > maxSkipRows {
		return fmt.Errorf("skip_rows: it is from 0 to %d", maxSkipRows)
	}
	if name, twice := repeated(g.Columns); twice {
		return fmt.Errorf("columns: %q comes twice", name)
	}
	return nil
}

func repeated(names []string) (name string, twice bool) {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}

// A Top is the first rows of a grid that are not blank, and which of them is the header.
type Top struct {
	// Rows end with the one that passes 1 MiB in all. Unless that is the header, its long cells are cut short.
	Rows []records.Record
	// Header is a position in Rows. It is 0 for a grid with no header.
	Header int
	// Matches counts the header's names that `types` or `key` has.
	Matches int
	// Filled is set by a format that has filled the merged cells of Rows, so that an empty one is just that.
	Filled bool

	grid Layout
	key  []string
	// places holds the number of each of Rows, from 1, among all rows.
	places []int64
	// numbered lists the names that Names has made for repeated ones.
	numbered []string
	// partial is set if more rows may follow, and titled if a header of several rows may start with a title.
	partial, titled bool
}

// Top reads as much of a grid as it takes to find its header. With an error, it
// also returns what it has found.
func (g Layout) Top(r records.Reader, s records.Settings) (top *Top, err error) {
	const mostRows, mostBytes = 50, 1 << 20
	top = &Top{grid: g, key: s.Key}
	size := 0
	var place int64
	for len(top.Rows) < mostRows+max(g.HeaderRows-1, 0)+g.SkipRows && size < mostBytes {
		var row *records.Record
		if row, err = r.Next(); err != nil {
			break
		}
		place++
		// Where rows do not span lines, those that a file leaves out are blank.
		if row.End.Line == 0 {
			place = row.Line
		}
		if row.Line < int64(g.HeaderLine) || isBlank(row.Cells) {
			continue
		}
		top.places = append(top.places, place)
		kept := *row
		kept.Cells = slices.Clone(row.Cells)
		for _, c := range kept.Cells {
			size += len(c.Text)
		}
		// The row that passes the limit may be of any size, and can be borrowed, since no other is read.
		if size < mostBytes {
			own(kept.Cells, bytes.Clone)
		}
		top.Rows = append(top.Rows, kept)
	}
	top.partial = err == nil
	if g.headerRows() > 1 {
		top.findTallHeader(s)
	} else if g.Header {
		top.findHeader(s)
	}
	switch last := len(top.Rows) - 1; {
	case size < mostBytes:
	case g.Header && top.Header == last:
		own(top.Rows[last].Cells, bytes.Clone)
	default:
		own(top.Rows[last].Cells, beginning)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return top, err
}

// Partial reports whether more rows may follow Rows.
func (t *Top) Partial() bool { return t.partial }

// own replaces the text of each cell by a copy.
func own(cells []records.Cell, clone func([]byte) []byte) {
	for i := range cells {
		cells[i].Text = clone(cells[i].Text)
	}
}

// beginning returns a copy of text, or of enough of it to show whether it is empty.
func beginning(text []byte) []byte {
	const most = 1 << 10
	if len(text) > most {
		text = bytes.TrimLeftFunc(text, names.IsSpace)
	}
	return bytes.Clone(text[:min(len(text), most)])
}

func isBlankCell(c records.Cell) bool {
	return c.Type == sdk.TypeNull || (c.Type == records.Bare && (len(c.Text) == 0 || (c.Text[0]-'!' > '~'-'!' && isEmpty(c))))
}

func trimmed(c records.Cell) string { return strings.TrimFunc(string(c.Text), names.IsSpace) }

func isEmpty(c records.Cell) bool { return len(bytes.TrimFunc(c.Text, names.IsSpace)) == 0 }

func isBlank(cells []records.Cell) bool {
	for _, c := range cells {
		if !isBlankCell(c) {
			return false
		}
	}
	return true
}

// isData reports whether a cell is a number, a date or the like, and so hardly a name.
func isData(c records.Cell) bool {
	if c.Type != records.Bare && c.Type != sdk.TypeText {
		return c.Type != sdk.TypeNull
	}
	return !isEmpty(c) && !bytes.ContainsFunc(c.Text, unicode.IsLetter) && bytes.ContainsFunc(c.Text, unicode.IsDigit)
}

// filled returns how many cells hold something, and the position after the last of them.
func filled(r records.Record) (count, end int) {
	for i, c := range r.Cells {
		if !isEmpty(c) {
			count, end = count+1, i+1
		}
	}
	return count, end
}

// Names returns the names of the columns. One that has none is called as its
// place, such as column_3, but is dropped if it is at the edge and empty.
func (t *Top) Names() (names []string, first int, err error) {
	g := t.grid
	if len(g.Columns) > 0 || len(t.Rows) == 0 {
		return g.Columns, 0, nil
	}
	header := t.Rows[t.Header]
	var heading []string
	switch {
	case g.Header && header.Fault != nil:
		return nil, 0, records.AtLine(header.Line, header.Fault)
	case g.Header:
		heading = t.heading(t.Header)
	case len(t.Body()) > 0:
		heading = make([]string, len(t.Body()[0].Cells))
	}
	used := func(i int) bool {
		return !g.Header || slices.ContainsFunc(t.Rows[t.Header:], func(r records.Record) bool { return i < len(r.Cells) && !isEmpty(r.Cells[i]) })
	}
	end, unnamed := len(heading), 0
	for end > 1 && !used(end-1) {
		end--
	}
	for first < end-1 && !used(first) {
		first++
	}
	for i := first; i < end; i++ {
		name := heading[i]
		if name == "" {
			name = "column_" + strconv.Itoa(i+1)
			if used(i) {
				unnamed++
			}
		}
		names = append(names, name)
	}
	if err := t.numberRepeats(names); err != nil {
		return nil, 0, err
	}
	if g.Header && g.HeaderLine == 0 && t.Matches == 0 && unnamed*2 > len(names) {
		return nil, 0, records.AtLine(header.Line, errors.New("most columns have no name here: set header_line to the line of the header"))
	}
	return names, first, nil
}

// Sheet describes the grid, with columns of text. open reads every row from a position on.
func (t *Top) Sheet(in *records.Input, shape Shape, open func(records.Position) (records.Reader, error)) (records.Sheet, error) {
	if len(t.Rows) > 0 {
		if err := t.checkHeading(); err != nil {
			return records.Sheet{}, err
		}
	}
	names, first, err := t.Names()
	if err == nil && shape.Sparse {
		err = t.checkWidth(first + len(names))
	}
	if err != nil {
		return records.Sheet{}, err
	}
	var s records.Sheet
	for _, name := range names {
		s.Columns = append(s.Columns, sdk.Column{Name: name, Type: sdk.TypeText})
	}
	var after int64
	if above := len(t.Rows) - len(t.Body()); above > 0 {
		after = t.Rows[above-1].Line
		t.warnOfSkipped(in.Log)
	}
	if len(t.numbered) > 0 {
		in.Log.Warn("names that the header repeats are numbered; set columns to name them", "columns", records.List(t.numbered))
	}
	if t.Header > 0 {
		in.Log.Info("the lines above the header are skipped; set header_line if it is not the header", "line", t.Rows[t.Header].Line, "header", records.List(names))
	}
	s.Open = func(from records.Position) (records.Reader, error) {
		r, err := open(from)
		return &body{Reader: r, Shape: shape, after: after, first: first, width: len(names), keepEmpty: t.grid.KeepEmpty}, err
	}
	return s, nil
}
