package xml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// errShort says that the data ends within a token or an element.
var errShort = errors.New("the document is cut short")

// maxAttributes bounds the memory of one tag.
const maxAttributes = 10_000

type kind uint8

const (
	// kindOther is a comment, a processing instruction or a DOCTYPE.
	kindOther kind = iota
	kindStart
	kindEnd
	kindText
	kindCDATA
)

// An attribute's value is as written: see [unescape].
type attribute struct{ name, value []byte }

// A scanner cuts XML into tokens that point into its data. It checks the syntax
// of each, but not how they nest.
//
// encoding/xml would not do: it turns a reference to a surrogate into U+FFFD,
// cannot go on after one bad character, and copies every token.
type scanner struct {
	data []byte
	pos  int
	// whole is set if no more data can follow.
	whole bool

	// The latest token. Its text is as written.
	kind       kind
	name, text []byte
	attributes []attribute
	// declared is the latest DOCTYPE, for a reader that wants it to take.
	declared []byte
	// empty is set for a start such as <a/>, whose end is the next token.
	empty bool
}

// next reads a token. After an error, pos is still at its start.
func (s *scanner) next() error {
	if s.empty {
		s.kind, s.empty = kindEnd, false
		return nil
	}
	rest := s.data[s.pos:]
	switch {
	case len(rest) == 0 && s.whole:
		return io.EOF
	case len(rest) > 0 && rest[0] != '<':
		n := bytes.IndexByte(rest, '<')
		if n < 0 && !s.whole {
			return errShort
		} else if n < 0 {
			n = len(rest)
		}
		s.kind, s.text, s.pos = kindText, rest[:n], s.pos+n
		return nil
	case len(rest) < 3:
		return errShort
	case rest[1] == '/':
		return s.endTag(rest)
	case rest[1] == '?':
		return s.between(kindOther, "<?", "?>")
	case rest[1] == '!':
		return s.declaration(rest)
	}
	return s.startTag(rest)
}

func (s *scanner) between(k kind, opening, closing string) error {
	text, _, found := bytes.Cut(s.data[s.pos+len(opening):], []byte(closing))
	if !found {
		return errShort
	}
	s.kind, s.text = k, text
	s.pos += len(opening) + len(text) + len(closing)
	return nil
}

func (s *scanner) declaration(rest []byte) error {
	const comment, cdata, doctype = "<!--", "<![CDATA[", "<!DOCTYPE"
	switch {
	case bytes.HasPrefix(rest, []byte(comment)):
		return s.between(kindOther, comment, "-->")
	case len(rest) < len(cdata):
		return errShort
	case bytes.HasPrefix(rest, []byte(cdata)):
		return s.between(kindCDATA, cdata, "]]>")
	case !bytes.EqualFold(rest[:len(doctype)], []byte(doctype)):
		return fmt.Errorf("%.20q is not XML", rest)
	}
	for i, depth := 0, 0; i < len(rest); i++ {
		var closing string
		switch c := rest[i]; {
		case c == '"' || c == '\'':
			closing = string(rune(c))
		case bytes.HasPrefix(rest[i:], []byte(comment)):
			closing = "-->"
		case bytes.HasPrefix(rest[i:], []byte("<?")):
			closing = "?>"
		case c == '<':
			depth++
		case c == '>':
			if depth--; depth == 0 {
				s.kind, s.pos = kindOther, s.pos+i+1
				s.declared = rest[:i+1]
				return nil
			}
		}
		n := bytes.Index(rest[i+1:], []byte(closing))
		if n < 0 {
			break
		}
		i += n + len(closing)
	}
	return errShort
}

func (s *scanner) endTag(rest []byte) error {
	end := skipName(rest, 2)
	i := skipSpace(rest, end)
	if i == len(rest) || end == 2 || rest[i] != '>' {
		return badTag(rest, i)
	}
	s.kind, s.name, s.pos = kindEnd, rest[2:end], s.pos+i+1
	return nil
}

func (s *scanner) startTag(rest []byte) error {
	i := skipName(rest, 1)
	if i == 1 {
		return fmt.Errorf("%.20q is not a tag; in text, write < as &lt;", rest)
	}
	s.kind, s.name, s.attributes = kindStart, rest[1:i], s.attributes[:0]
	for len(s.attributes) <= maxAttributes {
		if i = skipSpace(rest, i); i < len(rest) && rest[i] == '/' {
			if i++; i == len(rest) || rest[i] != '>' {
				return badTag(rest, i)
			}
			s.empty = true
		}
		if i < len(rest) && rest[i] == '>' {
			s.pos += i + 1
			return nil
		}
		name := rest[i:skipName(rest, i)]
		if i = skipSpace(rest, i+len(name)); i == len(rest) || len(name) == 0 || rest[i] != '=' {
			return badTag(rest, i)
		}
		if i = skipSpace(rest, i+1); i == len(rest) || (rest[i] != '"' && rest[i] != '\'') {
			return badTag(rest, i)
		}
		// A < most likely shows a missing quote, which would swallow other records.
		value, _, closed := bytes.Cut(rest[i+1:], rest[i:i+1])
		if bytes.IndexByte(value, '<') >= 0 {
			return fmt.Errorf("attribute %.40q lacks its closing quote, or holds a < that must be written &lt;", name)
		} else if !closed {
			return errShort
		}
		s.attributes = append(s.attributes, attribute{name, value})
		i += len(value) + 2
	}
	return fmt.Errorf("<%.40s> has more than %d attributes", s.name, maxAttributes)
}

// badTag describes a tag that goes wrong at position i.
func badTag(tag []byte, i int) error {
	if i == len(tag) {
		return errShort
	}
	return fmt.Errorf("the tag that starts %.40q is not well formed", tag[:i+1])
}

var inName = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= utf8.RuneSelf || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= ':' || c == '_' || c == '-' || c == '.'
	}
	return table
}()

func skipName(data []byte, i int) int {
	for i < len(data) && inName[data[i]] {
		i++
	}
	return i
}

func skipSpace(data []byte, i int) int {
	for i < len(data) && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

func isSpace(text []byte) bool { return skipSpace(text, 0) == len(text) }

// appendText adds the latest text or CDATA to an element's earlier text. The
// first piece is not copied, and cannot be appended to in place.
func (s *scanner) appendText(earlier []byte) ([]byte, error) {
	p := inContent
	if s.kind == kindCDATA {
		p = inCDATA
	}
	text, err := unescape(s.text, p)
	if len(earlier) == 0 {
		return slices.Clip(text), err
	}
	return append(earlier, text...), err
}
