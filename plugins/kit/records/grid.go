package records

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
	"github.com/xflow-etl/xflow/sdk"
)

// Grid holds the settings of files of rows and columns.
type Grid struct {
	Header     bool     `xflow:"header" default:"true" doc:"Whether a row names the columns."`
	HeaderLine int      `xflow:"header_line" doc:"The line of the header, from 1. By default it is found, below any title."`
	Columns    []string `xflow:"columns" doc:"Names for the columns, in order, in place of the header's."`
	KeepEmpty  bool     `xflow:"keep_empty" doc:"Read a row of empty fields as a record of nulls. By default it is skipped."`
}

// Validate checks that the settings agree.
func (g Grid) Validate() error {
	if g.HeaderLine < 0 || (g.HeaderLine > 0 && !g.Header) {
		return errors.New("header_line: it counts from 1, and needs header = true")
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
	Rows []Record
	// Header is a position in Rows. It is 0 for a grid with no header.
	Header int
	// Matches counts the header's names that `types` or `key` has.
	Matches int

	grid Grid
}

// Top reads as much of a grid as it takes to find its header. With an error, it
// also returns what it has found.
func (g Grid) Top(r Reader, s Settings) (top *Top, err error) {
	const mostRows, mostBytes = 50, 1 << 20
	top = &Top{grid: g}
	for size := 0; len(top.Rows) < mostRows && size < mostBytes; {
		var row *Record
		if row, err = r.Next(); err != nil {
			break
		} else if row.Line < int64(g.HeaderLine) || isBlank(row.Cells) {
			continue
		}
		kept := *row
		kept.Cells = slices.Clone(row.Cells)
		for i, c := range kept.Cells {
			kept.Cells[i].Text, size = bytes.Clone(c.Text), size+len(c.Text)
		}
		top.Rows = append(top.Rows, kept)
	}
	if g.Header {
		top.findHeader(s)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return top, err
}

func (c Cell) blank() bool {
	return c.Type == sdk.TypeNull || (c.Type == Bare && (len(c.Text) == 0 || (c.Text[0]-'!' > '~'-'!' && c.empty())))
}

func (c Cell) trimmed() string { return strings.TrimFunc(string(c.Text), names.IsSpace) }

func (c Cell) empty() bool { return len(bytes.TrimFunc(c.Text, names.IsSpace)) == 0 }

func isBlank(cells []Cell) bool {
	for _, c := range cells {
		if !c.blank() {
			return false
		}
	}
	return true
}

// isData reports whether a cell is a number, a date or the like, and so hardly a name.
func (c Cell) isData() bool {
	if c.Type != Bare && c.Type != sdk.TypeText {
		return c.Type != sdk.TypeNull
	}
	return !c.empty() && !bytes.ContainsFunc(c.Text, unicode.IsLetter) && bytes.ContainsFunc(c.Text, unicode.IsDigit)
}

// filled returns how many cells hold something, and the position after the last of them.
func (r Record) filled() (count, end int) {
	for i, c := range r.Cells {
		if !c.empty() {
			count, end = count+1, i+1
		}
	}
	return count, end
}

// findHeader takes the first row that has the most of the names in the settings.
// Failing that, it passes over rows that can only be a title.
func (t *Top) findHeader(s Settings) {
	known := map[string]bool{}
	for _, name := range s.Key {
		known[names.FoldHeading(name)] = true
	}
	for name := range s.Types {
		known[names.FoldHeading(name)] = true
	}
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
		width, _ := row.filled()
		if width <= widest && slices.ContainsFunc(row.Cells, Cell.isData) {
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

// underTitle reports whether row i is a header, and all above it a title.
func (t *Top) underTitle(i int) bool {
	header, body := t.Rows[i], t.Rows[i+1:]
	width, end := header.filled()
	wider := 0
	for _, row := range body {
		if n, _ := row.filled(); n > end {
			wider++
		}
	}
	first := header.Cells[max(slices.IndexFunc(header.Cells, func(c Cell) bool { return !c.empty() }), 0)]
	named := !slices.ContainsFunc(header.Cells, Cell.isData)
	if width < 2 || wider*2 > len(body) || first.isData() || header.Fault != nil {
		return false
	}
	gap := header.Line > t.Rows[i-1].Line+1 && !slices.ContainsFunc(t.Rows[i-1].Cells, func(c Cell) bool { return bytes.ContainsAny(c.Text, "\r\n") })
	unlikeBody := named && len(body) > 0 && slices.ContainsFunc(body[0].Cells, Cell.isData)
	for _, row := range t.Rows[:i] {
		n, _ := row.filled()
		padded := len(row.Cells) >= end
		switch {
		case n >= width:
			return false
		case n <= 1 && (unlikeBody || gap || (padded && width > 2) || (named && isPhrase(row.Cells[0].Text))):
		case named && (gap || (unlikeBody && (padded || slices.ContainsFunc(row.Cells, Cell.isData) || n*2 <= width))):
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

// Names returns the names of the columns. One that has none is called as its
// place, such as column_3, but is dropped if it is at the edge and empty.
func (t *Top) Names() (names []string, first int, err error) {
	g := t.grid
	if len(g.Columns) > 0 || len(t.Rows) == 0 {
		return g.Columns, 0, nil
	}
	header := t.Rows[t.Header]
	if !g.Header {
		header = Record{Cells: make([]Cell, len(header.Cells))}
	} else if header.Fault != nil {
		return nil, 0, AtLine(header.Line, header.Fault)
	}
	used := func(i int) bool {
		return !g.Header || slices.ContainsFunc(t.Rows[t.Header:], func(r Record) bool { return i < len(r.Cells) && !r.Cells[i].empty() })
	}
	end, unnamed := len(header.Cells), 0
	for end > 1 && !used(end-1) {
		end--
	}
	for first < end-1 && !used(first) {
		first++
	}
	for i := first; i < end; i++ {
		name := header.Cells[i].trimmed()
		if name == "" {
			if name = "column_" + strconv.Itoa(i+1); used(i) {
				unnamed++
			}
		}
		names = append(names, name)
	}
	if name, twice := repeated(names); twice {
		return nil, 0, AtLine(header.Line, fmt.Errorf("the header names %q twice: set columns to name them, or header_line if it is not the header", name))
	} else if g.Header && g.HeaderLine == 0 && t.Matches == 0 && unnamed*2 > len(names) {
		return nil, 0, AtLine(header.Line, errors.New("most columns have no name here: set header_line to the line of the header"))
	}
	return names, first, nil
}

// Sheet describes the grid, with columns of text. open reads every row from a mark on.
func (t *Top) Sheet(in *Input, shape Shape, open func(Mark) (Reader, error)) (Sheet, error) {
	names, first, err := t.Names()
	if err != nil {
		return Sheet{}, err
	}
	var s Sheet
	for _, name := range names {
		s.Columns = append(s.Columns, sdk.Column{Name: name, Type: sdk.TypeText})
	}
	var after int64
	if t.grid.Header && len(t.Rows) > 0 {
		after = t.Rows[t.Header].Line
	}
	if t.Header > 0 {
		in.Log.Info("the lines above the header are skipped; set header_line if it is not the header", "line", after, "header", List(names))
	}
	s.Open = func(from Mark) (Reader, error) {
		r, err := open(from)
		return &body{Reader: r, Shape: shape, after: after, first: first, width: len(names), keepEmpty: t.grid.KeepEmpty}, err
	}
	return s, nil
}
