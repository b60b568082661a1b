package position

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
)

// fedFile has, as JSON, the names of each stream's tables. They are bytes, as a name need not be UTF-8.
const fedFile = "fed-1.json"

// Fed remembers at the node which captured tables each stream has loaded. A database that is
// restored to a time before its first batch has no record of them.
type Fed struct {
	dir string
	// streams is nil until the file has been read.
	streams map[string][]string
}

// NewFed returns the memory that is kept in a block's folder. With none, it lasts only as long as the process.
func NewFed(dir string) *Fed { return &Fed{dir: dir} }

func (f *Fed) path() string { return filepath.Join(f.dir, fedFile) }

// Tables returns a stream's, in order, by the names that travel. The caller must not change them.
func (f *Fed) Tables(stream string) ([]string, error) {
	if f.streams != nil || f.dir == "" {
		return f.streams[stream], nil
	}
	var stored map[string][][]byte
	if err := disk.ReadJSON(f.path(), &stored); err != nil {
		return nil, err
	}
	f.streams = map[string][]string{}
	for id, names := range stored {
		for _, name := range names {
			f.streams[id] = append(f.streams[id], string(name))
		}
	}
	return f.streams[stream], nil
}

// Add notes that a stream has loaded some tables. It writes only if one is new.
func (f *Fed) Add(stream string, names []string) error {
	known, err := f.Tables(stream)
	if err != nil {
		return err
	}
	isNew := func(name string) bool {
		_, found := slices.BinarySearch(known, name)
		return !found
	}
	if !slices.ContainsFunc(names, isNew) {
		return nil
	}
	all := slices.Concat(known, names)
	slices.Sort(all)
	if f.streams == nil {
		f.streams = map[string][]string{}
	}
	f.streams[stream] = slices.Compact(all)
	if err := f.store(); err != nil {
		f.streams[stream] = known
		return fmt.Errorf("note the tables that are loaded: %w", err)
	}
	return nil
}

func (f *Fed) store() error {
	if f.dir == "" {
		return nil
	}
	stored := map[string][][]byte{}
	for stream, names := range f.streams {
		for _, name := range names {
			stored[stream] = append(stored[stream], []byte(name))
		}
	}
	return disk.ReplaceJSON(f.path(), stored)
}

// Forget is for a block that is detached.
func (f *Fed) Forget() error {
	f.streams = nil
	if f.dir == "" {
		return nil
	}
	if err := os.Remove(f.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
