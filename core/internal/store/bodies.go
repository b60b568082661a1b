package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
)

func (s *Store) bodyPath(event string) string { return filepath.Join(s.dir, "outbox", event) }

// WriteBody writes a packet's file, which must precede its commit. The file is
// a packet with no recipients, so that it explains itself; it ends in the body.
func (s *Store) WriteBody(event string, file ...[]byte) error {
	return disk.Write(s.bodyPath(event), file...)
}

// A Body is a packet's body, open for reading.
type Body struct {
	*io.SectionReader
	io.Closer
}

// AppendTo appends all of the body to dst.
func (b *Body) AppendTo(dst []byte) ([]byte, error) {
	start, size := len(dst), int(b.Size())
	// The next body may be a little larger, and must not need new memory.
	if cap(dst)-start < size {
		dst = slices.Grow(dst, size+size/16)
	}
	dst = dst[:start+size]
	if n, err := b.ReadAt(dst[start:], 0); n < size {
		return nil, err
	}
	return dst, nil
}

// OpenBody opens a packet's body, which the caller closes.
func (s *Store) OpenBody(p *Packet) (*Body, error) {
	f, err := os.Open(s.bodyPath(p.Event))
	if err != nil {
		return nil, err
	}
	length := int64(p.Body.Length)
	start, err := f.Seek(-length, io.SeekEnd)
	if err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("%s is cut short", f.Name())
	}
	return &Body{io.NewSectionReader(f, start, length), f}, nil
}

// RemoveBody removes a body that no packet refers to. One that stays behind is
// swept at the next start.
func (s *Store) RemoveBody(event string) { _ = os.Remove(s.bodyPath(event)) }

// strays returns the paths of the files in the outbox and the spool that the index does not name.
func (s *Store) strays() (paths []string, err error) {
	for dir, query := range map[string]string{
		s.bodyPath(""):  `SELECT event FROM packets ORDER BY 1`,
		s.SpoolPath(""): `SELECT name FROM spool UNION SELECT body FROM aside ORDER BY 1`,
	} {
		kept, err := collect(s.reader, only[string], query)
		if err != nil {
			return nil, err
		}
		files, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			if _, found := slices.BinarySearch(kept, f.Name()); !found {
				paths = append(paths, filepath.Join(dir, f.Name()))
			}
		}
	}
	return paths, nil
}
