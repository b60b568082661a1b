package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding"
	"errors"
	"hash"
	"io"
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

// A readError is a fault of one file, as opposed to one of emit.
type readError struct{ error }

// readFault classes a store's error in reading a file.
func readFault(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrChanged):
		return ErrChanged
	}
	return &readError{err}
}

// isFileFault reports whether an error concerns only the file that was being read.
func isFileFault(err error) bool {
	_, unreadable := errors.AsType[*readError](err)
	return unreadable || errors.Is(err, ErrChanged)
}

// hashOf returns the SHA-256 of a file's first size bytes.
func hashOf(ctx context.Context, f io.ReaderAt, size int64) ([]byte, error) {
	sum := sha256.New()
	buffer := make([]byte, min(size+1, 256<<10))
	rest := io.NewSectionReader(f, 0, size)
	for ctx.Err() == nil {
		n, err := rest.Read(buffer)
		sum.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return sum.Sum(nil), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// digestOf reads a file through. With the digest it returns [ErrChanged] if the file
// is no longer version st.
func digestOf(ctx context.Context, store Store, name string, st stamp) ([]byte, error) {
	f, err := store.Open(ctx, name)
	if err != nil {
		return nil, readFault(ctx, err)
	}
	defer f.Close()
	sum, err := hashOf(ctx, f, st.Size)
	if err != nil {
		return nil, readFault(ctx, err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, readFault(ctx, err)
	}
	if stampOf(info) != st {
		return sum[:digestSize], ErrChanged
	}
	return sum[:digestSize], nil
}

// sameContent reports whether version st of a file has the bytes that r says were
// sent. Its errors are those of [digestOf].
func sameContent(ctx context.Context, store Store, name string, st stamp, r record) (bool, error) {
	if r.Digest == nil || r.Size != st.Size {
		return false, nil
	}
	digest, err := digestOf(ctx, store, name, st)
	return bytes.Equal(digest, r.Digest), err
}
