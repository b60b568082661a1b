package json

import (
	"encoding/binary"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A name is what comes before a member's value: a comma, a string and a colon.
type name struct {
	text []byte
	// padded starts with text, if that fits. A copy of a fixed size needs no call.
	padded [32]byte
}

func newName(quoted []byte) name {
	n := name{text: slices.Concat([]byte(","), quoted, []byte(":"))}
	copy(n.padded[:], n.text)
	return n
}

func (n *name) append(dst []byte) []byte {
	const size = len(n.padded)
	if len(n.text) > size || cap(dst)-len(dst) < size {
		return append(dst, n.text...)
	}
	padded := n.padded
	*(*[size]byte)(dst[len(dst):cap(dst)]) = padded
	return dst[:len(dst)+len(n.text)]
}

// appendString takes UTF-8, on which quoting cannot fail.
func appendString(dst, text []byte) []byte {
	if size := len(text) + 2; cap(dst)-len(dst) >= size {
		quoted := dst[len(dst):][:size]
		if copyPlain(quoted[1:], text) {
			quoted[0], quoted[size-1] = '"', '"'
			return dst[:len(dst)+size]
		}
	}
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// copyPlain copies text, eight bytes at a time, and reports whether none of it needs an escape.
func copyPlain(dst, text []byte) bool {
	le := binary.LittleEndian
	switch n := len(text); {
	case n >= 8:
		for i := 0; i < n-8; i += 8 {
			word := le.Uint64(text[i:])
			if needsEscape(word) {
				return false
			}
			le.PutUint64(dst[i:], word)
		}
		last := le.Uint64(text[n-8:])
		le.PutUint64(dst[n-8:], last)
		return !needsEscape(last)
	case n >= 4:
		first, last := le.Uint32(text), le.Uint32(text[n-4:])
		le.PutUint32(dst, first)
		le.PutUint32(dst[n-4:], last)
		return !needsEscape(uint64(first)<<32 | uint64(last))
	}
	for i, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			return false
		}
		dst[i] = c
	}
	return true
}

// needsEscape reports whether any byte of a word is a control character, a quote or a backslash.
func needsEscape(word uint64) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	// Of the bytes in ASCII, only one of those three makes a subtraction borrow.
	borrows := (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)
	return borrows&^word&highBits != 0
}
