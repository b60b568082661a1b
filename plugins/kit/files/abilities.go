package files

import (
	"context"
	"io"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

// A Putter is a [Store] that writes a whole file in one call, as an object store does.
// A file's parts wait in the node's state folder until it is whole and checked.
type Putter interface {
	// Put creates or replaces a file, with any folders that it needs. The file appears
	// whole or not at all, and is durable when Put returns. info has the sender's size,
	// time and permissions. After a crash the last batch's Puts may be repeated.
	Put(ctx context.Context, name string, content *io.SectionReader, info Info) error
}

// A FolderMaker is a [Putter] that has real folders. Others are given no empty folder.
type FolderMaker interface {
	// MakeFolder makes a folder and those above it. They may exist already.
	MakeFolder(ctx context.Context, name string) error
}

// A Stager is a [Store] on this machine's file system. Parts gather within it and a
// rename lands the file, so a crash never lands a file twice.
type Stager interface {
	// Stage opens the store for one batch.
	Stage(ctx context.Context) (Stage, error)
}

// A Stage is a store as one batch lands in it. Its calls are serial.
type Stage interface {
	// Root is where the kit keeps staged files, under names of its own.
	Root() *os.Root
	// Stat and Open are those of [Store].
	Stat(ctx context.Context, name string) (Info, error)
	Open(ctx context.Context, name string) (File, error)
	// Obstacle says why f could not have its name, or is empty. It is called for a batch's
	// files in order. replaces is set if f will go under that name whatever is there.
	Obstacle(f sdk.File, replaces bool) string
	FolderMaker
	// Land gives the file staged in Root its name in the store, and takes it out of Root.
	Land(ctx context.Context, staged, name string) error
	// Sync makes the work of MakeFolder and Land durable.
	Sync(ctx context.Context) error
	io.Closer
}

// A Remover is a [Store] that can delete files.
type Remover interface {
	// Remove deletes a file. If tag is not empty and the store can delete on a
	// condition, it returns [ErrChanged] unless it finds a file with that [Info.Tag].
	Remove(ctx context.Context, name, tag string) error
}

// A Renamer is a [Remover] with an atomic rename. A file is then hidden before its last
// check, so that no write can slip in between the check and the removal.
type Renamer interface {
	// Rename moves a file within its folder. Of its [Info], only Changed may change.
	Rename(ctx context.Context, from, to string) error
	// SyncFolder makes the renames and removals in a folder durable.
	SyncFolder(ctx context.Context, dir string) error
}

// An Archiver is a [Remover] that has a place for the files that have been sent.
type Archiver interface {
	// Archive moves the file from to a name in the archive. It returns [io/fs.ErrExist]
	// if that name is taken, and treats tag as [Remover] does.
	Archive(ctx context.Context, from, name, tag string) error
	// IsArchive reports whether a folder of the store is the archive, which is not sent.
	IsArchive(dir string) bool
}

// A WriterDetector is a [Store] that can tell whether a program has a file open for
// writing. Such a file is neither sent nor removed, unless `after` is "keep".
type WriterDetector interface {
	BeingWritten(name string) bool
}

// A Watcher is a [Store] that reports changes. Others are searched every `rescan`.
type Watcher interface {
	// Watch is called before each listing of dir, always with the same function. From then
	// on the store calls changed with the folder and the name of each entry that changes. The
	// name is "" if any in that folder may have, and so is the folder if any at all may have.
	// An error is logged, and the rescan finds the changes.
	Watch(dir string, changed func(dir, name string)) error
}

// A Finder is a [Watcher] that can look up one entry, so that a change in a large folder
// does not cost a listing of it.
type Finder interface {
	// Find returns the entry that a listing of dir would have under exactly this name, or
	// [io/fs.ErrNotExist]. After any other error, as when it cannot be sure, dir is listed.
	Find(ctx context.Context, dir, name string) (Entry, error)
}

// A Prefetcher is a [Store] that can fetch several files sooner than one after another.
type Prefetcher interface {
	// Prefetch says that these files, at least two, will probably be read next, in this order.
	// It is a hint, and need not wait for them.
	Prefetch(names []string)
}

// A Checker is a [Store] that can say cheaply whether its top is there.
type Checker interface {
	// Check is called before each read. An error holds the stream.
	Check(ctx context.Context) error
}

// A Resolver is a [Store] whose folders may have several locations, as through links.
// `wait_for` compares the locations of other stores as text.
type Resolver interface {
	// Resolve returns the name of the folder at a location, if that is in this store.
	Resolve(location string) (dir string, ok bool)
}

func beingWritten(store Store, name string) bool {
	detector, ok := store.(WriterDetector)
	return ok && detector.BeingWritten(name)
}
