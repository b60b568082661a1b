package xlsx

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// sharedStrings holds the texts that cells refer to by number.
type sharedStrings struct {
	// ends has eight bytes for each text, and a zero before them.
	texts, ends spill
	count       int64
	// pair is room for two ends.
	pair [16]byte
}

func (b *book) readStrings(part string) error {
	s, err := b.open(part)
	if err != nil {
		return err
	}
	all := &b.strings
	all.texts.in, all.ends.in = b.in, b.in
	var text []byte
	var end [8]byte
	for err = all.ends.add(end[:]); err == nil; {
		s.limited.Reset()
		token, failed := s.RawToken()
		if errors.Is(failed, io.EOF) {
			break
		} else if start, ok := token.(xml.StartElement); !ok || start.Name.Local != "si" {
			err = damaged(failed)
		} else if text, err = s.text(text[:0], false); err == nil {
			all.count++
			b.budget.texts += int64(len(text))
			binary.LittleEndian.PutUint64(end[:], binary.LittleEndian.Uint64(end[:])+uint64(len(text)))
			err = errors.Join(all.texts.add(text), all.ends.add(end[:]))
		}
	}
	return err
}

// find returns where the text with a number is in s.texts.
func (s *sharedStrings) find(number []byte) (offset int64, size int, err error) {
	i, err := strconv.ParseInt(string(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return 0, 0, damaged(fmt.Errorf("it has no shared text %.20q", number))
	}
	ends, err := s.ends.appendRange(s.pair[:0], 8*i, len(s.pair))
	if err != nil {
		return 0, 0, err
	}
	start, end := binary.LittleEndian.Uint64(ends), binary.LittleEndian.Uint64(ends[8:])
	return int64(start), int(end - start), nil
}

// spillAt is how much a spill keeps in memory.
var spillAt = 16 << 20

// A spill is bytes of which all but the latest are in a temporary file.
type spill struct {
	in     *records.Input
	file   *os.File
	stored int64
	latest []byte
}

func (s *spill) add(data []byte) error {
	if len(s.latest)+len(data) < spillAt {
		s.latest = append(s.latest, data...)
		return nil
	}
	if s.file == nil {
		file, err := s.in.TempFile()
		if err != nil {
			return s.in.Fail(fmt.Errorf("make room for a workbook's texts: %w", err))
		}
		s.file = file
	}
	for _, piece := range [][]byte{s.latest, data} {
		if _, err := s.file.Write(piece); err != nil {
			return s.in.Fail(err)
		}
		s.stored += int64(len(piece))
	}
	s.latest = s.latest[:0]
	return nil
}

func (s *spill) appendRange(dst []byte, offset int64, size int) ([]byte, error) {
	if n := int(min(s.stored-offset, int64(size))); n > 0 {
		dst = slices.Grow(dst, size)[:len(dst)+n]
		if _, err := s.file.ReadAt(dst[len(dst)-n:], offset); err != nil {
			return nil, s.in.Fail(err)
		}
		offset, size = offset+int64(n), size-n
	}
	if size == 0 {
		return dst, nil
	}
	return append(dst, s.latest[offset-s.stored:][:size]...), nil
}

// text appends the text of the element just opened. Unless it is plain, that is
// in <t> elements, perhaps in runs, and beside readings in <rPh> that are no part of it.
func (s *stream) text(dst []byte, plain bool) ([]byte, error) {
	start, wanted, reading := len(dst), plain, false
	for depth := 1; depth > 0; {
		token, err := s.RawToken()
		if err != nil {
			return nil, damaged(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			depth++
			reading = reading || t.Name.Local == "rPh"
			wanted = t.Name.Local == "t" && !reading
		case xml.EndElement:
			depth--
			wanted, reading = false, reading && t.Name.Local != "rPh"
		case xml.CharData:
			if wanted {
				dst = append(dst, t...)
			}
		}
	}
	return append(dst[:start], unescape(dst[start:])...), nil
}

// escapeAt returns the character that text starts with as _xHHHH_, if it does.
func escapeAt(text []byte) (r rune, ok bool) {
	if len(text) < escapeSize || text[0] != '_' || text[1] != 'x' || text[6] != '_' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

const escapeSize = len("_x000D_")

// unescape undoes the escapes by which a workbook holds what XML cannot.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, ok := escapeAt(text)
		size := escapeSize
		if ok && utf16.IsSurrogate(r) {
			low, _ := escapeAt(text[size:])
			r, size = utf16.DecodeRune(r, low), 2*size
			ok = r != utf8.RuneError
		}
		if ok {
			out, text = utf8.AppendRune(out, r), text[size:]
		} else {
			out, text = append(out, text[0]), text[1:]
		}
	}
	return out
}

// appendEscaped appends text as the content of a <t> element.
func appendEscaped(dst, text []byte) []byte {
	for i, r := range string(text) {
		switch {
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case (r < ' ' && r != '\n' && r != '\t') || r == 0xfffe || r == 0xffff || (r == '_' && mayBeEscape(text[i:])):
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// mayBeEscape does not look for the last underscore, which may come from escaping what follows.
func mayBeEscape(text []byte) bool {
	if len(text) < escapeSize {
		return false
	}
	_, ok := escapeAt(append(text[:escapeSize-1:escapeSize-1], '_'))
	return ok
}
