package charsets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// Text is a file's content as UTF-8. Only a file that is itself UTF-8 may hold other
// bytes, so that its parser can set aside just the records that have them.
type Text struct {
	Charset Charset
	// content starts after the byte-order mark.
	content *io.SectionReader
	// decoded is set once content is the UTF-8 that the file's bytes gave.
	decoded bool
}

// A Buffer keeps decoded text.
type Buffer interface {
	io.Writer
	io.ReaderAt
}

var notText = []struct{ magic, what string }{
	{"PK\x03\x04", `a zip archive or a workbook, which parse "xlsx" reads`},
	{"\xd0\xcf\x11\xe0", "an old Excel workbook or another Office document"},
	{"\x1f\x8b\x08", "compressed with gzip"}, {"%PDF-", "a PDF"}, {"SQLite format 3\x00", "a SQLite database"},
}

// Open returns the text of a file whose `charset` setting is label. A byte-order mark
// comes before the label. Any other choice than those two, or than UTF-8 where there
// is neither, is a guess, and is logged as a warning.
func Open(file *io.SectionReader, label string, log *slog.Logger) (*Text, error) {
	head := make([]byte, min(file.Size(), 1024))
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, n := range notText {
		if bytes.HasPrefix(head, []byte(n.magic)) {
			return nil, fmt.Errorf("the file is not text: it is %s", n.what)
		}
	}
	named, err := setting(label)
	marked, start := byMark(head, named)
	t := &Text{content: io.NewSectionReader(file, start, file.Size()-start)}
	switch {
	case start > 0:
		t.Charset, err = marked, nil
	case err != nil:
	case label == "":
		t.Charset, err = guess(file, head, log)
	default:
		t.Charset, err = override(file, head, named, log)
	}
	return t, err
}

// byMark returns the charset whose byte-order mark starts a file, and that mark's length.
func byMark(head []byte, named Charset) (Charset, int64) {
	if len(head) == 0 || (head[0] > 0 && head[0] < 0x80) {
		return Charset{}, 0
	}
	// The marks of UTF-16 are letters in other charsets, whose text has no zero bytes.
	mayBeLetters := named.Name != "" && !strings.HasPrefix(named.Name, "utf-") && bytes.IndexByte(head, 0) < 0 && bytes.IndexByte(head, '\n') >= 0
	// The mark of UTF-32LE starts with that of UTF-16LE.
	for _, name := range []string{UTF8, "utf-32le", "utf-32be", "utf-16le", "utf-16be", "gb18030"} {
		c := known(name)
		if mark := c.BOM(); bytes.HasPrefix(head, mark) && (len(mark) > 2 || !mayBeLetters) {
			return c, int64(len(mark))
		}
	}
	return Charset{}, 0
}

// Open returns a reader of the text from an offset in it. Readers are independent.
// One fails at bytes that do not decode, and names their line.
func (t *Text) Open(offset int64) (io.Reader, error) {
	size := t.content.Size()
	if t.decoded || t.Charset.Name == UTF8 {
		return io.NewSectionReader(t.content, offset, max(size-offset, 0)), nil
	}
	r := &textReader{decoded: t.Charset.decode(io.NewSectionReader(t.content, 0, size)), charset: t.Charset.Name}
	_, err := io.CopyN(io.Discard, r, offset)
	return r, err
}

// DecodeInto writes all the text to an empty buffer. Later readers take it from
// there, so none decodes it again, or fails part of the way through.
func (t *Text) DecodeInto(buffer Buffer) error {
	r, err := t.Open(0)
	if err != nil {
		return err
	}
	size, err := io.Copy(buffer, r)
	if err != nil {
		return err
	}
	t.content, t.decoded = io.NewSectionReader(buffer, 0, size), true
	return nil
}

// A textReader counts lines, to say where decoding fails.
type textReader struct {
	decoded io.Reader
	charset string
	lines   int
}

func (r *textReader) Read(p []byte) (int, error) {
	n, err := r.decoded.Read(p)
	r.lines += bytes.Count(p[:n], []byte("\n"))
	if errors.Is(err, errUndecodable) {
		err = fmt.Errorf("line %d: the bytes are not %s: set charset to the file's own", r.lines+1, r.charset)
	}
	return n, err
}
