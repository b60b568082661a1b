// Package charsets turns the bytes of a file into text, by the tables of golang.org/x/text.
//
// A parser needs [Validate] for its `charset` setting, and [Open], which the Text method
// of records.Input calls. [Lookup] gives the encoder and the decoder for a label.
package charsets

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"
)

// UTF8 is the name of UTF-8.
const UTF8 = "utf-8"

// A Charset is a character encoding, and its usual name.
type Charset struct {
	Name string
	encoding.Encoding
}

// Lookup knows the labels of the web's encodings, and UTF-32. It refuses those that shift
// between states, since their text cannot be cut or joined.
func Lookup(label string) (Charset, error) {
	label = strings.ToLower(label)
	switch label {
	case "utf-32le":
		return Charset{label, utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}, nil
	case "utf-32be":
		return Charset{label, utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}, nil
	case "cp936":
		label = "gbk"
	}
	e, err := htmlindex.Get(label)
	name, _ := htmlindex.Name(e)
	if err != nil || e == encoding.Replacement || name == "iso-2022-jp" {
		return Charset{}, fmt.Errorf("%q is not supported; try utf-8, gbk, gb18030, big5, shift_jis, euc-kr, windows-1252 or utf-16", label)
	}
	return Charset{name, e}, nil
}

// ForWriting is [Lookup] for a file that another program will read. The web takes ASCII and
// some parts of ISO 8859 to mean the Windows charsets that add to them. Here they keep their
// own names, and [Charset.Holds] tells what was added.
func ForWriting(label string) (Charset, error) {
	c, err := Lookup(label)
	label = strings.ToLower(strings.TrimSpace(label))
	narrow, widened := subsets[c.Name]
	switch {
	case !widened || strings.Contains(label, strings.TrimPrefix(c.Name, "windows-")):
	case strings.Contains(label, "ascii") || strings.HasPrefix(label, "ansi_x3.4"):
		c.Name = ascii
	default:
		c.Name = narrow
	}
	return c, err
}

const ascii = "us-ascii"

// subsets holds the part of ISO 8859 that a Windows charset adds to, in the bytes from 0x80 to 0x9F.
var subsets = map[string]string{"windows-1252": "iso-8859-1", "windows-1254": "iso-8859-9", "windows-874": "tis-620"}

// Holds reports whether a charset from [ForWriting] has all the bytes that its encoder gave.
func (c Charset) Holds(encoded []byte) bool {
	switch c.Name {
	case ascii:
		return !slices.ContainsFunc(encoded, func(b byte) bool { return b >= 0x80 })
	case "iso-8859-1", "iso-8859-9", "tis-620":
		return !slices.ContainsFunc(encoded, func(b byte) bool { return b >= 0x80 && b <= 0x9f })
	}
	return true
}

// known is [Lookup] for a name that is written in this package.
func known(name string) Charset {
	c, _ := Lookup(name)
	return c
}

// Validate checks a `charset` setting, which may be empty.
func Validate(label string) error {
	_, err := setting(label)
	return err
}

// setting returns the zero Charset for an empty label.
func setting(label string) (Charset, error) {
	if label == "" {
		return Charset{}, nil
	}
	c, err := Lookup(label)
	if err != nil {
		return c, fmt.Errorf("charset: %w", err)
	}
	return c, nil
}

// Wide reports whether ASCII takes more than a byte.
func (c Charset) Wide() bool { return strings.HasPrefix(c.Name, "utf-") && c.Name != UTF8 }

// BOM returns the byte-order mark, or nil if the charset has none.
func (c Charset) BOM() []byte {
	mark, err := c.NewEncoder().Bytes([]byte("\ufeff"))
	if err != nil {
		return nil
	}
	return mark
}
