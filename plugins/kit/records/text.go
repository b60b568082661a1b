package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/xflow-etl/xflow/sdk"
)

const utf8Name = "utf-8"

// A Charset is a character encoding. The zero Charset is none in particular.
type Charset struct {
	Name string
	encoding.Encoding
}

// LookupCharset knows the labels of the web's encodings, and UTF-32.
func LookupCharset(label string) (Charset, error) {
	switch label = strings.ToLower(label); label {
	case "":
		return Charset{}, nil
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
		return Charset{}, fmt.Errorf("charset: %q is not supported; try utf-8, gbk, gb18030, big5, shift_jis, euc-kr, windows-1252 or utf-16", label)
	}
	return Charset{name, e}, nil
}

// Wide reports whether ASCII takes more than a byte.
func (c Charset) Wide() bool { return strings.HasPrefix(c.Name, "utf-") && c.Name != utf8Name }

// Text is a file's content as UTF-8. Only a file that is itself UTF-8 may hold other bytes.
type Text struct {
	Charset Charset
	in      *Input
	// start is the length of the byte-order mark.
	start int64
}

var byteOrderMarks = []struct{ mark, charset string }{
	{"\xef\xbb\xbf", utf8Name}, {"\xff\xfe\x00\x00", "utf-32le"}, {"\x00\x00\xfe\xff", "utf-32be"},
	{"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"}, {"\x84\x31\x95\x33", "gb18030"},
}

var notText = []struct{ magic, what string }{
	{"PK\x03\x04", `a zip archive or a workbook, which parse "xlsx" reads`},
	{"\xd0\xcf\x11\xe0", "an old Excel workbook or another Office document"},
	{"\x1f\x8b\x08", "compressed with gzip"}, {"%PDF-", "a PDF"}, {"SQLite format 3\x00", "a SQLite database"},
}

// OpenText finds a file's charset: by its byte-order mark; as UTF-8, if it plainly
// is; by label; or by what its bytes spell. It refuses a file that does not decode.
func OpenText(in *Input, label string) (*Text, error) {
	head := make([]byte, min(in.Size(), 1024))
	if _, err := in.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, n := range notText {
		if bytes.HasPrefix(head, []byte(n.magic)) {
			return nil, fmt.Errorf("the file is not text: it is %s", n.what)
		}
	}
	t := &Text{in: in}
	given, err := LookupCharset(label)
	for _, b := range byteOrderMarks {
		// The marks of UTF-16 are letters in other charsets, whose text has no zero bytes.
		letters := len(b.mark) == 2 && given.Name != "" && !strings.HasPrefix(given.Name, "utf-") && bytes.IndexByte(head, 0) < 0 && bytes.IndexByte(head, '\n') >= 0
		if t.start == 0 && !letters && bytes.HasPrefix(head, []byte(b.mark)) {
			t.start = int64(len(b.mark))
			t.Charset, err = LookupCharset(b.charset)
		}
	}
	if err == nil && t.start == 0 {
		t.Charset, err = detect(in, head, given)
	}
	if err != nil || t.Charset.Name == utf8Name {
		return t, err
	}
	return t, t.check()
}

// check decodes all of the file, since one wrong byte casts doubt on every row.
func (t *Text) check() error {
	var lines lineCounter
	_, err := io.Copy(&lines, t.decoder())
	if errors.Is(err, errUndecodable) {
		return AtLine(int64(lines)+1, fmt.Errorf("the bytes are not %s: set charset to the file's own", t.Charset.Name))
	}
	return err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// Open returns the text from an offset in it.
func (t *Text) Open(offset int64) (io.Reader, error) {
	if t.Charset.Name == utf8Name {
		return io.NewSectionReader(t.in, t.start+offset, max(t.in.Size()-t.start-offset, 0)), nil
	}
	r := t.decoder()
	_, err := io.CopyN(io.Discard, r, offset)
	return r, err
}

func (t *Text) decoder() io.Reader {
	e := t.Charset.Encoding
	if t.Charset.Name == "gbk" {
		// Files that are called GBK often hold the rest of GB18030.
		e = simplifiedchinese.GB18030
	}
	// Where the charset has no U+FFFD this is empty, and matches nothing.
	genuine, _ := e.NewEncoder().String(replacement)
	return transform.NewReader(io.NewSectionReader(t.in, t.start, t.in.Size()-t.start), strict{e.NewDecoder(), genuine})
}

const replacement = string(utf8.RuneError)

var errUndecodable = errors.New("undecodable")

// strict fails where a decoder, which must keep no state, would silently write U+FFFD.
type strict struct {
	transform.Transformer
	// genuine is U+FFFD itself in the charset.
	genuine string
}

func (s strict) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = s.Transformer.Transform(dst, src, atEOF)
	for out, in := 0, 0; ; out, in = out+len(replacement), in+len(s.genuine) {
		i := bytes.Index(dst[out:nDst], []byte(replacement))
		if i < 0 {
			return nDst, nSrc, err
		}
		// Decoding again into just enough room finds the place in src.
		_, n, _ := s.Transformer.Transform(dst[out:out+i], src[in:], atEOF)
		if out, in = out+i, in+n; s.genuine == "" || !bytes.HasPrefix(src[in:], []byte(s.genuine)) {
			return out, in, errUndecodable
		}
	}
}

// A Window is the part of a stream that a scanner is working on.
type Window struct {
	Data []byte
	// Offset is that of Data in the stream.
	Offset int64
	// Whole is set once nothing follows Data.
	Whole bool

	Source io.Reader
	buffer []byte
}

// Slide drops the first n bytes of Data, and reads more. The room doubles as
// needed, so a scanner may start a record again each time.
func (w *Window) Slide(n int) error {
	// It starts small, since most files are.
	const first, usual, most = 4 << 10, 256 << 10, sdk.MaxRecord + 4
	rest := w.Data[n:]
	if len(rest) >= most {
		return ErrTooLong
	}
	if (len(w.buffer) < usual || len(rest)*2 >= len(w.buffer)) && len(w.buffer) < most {
		w.buffer = make([]byte, min(max(2*len(w.buffer), first), most))
	}
	kept := copy(w.buffer, rest)
	read, err := io.ReadFull(w.Source, w.buffer[kept:])
	w.Data, w.Offset = w.buffer[:kept+read], w.Offset+int64(n)
	if w.Whole = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); w.Whole {
		return nil
	}
	return err
}

// Lines counts line ends, be they LF, CRLF or CR.
func Lines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}
