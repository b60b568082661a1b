package delimited

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	nullMark   = `\N`
	absentMark = `\A`
	base64Mark = `\B`
	typeMark   = `\(`

	// Each of named is written as a backslash and the letter at its place in letters.
	named, letters = "\\\n\r\t", `\nrt`
)

// An escaper writes fields that never hold the delimiter's first character, so
// that a line can be split before anything else is known.
type escaper struct {
	first rune
	plain [256]bool
}

func newEscaper(delimiter string) *escaper {
	e := new(escaper)
	e.first, _ = utf8.DecodeRuneInString(delimiter)
	for c := ' '; c < 0x7f; c++ {
		e.plain[c] = c != '\\' && c != e.first
	}
	return e
}

func (e *escaper) appendValue(dst []byte, v sdk.Value, column sdk.Type) []byte {
	switch t := v.Type(); {
	case t == sdk.TypeNull:
		return append(dst, nullMark...)
	case t == sdk.TypeAbsent:
		return append(dst, absentMark...)
	case t != column:
		dst = append(append(append(dst, typeMark...), t.String()...), ')')
	}
	return e.append(dst, v.Bytes())
}

// append escapes text, or writes it as base64 where that is clearly shorter.
func (e *escaper) append(dst, text []byte) []byte {
	start, done := len(dst), 0
	for i := 0; i < len(text); {
		if e.plain[text[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if size > 1 && r != e.first {
			i += size
			continue
		}
		dst = append(dst, text[done:i]...)
		for _, c := range text[i : i+size] {
			if n := strings.IndexByte(named, c); n >= 0 {
				dst = append(dst, '\\', letters[n])
			} else {
				dst = hex.AppendEncode(append(dst, `\x`...), []byte{c})
			}
		}
		i += size
		if done = i; len(dst)-start-done > 16+len(text)/3 {
			return base64.StdEncoding.AppendEncode(append(dst[:start], base64Mark...), text)
		}
	}
	return append(dst, text[done:]...)
}

func readValue(field []byte, t sdk.Type) (sdk.Value, error) {
	switch string(field) {
	case nullMark:
		return sdk.Null(), nil
	case absentMark:
		return sdk.Value{}, nil
	}
	if rest, typed := bytes.CutPrefix(field, []byte(typeMark)); typed {
		name, text, _ := bytes.Cut(rest, []byte(")"))
		if field = text; t.UnmarshalText(name[:min(len(name), 40)]) != nil {
			return sdk.Value{}, fmt.Errorf("%.40q is not a type", name)
		}
	}
	if t <= sdk.TypeNull {
		return sdk.Value{}, errors.New("a value has no type")
	}
	text, err := unescape(field)
	return sdk.Raw(t, text), err
}

// unescape undoes [escaper.append]. Its result may be field itself.
func unescape(field []byte) ([]byte, error) {
	i := bytes.IndexByte(field, '\\')
	if i < 0 {
		return field, nil
	}
	if rest, ok := bytes.CutPrefix(field, []byte(base64Mark)); ok {
		return base64.StdEncoding.AppendDecode(nil, rest)
	}
	out := make([]byte, 0, len(field))
	for ; i >= 0; i = bytes.IndexByte(field, '\\') {
		out, field = append(out, field[:i]...), field[i+1:]
		var err error
		switch {
		case len(field) >= 3 && field[0] == 'x':
			out, err = hex.AppendDecode(out, field[1:3])
			field = field[3:]
		case len(field) > 0 && strings.IndexByte(letters, field[0]) >= 0:
			out, field = append(out, named[strings.IndexByte(letters, field[0])]), field[1:]
		default:
			err = fmt.Errorf("a backslash cannot come before %.4q", field)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(out, field...), nil
}
