package config

import (
	"bytes"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Tidy returns a file's content in the standard layout and its own encoding, or
// nil if it has that layout already. Only spaces between tokens change.
func Tidy(name string) ([]byte, *Problems) {
	l := newLoader(nil)
	if l.parseFiles([]string{name}); l.Failed() {
		return nil, l.Problems
	}
	text := l.Config.files[name].Bytes
	tidy := hclwrite.Format(text)
	if bytes.Equal(tidy, text) {
		return nil, l.Problems
	}
	saved, err := os.ReadFile(name)
	if err != nil {
		l.errorf(hcl.Range{}, "Unreadable file", "%s.", err)
		return nil, l.Problems
	}
	return encodeLike(saved, tidy), l.Problems
}

// encodeLike gives text the encoding that saved announces by a byte-order mark, if it has one.
func encodeLike(saved, text []byte) []byte {
	const shortestMark = 2
	for _, e := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		encoded, err := e.NewEncoder().Bytes(text)
		if err == nil && len(encoded) >= shortestMark && bytes.HasPrefix(saved, encoded[:shortestMark]) {
			return encoded
		}
	}
	return text
}
