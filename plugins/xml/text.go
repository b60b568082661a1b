package xml

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// A place is where text stands in a document, which decides how it is escaped.
type place uint8

const (
	inContent place = iota
	inAttribute
	inCDATA
)

var references = [...][utf8.RuneSelf]string{
	inContent:   {'&': "&amp;", '<': "&lt;", '>': "&gt;", '\r': "&#13;"},
	inAttribute: {'&': "&amp;", '<': "&lt;", '>': "&gt;", '\r': "&#13;", '"': "&quot;", '\n': "&#10;", '\t': "&#9;"},
}

// appendText escapes text. It returns dst and false if XML cannot hold the text,
// or if it is long and escaping would more than double it.
func appendText(dst, text []byte, p place) ([]byte, bool) {
	start, done, escapes := len(dst), 0, &references[p]
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(text[i:])
			if size == 1 || r == 0xfffe || r == 0xffff {
				return dst[:start], false
			}
			i += size - 1
		case escapes[c] != "":
			dst, done = append(append(dst, text[done:i]...), escapes[c]...), i+1
			if len(dst)-start-done > max(len(text), 4096) {
				return dst[:start], false
			}
		case c < ' ' && c != '\n' && c != '\t':
			return dst[:start], false
		}
	}
	return append(dst, text[done:]...), true
}

// appendContent finishes an element whose start tag is still open. Text that is
// binary, or that XML cannot hold, goes in base64 after the attribute marker.
func appendContent(dst []byte, name, marker string, text []byte, binary bool) []byte {
	if len(text) == 0 && !binary {
		return append(dst, "/>"...)
	}
	open, plain := len(dst), false
	if !binary {
		dst, plain = appendText(append(dst, '>'), text, inContent)
	}
	if !plain {
		dst = base64.StdEncoding.AppendEncode(append(append(dst[:open], marker...), '>'), text)
	}
	return append(append(append(dst, "</"...), name...), '>')
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// special marks the bytes that unescape must look at.
var special = [...][256]bool{
	inContent:   {0: true, '\r': true, '&': true},
	inAttribute: {0: true, '\r': true, '&': true, '\n': true, '\t': true},
	inCDATA:     {0: true, '\r': true},
}

// unescape resolves references and line ends as XML requires. Its result may be
// text itself.
func unescape(text []byte, p place) ([]byte, error) { return (*doctype)(nil).unescape(text, p) }

// unescape also expands the entities that d, if it is not nil, declares.
func (d *doctype) unescape(text []byte, p place) ([]byte, error) {
	var out []byte
	done, stop, all := 0, &special[p], byte(0)
	for i := 0; i < len(text); i++ {
		c := text[i]
		if all |= c; !stop[c] {
			continue
		}
		if done == 0 {
			out = make([]byte, 0, len(text))
		}
		out = append(out, text[done:i]...)
		switch {
		case c == 0:
			return nil, errors.New("the text holds a NUL byte")
		case c == '&':
			longer, size, err := d.appendReference(out, text[i:], p)
			if err != nil {
				return nil, err
			}
			out, i = longer, i+size-1
		case c == '\r' && i+1 < len(text) && text[i+1] == '\n':
		case p == inAttribute:
			out = append(out, ' ')
		default:
			out = append(out, '\n')
		}
		done = i + 1
	}
	if all >= utf8.RuneSelf && !utf8.Valid(text) {
		return nil, errCharset
	}
	if done == 0 {
		return text, nil
	}
	return append(out, text[done:]...), nil
}

var errCharset = errors.New("the text holds bytes that are not of the document's charset")

// reference reads the reference that text starts with. For an unknown entity it returns the size with the error.
func reference(text []byte) (r rune, size int, err error) {
	name, _, closed := bytes.Cut(text[1:min(len(text), 64)], []byte(";"))
	digits, numeric := bytes.CutPrefix(name, []byte("#"))
	if !closed || len(digits) == 0 || skipName(digits, 0) < len(digits) {
		return 0, 0, fmt.Errorf("the & in %.20q must be written &amp;", text)
	}
	if !numeric {
		if r = entities[string(name)]; r == 0 {
			err = fmt.Errorf("&%s; is not one of XML's five entities, nor declared within the document", name)
		}
		return r, len(name) + 2, err
	}
	base := 10
	if digits[0] == 'x' {
		base, digits = 16, digits[1:]
	}
	n, err := strconv.ParseUint(string(digits), base, 31)
	if err != nil || !utf8.ValidRune(rune(n)) {
		return 0, 0, fmt.Errorf("&%s; is not a character", name)
	}
	return rune(n), len(name) + 2, nil
}
