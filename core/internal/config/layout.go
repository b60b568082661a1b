package config

import (
	"bytes"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// marks holds the encodings that a byte-order mark announces.
var marks = map[string]encoding.Encoding{
	"\xef\xbb\xbf": unicode.UTF8BOM,
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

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
	for mark, enc := range marks {
		if err == nil && bytes.HasPrefix(saved, []byte(mark)) {
			tidy, err = enc.NewEncoder().Bytes(tidy)
		}
	}
	if err != nil {
		l.errorf(hcl.Range{}, "Unreadable file", "%s.", err)
		return nil, l.Problems
	}
	return tidy, l.Problems
}
