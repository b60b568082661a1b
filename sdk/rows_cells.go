package sdk

import (
	"encoding/binary"
	"slices"
)

// A cell is a head and then text. The head is a varint of the text's length and the type.
// Nearly all heads are short: of one byte or two, as chance has it. So the loops here take
// either without a branch, which would often be mispredicted, and leave the rest to slower code.
const (
	typeMask = 1<<typeBits - 1
	// shortText is the length from which a head is no longer short.
	shortText = 1 << (14 - typeBits)
	// longHead is set in the first two bytes of a head that is not short.
	longHead = 0x8080
)

// pairAt returns two bytes of data as a little-endian number, or longHead if data ends before them.
func pairAt(data []byte, at int) uint {
	if at+1 >= len(data) {
		return longHead
	}
	return uint(data[at]) | uint(data[at+1])<<8
}

func isShort(pair uint) bool { return pair&longHead != longHead }

// shortSizes returns how many bytes a short head takes, and how many the text after it.
func shortSizes(pair uint) (head, text int) {
	more := pair >> 7 & 1
	return int(1 + more), int(pair&0x7f>>typeBits | pair>>8<<(7-typeBits)&-more)
}

// anySizes is [shortSizes] for any cell that is known to be sound.
func anySizes(cell []byte) (head, text int) {
	n, head := binary.Uvarint(cell)
	return head, int(n >> typeBits)
}

func appendCell(dst []byte, v Value) []byte {
	if v.numeric {
		var digits [32]byte
		text := v.Append(digits[:0])
		return append(binary.AppendUvarint(dst, uint64(len(text))<<typeBits|uint64(v.typ)), text...)
	}
	return append(binary.AppendUvarint(dst, uint64(len(v.text))<<typeBits|uint64(v.typ)), v.text...)
}

// appendCells is [appendCell] for each value and the column at its position. It returns
// the length of the longest text, or less if that is short.
func appendCells(columns [][]byte, values []Value) (longest int) {
	columns = columns[:len(values)]
	for i := range values {
		v, column := &values[i], &columns[i]
		used, size := len(*column), len(v.text)
		if v.numeric || size >= shortText || cap(*column)-used < size+2 {
			*column = appendCell(*column, *v)
			longest = max(longest, size)
			continue
		}
		head := uint(size)<<typeBits | uint(v.typ)
		more := (0x7f - head) >> 31 & 1
		cell := (*column)[used : used+size+2]
		cell[0], cell[1] = byte(head|more<<7), byte(head>>7)
		*column = (*column)[:used+1+int(more)+size]
		copy(cell[1+more:], v.text)
	}
	return longest
}

// A cellReader reads some columns that are known to be sound, side by side.
type cellReader []columnCursor

type columnCursor struct {
	data []byte
	// column is its position in a row, and at the offset of its next cell.
	column, at int
}

func newCellReader(all [][]byte, columns []int) cellReader {
	if len(all) == 0 {
		return nil
	}
	r := make(cellReader, len(columns))
	for i, c := range columns {
		r[i] = columnCursor{data: all[c], column: c}
	}
	return r
}

// next puts each column's next value in its place in a row.
func (r cellReader) next(row []Value) {
	for i := range r {
		c := &r[i]
		data, at := c.data, c.at
		pair := pairAt(data, at)
		head, text := shortSizes(pair)
		if !isShort(pair) {
			head, text = anySizes(data[at:])
			pair = uint(data[at])
		}
		c.at = at + head + text
		row[c.column] = Raw(Type(pair&typeMask), data[at+head:at+head+text])
	}
}

// countSound returns how many of the first columns surely hold count cells each, and nothing else.
// It may give up on sound ones. The columns lie end to end from the start of data.
//
// Where a cell starts is known only once the one before has been read, so this walks several
// columns at once, and the processor need not wait.
func countSound(data []byte, columns [][]byte, count int) (sound int) {
	const abreast = 12
	start := 0
	for group := range slices.Chunk(columns, abreast) {
		var offsets, ends [abreast]int
		for i, column := range group {
			offsets[i] = start
			start += len(column)
			ends[i] = start
		}
		// The last cells are left to the exact check, as data may end within their pair.
		if count == 0 || !skipShortCells(data, offsets[:len(group)], count-1) {
			return sound
		}
		for i := range group {
			if offsets[i] > ends[i] || !holdsCells(data[offsets[i]:ends[i]], 1) {
				return sound
			}
			sound++
		}
	}
	return sound
}

// skipShortCells moves each offset past count cells. It fails at a head that is not short, or has no known type.
func skipShortCells(data []byte, offsets []int, count int) bool {
	for range count {
		for i, at := range offsets {
			pair := pairAt(data, at)
			if !isShort(pair) || Type(pair&typeMask) > TypeJSON {
				return false
			}
			head, text := shortSizes(pair)
			offsets[i] = at + head + text
		}
	}
	return true
}

// cutCells takes the first n cells off each of some sound columns.
func cutCells(columns [][]byte, n int) (first [][]byte) {
	first = make([][]byte, len(columns))
	for i, column := range columns {
		at := 0
		for range n {
			pair := pairAt(column, at)
			head, text := shortSizes(pair)
			if !isShort(pair) {
				head, text = anySizes(column[at:])
			}
			at += head + text
		}
		first[i], columns[i] = column[:at:at], column[at:]
	}
	return first
}

// selectCells copies the cells of a sound column for which keep is set, and returns how many bytes they take.
// dst is as long as the column, and what follows those bytes in it is undefined.
func selectCells(dst, column []byte, keep []bool) (size int) {
	const stride = 32
	at := 0
	for _, kept := range keep {
		pair := pairAt(column, at)
		head, text := shortSizes(pair)
		if !isShort(pair) {
			head, text = anySizes(column[at:])
		}
		n := head + text
		// To copy too much, or a cell that is left out, costs less than to decide not to.
		if n <= stride && at+stride <= len(column) {
			cell := [stride]byte(column[at:])
			*(*[stride]byte)(dst[size:]) = cell
		} else if kept {
			copy(dst[size:], column[at:at+n])
		}
		at += n
		size += n & -bit(kept)
	}
	return size
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
