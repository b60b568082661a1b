package sdk

// A headReader reads the heads of records that are known to be sound.
type headReader struct {
	data []byte
	at   int
	// trailInNode is that of the run.
	trailInNode bool
	// Neighbours mostly have one node and trail, which are then read once.
	joined, node, trail string
}

// next fills in all of a row but its values, and returns its flags.
func (h *headReader) next(row *Row) byte {
	data := h.data
	flags := data[h.at]
	line, at := numberAt(data, h.at+1)
	number, at := numberAt(data, at)
	h.at = at
	row.Op, row.Line, row.Number = Op(flags&opMask), line, number
	row.Version = Version{}
	if flags&hasVersion != 0 {
		row.Version = h.version()
	}
	return flags
}

func (h *headReader) version() Version {
	clock, at := numberAt(h.data, h.at)
	head, text := anySizes(h.data[at:])
	h.at = at + head + text
	if joined := h.data[at+head : h.at]; string(joined) != h.joined {
		h.joined = string(joined)
		h.node = h.joined
		if !h.trailInNode {
			h.node, h.trail = splitTrail(h.joined)
		}
	}
	return Version{Clock: clock, Node: h.node, Trail: h.trail}
}

// numberAt returns a varint that is known to be sound, and the offset after it.
func numberAt(data []byte, at int) (n int64, next int) {
	for shift := 0; ; shift += 7 {
		b := data[at]
		at++
		n |= int64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return n, at
		}
	}
}

// headEnd returns the offset after a head that is known to be sound.
func headEnd(heads []byte, at int) int {
	_, end := numberAt(heads, at+1)
	_, end = numberAt(heads, end)
	if heads[at]&hasVersion == 0 {
		return end
	}
	_, end = numberAt(heads, end)
	head, text := anySizes(heads[end:])
	return end + head + text
}

// selectHeads is [selectCells] for heads. It also returns keep for just the records that have old values.
func selectHeads(dst, heads []byte, keep []bool) (size int, keepOld []bool) {
	const stride = 16
	at := 0
	for _, kept := range keep {
		end := headEnd(heads, at)
		if heads[at]&hasOld != 0 {
			keepOld = append(keepOld, kept)
		}
		if end-at <= stride && at+stride <= len(heads) {
			head := [stride]byte(heads[at:])
			*(*[stride]byte)(dst[size:]) = head
		} else {
			copy(dst[size:], heads[at:end])
		}
		size += (end - at) & -bit(kept)
		at = end
	}
	return size, keepOld
}
