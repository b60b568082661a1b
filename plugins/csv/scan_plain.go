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
	// blockSize is as many bytes as a word has bits.
	blockSize = 64
	// maxPlain bounds the search for a line's end. So short a line cannot have too many columns.
	maxPlain = records.MaxColumns / 2

	ones     = 0x0101010101010101
	highBits = 0x80 * ones
)

// scanPlain is a shortcut for the usual record: one whole line of UTF-8 with no quote. It
// declines all else, and then has taken nothing.
func (s *scanner) scanPlain() bool {
	data := s.Data[s.pos:]
	if !s.plain || len(data) < blockSize {
		return false
	}
	// The line is read by blocks, of which the last may reach past its end.
	end := bytes.IndexByte(data[:min(len(data)-blockSize, maxPlain)], '\n')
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

// split appends the fields of data[:size], which a block of data must follow. If ascii is set, they are ASCII.
//
// It marks the delimiters of a block in a bitmap before it takes any field. A loop that ends
// at each delimiter would be mispredicted for each field whose length varies.
func split(cells []records.Cell, data []byte, size int, delimiter byte) (_ []records.Cell, ascii bool) {
	var all uint64
	start := 0
	for block := 0; block < size; block += blockSize {
		marks, union := mark((*[blockSize]byte)(data[block:]), delimiter)
		all |= union
		for marks &= 1<<(size-block) - 1; marks != 0; marks &= marks - 1 {
			end := block + bits.TrailingZeros64(marks)
			cells = append(cells, records.Cell{Text: data[start:end]})
			start = end + 1
		}
	}
	return append(cells, records.Cell{Text: data[start:size]}), all&highBits == 0
}

// mark returns a bit for each byte of a block that is c, from the lowest up, and the union of the block's words.
// It is not inlined, as its loop would then run short of registers.
//
//go:noinline
func mark(block *[blockSize]byte, c byte) (marks, union uint64) {
	// Multiplying by gather brings the high bit of each byte into the highest byte.
	const gather = 0x0002040810204081
	pattern := uint64(c) * ones
	for at := blockSize - wordSize; at >= 0; at -= wordSize {
		word := binary.LittleEndian.Uint64(block[at:])
		union |= word
		differences := word ^ pattern
		equal := highBits &^ (differences&^highBits + 0x7f*ones | differences)
		marks = marks<<wordSize | equal*gather>>56
	}
	return marks, union
}
