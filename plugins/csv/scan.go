package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// A scanner cuts text into records whose cells point into its window.
//
// encoding/csv would not do: it does not say whether a field had quotes, which
// is what tells empty text from null, and it allocates for each record.
type scanner struct {
	bounded.Window
	dialect
	// stops marks the bytes that may end a field without quotes.
	stops [256]bool
	// plain is set if [scanner.scanPlain] knows the dialect.
	plain bool
	pos   int
	// lines counts those before pos.
	lines  int64
	record records.Record
	// unquoted holds the record's fields that had doubled quotes or escapes.
	unquoted []byte
}

// A dialect is how one file is written.
type dialect struct {
	delimiter string
	// quote and escape are 0 for none.
	quote, escape byte
	// wary is set if it is only assumed that the file knows quotes.
	wary bool
	// comment, unless it is empty, starts the lines to skip.
	comment string
	// spaced is set if a space follows each delimiter.
	spaced bool
	// guarded is set if an apostrophe before a formula is to be dropped.
	guarded bool
	// nulls are those that quotes do not turn into text.
	nulls []string
}

func newScanner(r io.Reader, from records.Position, d dialect) *scanner {
	s := &scanner{Window: bounded.Window{Source: r, Offset: from.Offset}, dialect: d, lines: from.Line}
	s.stops['\n'], s.stops['\r'], s.stops[d.delimiter[0]] = true, true, true
	s.plain = len(d.delimiter) == 1 && !d.spaced && (d.quote == '"' || d.quote == 0) && d.escape == 0 && d.comment == ""
	s.wary = d.wary && d.delimiter == "\t"
	return s
}

// errShort says that the window ends within a record.
var errShort = errors.New("short")

func (s *scanner) Next() (*records.Record, error) {
	r := &s.record
	if s.scanPlain() {
		return r, nil
	}
	for {
		if s.comment != "" {
			s.skipComments()
		}
		data := s.Data[s.pos:]
		if len(data) == 0 && s.Whole {
			return nil, io.EOF
		}
		r.Cells, r.Line, r.Fault, r.Column, s.unquoted = r.Cells[:0], s.lines+1, nil, 0, s.unquoted[:0]
		var size int
		var lines int64
		var err error
		switch {
		case s.isComment(data):
			err = errShort
		case s.escape != 0:
			size, lines, err = s.scanEscaped(data)
		default:
			size, lines, err = s.scan(data)
		}
		if err == nil {
			s.pos, s.lines = s.pos+size, s.lines+lines
			r.End = records.Position{Offset: s.Offset + int64(s.pos), Line: s.lines}
			if lines > 1 && s.wary && r.Fault == nil {
				r.Fault = mergedRows(data[:size], r.Line, lines, len(r.Cells))
			}
			if r.Fault == nil && !utf8.Valid(data[:size]) {
				r.Fault = records.ErrNotUTF8
				r.Column = 1 + slices.IndexFunc(r.Cells, func(c records.Cell) bool { return !utf8.Valid(c.Text) })
			}
			return r, nil
		}
		if errors.Is(err, errShort) {
			err, s.pos = s.Slide(s.pos), 0
		}
		if errors.Is(err, records.ErrTooLong) {
			err = fmt.Errorf("%w; a quote may have been left open", err)
		}
		if err != nil {
			return nil, records.AtLine(r.Line, err)
		}
	}
}

// skipComments passes the comments that come next, and that end within the window.
func (s *scanner) skipComments() {
	for s.isComment(s.Data[s.pos:]) {
		data := s.Data[s.pos:]
		end := bytes.IndexAny(data, "\r\n")
		switch {
		case !s.Whole && (end < 0 || end == len(data)-1):
			return
		case end < 0:
			s.pos += len(data)
		default:
			s.pos += lineEnd(data, end)
		}
		s.lines++
	}
}

func (s *scanner) isComment(data []byte) bool {
	return s.comment != "" && bytes.HasPrefix(data, []byte(s.comment))
}

