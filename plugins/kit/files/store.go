// Package files sends and lands the files of any [Store], with the settings and the
// guarantees of the built-in "folder": selection, settling, packing, resuming,
// checksums, fresh copies, deleting after the receipts, and landing each file whole.
//
// Most plugins need two calls. Embed [SourceSettings] in an extract's settings, and
// open it with [NewSource]. Embed [SinkSettings] in a load's, and open it with [NewSink].
//
// A Store only reads. Each further ability is an interface that it may implement:
//
//	a load                      Putter, and FolderMaker; or Stager
//	after = "delete"            Remover; better with Renamer and WriterDetector
//	after = "archive"           Remover and Archiver
//	changes before the rescan   Watcher; better with Finder
//	reading ahead               Prefetcher
//	a check before each read    Checker
//	links between locations     Resolver
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"
)

// A Store is a tree of files. A name is relative, with "/" between folders, and "." is
// the top. Names that start with ".xflow" are the kit's own, and are never sent.
//
// Methods may be called concurrently. For a name that does not exist they return
// [fs.ErrNotExist]. A store that is an [io.Closer] is closed with its source or sink.
type Store interface {
	// List returns the files and folders directly in dir, in any order. A store with
	// no real folders lists each prefix that ends in "/" as a folder.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Stat describes a name, and does not follow it if it is a link. A store with no
	// real folders need not know its prefixes.
	Stat(ctx context.Context, name string) (Info, error)
	// Open opens a file for reading.
	Open(ctx context.Context, name string) (File, error)
	// Location returns a name's path or URL, for messages. It holds no secret.
	Location(name string) string
}

// An Entry is one name in a folder.
type Entry struct {
	// Name is the last element alone.
	Name string
	// Type is 0 for a file and [fs.ModeDir] for a folder. Any other is skipped with a notice.
	Type fs.FileMode
	// Info saves a call of Stat, where a listing gives all that Stat would. It may be nil.
	Info *Info
}

// Info describes a version of a file. All but Mode tell one version from another, so
// at least one must change with every write. A store leaves zero what it does not know.
type Info struct {
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time
	// Changed is when the store last saw the file change, by a clock that a writer cannot
	// set. `settle` counts from then, or else from when this version is first seen.
	Changed time.Time
	Inode   uint64
	// Tag is the store's own name for the version, such as an ETag.
	Tag string
}

// A File is open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	// Stat describes the file as it is now. It is called after each read, whose
	// bytes are sent only if the version is still the same.
	Stat() (Info, error)
}

var (
	// ErrChanged says that a file is no longer the version that was asked for.
	ErrChanged = errors.New("the file changed while it was read")
	// ErrRefused marks a store's refusal of one file, as for a name that is too long. The
	// file is kept and reported. Any other error in landing a file holds the stream.
	ErrRefused = errors.New("the store refuses the file")
)

// gone reports whether an error says that a name does not exist.
func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func closeStore(store Store) error {
	if c, ok := store.(io.Closer); ok {
		return c.Close()
	}
	return nil
}
