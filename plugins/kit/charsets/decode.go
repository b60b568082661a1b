package charsets

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/transform"
)

// decode returns r as UTF-8. It fails with errUndecodable at bytes that are not of the charset.
func (c Charset) decode(r io.Reader) io.Reader {
	e := c.Encoding
	if c.Name == "gbk" {
		// Files that are called GBK often hold the rest of GB18030.
		e = simplifiedchinese.GB18030
	}
	// Where the charset has no U+FFFD this is empty, and matches nothing.
	genuine, _ := e.NewEncoder().String(replacement)
	return transform.NewReader(r, strict{e.NewDecoder(), genuine})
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
		out, in = out+i, in+n
		if s.genuine == "" || !bytes.HasPrefix(src[in:], []byte(s.genuine)) {
			return out, in, errUndecodable
		}
	}
}