// scan reads the record that data starts with, and returns how many bytes and lines it takes.
func (s *scanner) scan(data []byte) (size int, lines int64, err error) {
	cells, i := s.record.Cells, 0
	for {
		start := i
		for i < len(data) && data[i] == ' ' && !s.stops[' '] {
			i++
		}
		var cell records.Cell
		if i < len(data) && data[i] == s.quote && s.quote != 0 {
			var inner int64
			if cell, i, inner, err = s.quoted(data, i); err != nil {
				return 0, 0, err
			}
			lines += inner
		} else {
			if s.spaced && i > start && len(cells) > 0 {
				start++
			}
			i = s.fieldEnd(data, i)
			cell.Text = data[start:i]
		}
		cells = append(cells, cell)
		s.record.Cells = cells
		switch {
		case len(cells) > records.MaxColumns:
			return 0, 0, records.ErrTooWide
		case i+len(s.delimiter) >= len(data) && !s.Whole:
			return 0, 0, errShort
		case i == len(data):
			return i, lines + 1, nil
		case data[i] == '\n' || data[i] == '\r':
			return lineEnd(data, i), lines + 1, nil
		}
		i += len(s.delimiter)
	}
}

// fieldEnd returns the position of the next delimiter or line end.
func (s *scanner) fieldEnd(data []byte, i int) int {
	for stops := &s.stops; i < len(data); i++ {
		if stops[data[i]] && (len(s.delimiter) == 1 || s.endsField(data[i:])) {
			break
		}
	}
	return i
}

func (s *scanner) endsField(rest []byte) bool {
	return len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r' || (len(rest) >= len(s.delimiter) && string(rest[:len(s.delimiter)]) == s.delimiter)
}

// lineEnd returns the position after the line end at i.
func lineEnd(data []byte, i int) int {
	if data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}

// quoted reads the field whose quote is at open, and returns the position after it
// and the line ends within it.
func (s *scanner) quoted(data []byte, open int) (cell records.Cell, end int, lines int64, err error) {
	doubled := false
	for end = open + 1; ; end += 2 {
		var n int
		if s.escape == 0 {
			n = bytes.IndexByte(data[end:], s.quote)
		} else {
			n = s.nextQuote(data[end:])
		}
		if n < 0 && !s.Whole {
			return cell, 0, 0, errShort
		} else if n < 0 {
			cell, end = s.broken(data, open, errors.New("a quote opens and is never closed"))
			return cell, end, 0, nil
		}
		if end += n; end+1 == len(data) || data[end+1] != s.quote {
			break
		}
		doubled = true
	}
	text := data[open+1 : end]
	for end++; end < len(data) && data[end] == ' ' && !s.stops[' ']; {
		end++
	}
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		lines = records.Lines(text)
	}
	switch {
	case end+len(s.delimiter) >= len(data) && !s.Whole:
		return cell, 0, 0, errShort
	case s.endsField(data[end:]):
	case lines > 0:
		cell, end = s.broken(data, open, fmt.Errorf("a quote is left open: the next one, on line %d, does not end a field", s.record.Line+lines))
		return cell, end, 0, nil
	default:
		cell, end = s.broken(data, open, errors.New(`text follows a closing quote; a quote within quotes is written ""`))
		return cell, end, 0, nil
	}
	if s.escape != 0 {
		text = s.unescape(text, true)
	} else if doubled {
		text = s.undouble(text)
	}
	if s.guarded && len(text) > 1 && text[0] == '\'' && needsGuard(text) {
		text = text[1:]
	}
	if cell.Text = text; !records.IsNull(s.nulls, text) {
		cell.Type = sdk.TypeText
	}
	return cell, end, lines, nil
}

// broken ends a record at the line where a bad field starts, so that the lines
// after it are read as the rows that they most likely are.
func (s *scanner) broken(data []byte, open int, fault error) (cell records.Cell, end int) {
	if end = bytes.IndexAny(data[open:], "\r\n"); end < 0 {
		end = len(data) - open
	}
	s.record.Fault, s.record.Column = fault, len(s.record.Cells)+1
	return records.Cell{Text: data[open : open+end]}, open + end
}

func (s *scanner) undouble(text []byte) []byte {
	start := len(s.unquoted)
	s.unquoted = slices.Grow(s.unquoted, len(text))
	for {
		n := bytes.IndexByte(text, s.quote)
		if n < 0 {
			s.unquoted = append(s.unquoted, text...)
			return s.unquoted[start:]
		}
		s.unquoted, text = append(s.unquoted, text[:n+1]...), text[n+2:]
	}
}
