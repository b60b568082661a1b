package convert

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

// fold trims text, and gives ASCII for full-width characters and for the
// spaces, minus signs and apostrophes of typography. It lasts until the next fold.
func (c *Converter) fold(text []byte) []byte {
	var all byte
	for _, b := range text {
		all |= b
	}
	if all < utf8.RuneSelf {
		return bytes.TrimSpace(text)
	}
	out := c.folded[:0]
	for _, r := range string(text) {
		switch {
		case r >= '！' && r <= '～':
			r -= '！' - '!'
		case r == '\u200b' || r == '\u200e' || r == '\u200f' || r == '\ufeff':
			continue
		case unicode.IsSpace(r):
			r = ' '
		case r == '−' || (r >= '‐' && r <= '–'):
			r = '-'
		case r == '’':
			r = '\''
		}
		out = utf8.AppendRune(out, r)
	}
	c.folded = out
	return bytes.TrimSpace(out)
}

// oneOf reports whether s is one of words, in any letter case.
func oneOf(s []byte, words ...string) bool {
	for _, word := range words {
		if len(s) == len(word) && bytes.EqualFold(s, []byte(word)) {
			return true
		}
	}
	return false
}

func readBool(s []byte) (sdk.Value, error) {
	switch {
	case oneOf(s, "true", "1", "t", "yes", "y", "on", "是", "真", "wahr", "ja", "vrai", "oui"):
		return sdk.Bool(true), nil
	case oneOf(s, "false", "0", "f", "no", "n", "off", "否", "假", "falsch", "nein", "faux", "non"):
		return sdk.Bool(false), nil
	}
	return sdk.Value{}, errForm
}

// infinity returns s in the form of t, if it names an infinity.
func infinity(s []byte, t sdk.Type) (sdk.Value, bool) {
	switch {
	case isDigit(s[0]):
	case oneOf(s, "infinity", "+infinity", "inf", "+inf", "∞"):
		return sdk.Raw(t, []byte("Infinity")), true
	case oneOf(s, "-infinity", "-inf", "-∞"):
		return sdk.Raw(t, []byte("-Infinity")), true
	}
	return sdk.Value{}, false
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// A scanner is the text that is left to read.
type scanner []byte

// digits takes the digits that come next.
func (s *scanner) digits() []byte {
	text, n := *s, 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	*s = text[n:]
	return text[:n]
}

// letters takes the ASCII letters that come next.
func (s *scanner) letters() []byte {
	text, n := *s, 0
	for n < len(text) && (text[n]|0x20)-'a' < 26 {
		n++
	}
	*s = text[n:]
	return text[:n]
}

// char takes b if it comes next.
func (s *scanner) char(b byte) bool {
	if len(*s) == 0 || (*s)[0] != b {
		return false
	}
	*s = (*s)[1:]
	return true
}

// word takes the first of words that comes next, in any letter case.
func (s *scanner) word(words ...string) bool {
	for _, word := range words {
		if len(*s) >= len(word) && (*s)[0]|0x20 == word[0]|0x20 && oneOf((*s)[:len(word)], word) {
			*s = (*s)[len(word):]
			return true
		}
	}
	return false
}

func (s *scanner) spaces() {
	for len(*s) > 0 && (*s)[0] == ' ' {
		*s = (*s)[1:]
	}
}

func (s *scanner) atDigit() bool { return len(*s) > 0 && isDigit((*s)[0]) }

// small returns the number that at most nine digits spell.
func small(digits []byte) (n int) {
	for _, b := range digits {
		n = n*10 + int(b-'0')
	}
	return n
}
