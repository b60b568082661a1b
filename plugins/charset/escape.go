package charset

import (
	"bytes"
	"encoding/hex"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// sub, and two hex digits, stand for one byte. XML cannot hold it, so ordinary
// documents are never escaped on its account.
const sub = 0x1a

// A repertoire knows which characters survive a charset. It finds out by trial,
// since an encoder may accept a character that its decoder gives back as another.
type repertoire struct {
	charset     encoding.Encoding
	tried, kept [(utf8.MaxRune + 1) / 8]byte
}

func (p *repertoire) keeps(r rune) bool {
	i, bit := r/8, byte(1)<<(r%8)
	if p.tried[i]&bit == 0 {
		p.tried[i] |= bit
		there, err := p.charset.NewEncoder().String(string(r))
		if back, _ := p.charset.NewDecoder().String(there); err == nil && back == string(r) {
			p.kept[i] |= bit
		}
	}
	return p.kept[i]&bit != 0
}

// escape returns data as text that survives the charset, which may be data itself.
// It gives up once over a third of the bytes need escaping.
func (p *repertoire) escape(data []byte) (text []byte, ok bool) {
	done, allowed := 0, 64+len(data)/3
	for i := 0; i < len(data); {
		if c := data[i]; c < utf8.RuneSelf && c != sub {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if size > 1 && p.keeps(r) {
			i += size
			continue
		}
		if allowed -= size; allowed < 0 {
			return nil, false
		}
		text = append(text, data[done:i]...)
		for done = i + size; i < done; i++ {
			text = hex.AppendEncode(append(text, sub), data[i:i+1])
		}
	}
	if done == 0 {
		return data, true
	}
	return append(text, data[done:]...), true
}

// unescape undoes escape, in place.
func unescape(text []byte) ([]byte, error) {
	out := text[:0]
	for {
		i := bytes.IndexByte(text, sub)
		if i < 0 {
			return append(out, text...), nil
		}
		var b [1]byte
		if n, _ := hex.Decode(b[:], text[i+1:min(i+3, len(text))]); n != 1 {
			return nil, errors.New("an escape is damaged")
		}
		out, text = append(append(out, text[:i]...), b[0]), text[i+3:]
	}
}
