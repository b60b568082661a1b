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

// ReadBody appends a packet's body to dst.
func (s *Store) ReadBody(dst []byte, p *Packet) ([]byte, error) {
	f, err := os.Open(s.bodyPath(p.Event))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(-int64(p.Body.Length), io.SeekEnd); err != nil {
		return nil, fmt.Errorf("%s is cut short", f.Name())
	}
	start := len(dst)
	dst = slices.Grow(dst, p.Body.Length)[:start+p.Body.Length]
	if _, err := io.ReadFull(f, dst[start:]); err != nil {
		return nil, &os.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	return dst, nil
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
