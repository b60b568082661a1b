package json

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// lines splits JSON Lines.
type lines struct {
	bounded.Window
	pos  int
	line int64
}

func (l *lines) next(r *records.Record) ([]byte, error) {
	for {
		rest := l.Data[l.pos:]
		n := lineSize(rest)
		switch {
		case n == len(rest) && !l.Whole:
			if err := l.Slide(l.pos); err != nil {
				return nil, records.AtLine(l.line+1, err)
			}
			l.pos = 0
			continue
		case n == 0:
			return nil, io.EOF
		}
		l.pos, l.line = l.pos+n, l.line+1
		// Files that were joined end to end may each bring a byte-order mark.
		if text := bytes.TrimSpace(bytes.TrimPrefix(rest[:n], []byte("\ufeff"))); len(text) > 0 {
			r.Line, r.End = l.line, records.Position{Offset: l.Offset + int64(l.pos), Line: l.line}
			return text, nil
		}
	}
}

// lineSize returns the length of the first line with its end, which is LF, CRLF or CR.
func lineSize(data []byte) int {
	for i, c := range data {
		if c <= '\r' && (c == '\n' || (c == '\r' && (i+1 == len(data) || data[i+1] != '\n'))) {
			return i + 1
		}
	}
	return len(data)
}

// A document splits the array at a path in each top-level value. Any other value
// at that path is one record.
type document struct {
	*jsontext.Decoder
	limited bounded.Reader
	// lines counts the line ends that the decoder has been given.
	lines int64

	path          jsontext.Pointer
	inside, found bool
}

func newDocument(r io.Reader, path jsontext.Pointer) *document {
	d := &document{limited: bounded.Reader{Reader: bufio.NewReaderSize(r, 64<<10)}, path: path}
	// These faults spoil one record, not the file, and are found when it is read.
	d.Decoder = jsontext.NewDecoder(d, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return d
}

// Read feeds the decoder little at a time, since its unread bytes are searched for each record's line.
func (d *document) Read(p []byte) (int, error) {
	n, err := d.limited.Read(p[:min(len(p), 4096)])
	d.lines += newlines(p[:n])
	return n, err
}

func newlines(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }

// fail gives an error of the decoder its line.
func (d *document) fail(err error) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	unread := d.UnreadBuffer()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread = unread[min(max(syntax.ByteOffset-d.InputOffset(), 0), int64(len(unread))):]
	}
	return records.AtLine(1+d.lines-newlines(unread), explain(err))
}

// step reads a token, within the limits.
func (d *document) step() error {
	d.limited.Reset()
	if _, err := d.ReadToken(); err != nil {
		return d.fail(err)
	} else if d.StackDepth() > records.MaxDepth {
		return d.fail(records.ErrTooDeep)
	}
	return nil
}

// atValue reports whether a member's name has just been read.
func (d *document) atValue() bool {
	kind, length := d.StackIndex(d.StackDepth())
	return kind == '{' && length%2 == 1
}

func (d *document) atPath() bool {
	depth := strings.Count(string(d.path), "/")
	return d.StackDepth() == depth && (depth == 0 || (d.atValue() && d.StackPointer() == d.path))
}

func (d *document) next(r *records.Record) ([]byte, error) {
	for {
		d.limited.Reset()
		kind, here := d.PeekKind(), !d.inside && d.atPath()
		switch d.found = d.found || here; {
		case d.inside && kind == ']':
			d.inside = false
		case here && kind == '[':
			d.inside = true
		case here || d.inside:
			text, err := d.ReadValue()
			if err != nil {
				return nil, d.fail(err)
			}
			r.Line = 1 + d.lines - newlines(d.UnreadBuffer()) - newlines(text)
			return text, nil
		}
		if err := d.step(); errors.Is(err, io.EOF) && !d.found && d.InputOffset() > 0 {
			return nil, fmt.Errorf("records names %q, which the document lacks", dotted(d.path))
		} else if err != nil {
			return nil, err
		}
	}
}

func dotted(path jsontext.Pointer) string { return strings.Join(slices.Collect(path.Tokens()), ".") }

// findRecords returns the path of the records. With no setting, it looks into an
// object that only wraps an array, and refuses one that may be a record itself.
func findRecords(text *charsets.Text, setting string) (path jsontext.Pointer, err error) {
	if setting != "" {
		for name := range strings.FieldsFuncSeq(setting, func(r rune) bool { return r == '.' }) {
			path = path.AppendToken(name)
		}
		return path, nil
	}
	r, err := text.Open(0)
	if err != nil {
		return "", err
	}
	d := newDocument(r, "")
	if d.PeekKind() != '{' {
		return "", nil
	}
	// members counts those that are not objects, and empty is the path of an empty array.
	var empty jsontext.Pointer
	members := 0
	for err = d.step(); err == nil && d.StackDepth() > 0; err = d.step() {
		if !d.atValue() || d.PeekKind() == '{' {
			continue
		}
		members++
		at, depth := d.StackPointer(), d.StackDepth()
		if err = d.step(); err == nil && d.StackDepth() > depth {
			if kind := d.PeekKind(); kind == '{' && path == "" {
				path = at
			} else if kind == ']' {
				empty = at
			}
		}
		for err == nil && d.StackDepth() > depth {
			err = d.step()
		}
		if err != nil {
			break
		}
	}
	switch {
	case err != nil || d.PeekKind() != 0:
		return "", err
	case members == 1:
		return cmp.Or(path, empty), nil
	case path != "":
		return "", fmt.Errorf(`the records may be in %q, or the document may be one: set records to %[1]q or "."`, dotted(path))
	}
	return "", nil
}
