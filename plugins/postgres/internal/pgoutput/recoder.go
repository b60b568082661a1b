package pgoutput

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Recoder turns text in a database's own encoding into UTF-8, just as the server would.
//
// The server could do that itself, but one character that it cannot convert would then end
// the stream at the same place each time. So it is asked about each character, once.
type Recoder struct {
	encoding string
	ask      func(character []byte) (string, error)
	// known has "" for a character that UTF-8 lacks. The encoding bounds its size.
	known map[string]string
}

// NewRecoder returns nil for an encoding that needs no conversion.
// ask returns a character in UTF-8, or "" if the server cannot convert it.
func NewRecoder(encoding string, ask func(character []byte) (string, error)) *Recoder {
	if encoding == "UTF8" || encoding == "SQL_ASCII" {
		return nil
	}
	return &Recoder{encoding: encoding, ask: ask, known: map[string]string{}}
}

// recode returns text itself or what it appends to room, or nil if a character cannot be converted.
func (r *Recoder) recode(room, text []byte) (converted, grown []byte, err error) {
	if r == nil || !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return text, room, nil
	}
	start := len(room)
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			room, text = append(room, text[0]), text[1:]
			continue
		}
		character := text[:min(r.width(text[0]), len(text))]
		unicode, ok := r.known[string(character)]
		if !ok {
			if unicode, err = r.ask(character); err != nil {
				return nil, room, err
			}
			r.known[string(character)] = unicode
		}
		if unicode == "" {
			return nil, room[:start], nil
		}
		room, text = append(room, unicode...), text[len(character):]
	}
	return room[start:len(room):len(room)], room, nil
}

// width returns the length of a character that is not ASCII. Of the encodings
// that a database can have and convert, only the EUC family has long ones.
func (r *Recoder) width(first byte) int {
	const shift2, shift3 = 0x8e, 0x8f
	switch {
	case !strings.HasPrefix(r.encoding, "EUC_"):
		return 1
	case first == shift2 && r.encoding == "EUC_TW":
		return 4
	case first == shift3:
		return 3
	}
	return 2
}
