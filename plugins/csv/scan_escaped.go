package csv

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// controls holds what a letter or a digit stands for after the escape, as MySQL and PostgreSQL write them.
var controls = map[byte]byte{'0': 0, 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'Z': 0x1a}

// scanEscaped is [scanner.scan] for a dialect with an escape. It is apart so that no other pays for it.
func (s *scanner) scanEscaped(data []byte) (size int, lines int64, err error) {
	for i := 0; ; i += len(s.delimiter) {
		var cell records.Cell
		var inner int64
		start := i
		for i < len(data) && data[i] == ' ' && !s.stops[' '] {
			i++
		}
		if s.spaced && i > start && len(s.record.Cells) > 0 {
			start++
		}
		if i == len(data) || s.quote == 0 || data[i] != s.quote {
			cell, i, inner = s.escapedField(data, start)
		} else if cell, i, inner, err = s.quoted(data, i); err != nil {
			return 0, 0, err
		}
		lines += inner
		s.record.Cells = append(s.record.Cells, cell)
		switch {
		case len(s.record.Cells) > records.MaxColumns:
			return 0, 0, records.ErrTooWide
		case i+len(s.delimiter) >= len(data) && !s.Whole:
			return 0, 0, errShort
		case i == len(data):
			return i, lines + 1, nil
		case data[i] == '\n' || data[i] == '\r':
			return lineEnd(data, i), lines + 1, nil
		}
	}
}

// escapedField reads the field that has no quotes and starts at start. It returns
// the position after it, and the escaped line ends within it.
func (s *scanner) escapedField(data []byte, start int) (cell records.Cell, end int, lines int64) {
	for end = start; !s.endsField(data[end:]); end++ {
		if data[end] == s.escape && end+1 < len(data) {
			end++
		}
	}
	text := data[start:end]
	switch {
	case bytes.IndexByte(text, s.escape) < 0:
		return records.Cell{Text: text}, end, 0
	case len(text) == 2 && text[0] == s.escape && text[1] == 'N':
		return records.Null, end, 0
	}
	lines = records.Lines(text)
	// An escaped CR before the LF that ends the record is no line of its own.
	if text[len(text)-1] == '\r' && end < len(data) && data[end] == '\n' {
		lines--
	}
	return records.Cell{Type: sdk.TypeText, Text: s.unescape(text, false)}, end, lines
}

// nextQuote returns the position in text of the first quote that is not escaped, or -1.
func (s *scanner) nextQuote(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case s.quote:
			return i
		case s.escape:
			i++
		}
	}
	return -1
}

// unescape resolves a field's escapes, and its doubled quotes if it had quotes. An escape
// that it does not know is the record's fault, and leaves the text as it is written.
func (s *scanner) unescape(text []byte, quoted bool) []byte {
	start := len(s.unquoted)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case quoted && c == s.quote:
			i++
		case c != s.escape:
		case i+1 == len(text):
			s.blame(errors.New("the file ends with the escape character"))
			return text
		default:
			i++
			c = text[i]
			if control, ok := controls[c]; ok {
				c = control
			} else if isWordByte(c) && c != s.delimiter[0] {
				s.blame(fmt.Errorf("%q is no escape; the escape character itself is written twice", string(bytes.Runes(text[i-1 : min(i+4, len(text))])[:2])))
				return text
			}
		}
		s.unquoted = append(s.unquoted, c)
	}
	return s.unquoted[start:]
}

func isWordByte(c byte) bool {
	return c > unicode.MaxASCII || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}

// blame gives the record a fault in the field that is being read, unless it has one.
func (s *scanner) blame(fault error) {
	if s.record.Fault == nil {
		s.record.Fault, s.record.Column = fault, len(s.record.Cells)+1
	}
}
