package folder

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding"
	"errors"
	"hash"
	"io"
	"os"
)

// digestSize is how much of a file's SHA-256 its record keeps.
const digestSize = 16

// A digester works out the digest of a file that is read in pieces, even across a
// restart. Its zero value stands for a file whose first pieces were not digested.
type digester struct{ hash hash.Hash }

// resumeDigest goes on from where a record ends.
func resumeDigest(r record) digester {
	h := sha256.New()
	if r.partial() && h.(encoding.BinaryUnmarshaler).UnmarshalBinary(r.Digesting) != nil {
		return digester{}
	}
	return digester{h}
}

func (d digester) add(data []byte) {
	if d.hash != nil {
		d.hash.Write(data)
	}
}

// progress is what [resumeDigest] needs.
func (d digester) progress() []byte {
	if d.hash == nil {
		return nil
	}
	// SHA-256 can always be marshalled.
	state, _ := d.hash.(encoding.BinaryMarshaler).MarshalBinary()
	return state
}

func (d digester) digest() []byte {
	if d.hash == nil {
		return nil
	}
	return d.hash.Sum(nil)[:digestSize]
}

// digestOf reads a file through. With the digest it returns errChanged if the file
// is no longer version st.
func (s *source) digestOf(ctx context.Context, name string, st stamp) ([]byte, error) {
	f, err := os.OpenFile(s.abs(name), readFlags, 0)
	if err != nil {
		return nil, &readError{err}
	}
	defer f.Close()
	d := digester{sha256.New()}
	buffer := make([]byte, min(st.Size+1, 256<<10))
	for rest := io.LimitReader(f, st.Size); ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		n, err := rest.Read(buffer)
		d.add(buffer[:n])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, &readError{err}
		}
	}
	info, err := f.Stat()
	if err != nil {
		return nil, &readError{err}
	}
	if stampOf(info) != st {
		return d.digest(), errChanged
	}
	return d.digest(), nil
}

// sameContent reports whether version st of a file has the bytes that r says were
// sent. Its errors are those of [source.digestOf].
func (s *source) sameContent(ctx context.Context, name string, st stamp, r record) (bool, error) {
	if r.Digest == nil || r.Size != st.Size {
		return false, nil
	}
	digest, err := s.digestOf(ctx, name, st)
	return bytes.Equal(digest, r.Digest), err
}
