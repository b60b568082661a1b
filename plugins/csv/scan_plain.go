package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/records"
)

const (
	wordSize = 8
	// maxPlain bounds the search for a line's end. So short a line cannot have too many columns.
	maxPlain = records.MaxColumns / 2

	ones     = 0x0101010101010101
	highBits = 0x80 * ones
)

// scanPlain is a shortcut for the usual record: one whole line of UTF-8 with no quote. It
// declines all else, and then has taken nothing.
func (s *scanner) scanPlain() bool {
	data := s.Data[s.pos:]
	if !s.plain || len(data) < wordSize {
		return false
	}
	// The line is read by words, of which the last may reach past its end.
	end := bytes.IndexByte(data[:min(len(data)-wordSize, maxPlain)], '\n')
	if end < 0 {
		return false
	}
	line := data[:end]
	if end > 0 && line[end-1] == '\r' {
		line = line[:end-1]
	}
	if bytes.IndexByte(line, '"') >= 0 || bytes.IndexByte(line, '\r') >= 0 {
		return false
	}
	r := &s.record
	cells, ascii := split(r.Cells[:0], data, len(line), s.delimiter[0])
	if !ascii && !utf8.Valid(line) {
		return false
	}
	s.pos += end + 1
	s.lines++
	r.Cells, r.Line = cells, s.lines
	r.Fault, r.Column = nil, 0
	r.End = records.Position{Offset: s.Offset + int64(s.pos), Line: s.lines}
	return true
}

// split appends the fields of data[:size], which a word of data must follow. If ascii is set, they are ASCII.
//
// It marks the delimiters of 64 bytes in a bitmap before it takes any field. A loop that ends
// at each delimiter would be mispredicted for each field whose length varies.
func split(cells []records.Cell, data []byte, size int, delimiter byte) (_ []records.Cell, ascii bool) {
	const blockSize = 64
	var all uint64
	start := 0
	for block := 0; block < size; block += blockSize {
		length := min(size-block, blockSize)
		marks, union := mark(data[block:block+length+wordSize-1], delimiter)
		all |= union
		for marks &= 1<<length - 1; marks != 0; marks &= marks - 1 {
			end := block + bits.TrailingZeros64(marks)
			cells = append(cells, records.Cell{Text: data[start:end]})
			start = end + 1
		}
	}
	return append(cells, records.Cell{Text: data[start:size]}), all&highBits == 0
}

// mark reads the whole words of text, of which there are at most eight. It returns a bit for
// each byte that is c, from the lowest up, and the union of the words.
func mark(text []byte, c byte) (marks, union uint64) {
	// Multiplying by gather brings the low bit of each byte into the highest byte.
	const gather = 0x0102040810204080
	pattern := uint64(c) * ones
	for shift := 0; len(text) >= wordSize; shift += wordSize {
		word := binary.LittleEndian.Uint64(text)
		union |= word
		differences := word ^ pattern
		equal := highBits &^ (differences&^highBits + 0x7f*ones | differences)
		marks |= equal >> 7 * gather >> 56 << (shift & 63)
		text = text[wordSize:]
	}
	return marks, union
}
