package disk

import (
	"errors"
	"os"
)

// A Folder is open for making many files directly in it. It is safe for concurrent use.
type Folder struct {
	*os.Root
	// Handle is the folder itself, for [CanSyncAll] and [SyncAll].
	Handle *os.File
}

// OpenFolder opens a folder within root.
func OpenFolder(root *os.Root, name string) (*Folder, error) {
	inner, err := root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	handle, err := inner.Open(".")
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return &Folder{Root: inner, Handle: handle}, nil
}

// OpenRegular is [os.Root.OpenFile] for a regular file.
func (f *Folder) OpenRegular(name string, flags int, perm os.FileMode) (*os.File, error) {
	return f.OpenFile(name, flags|regularFlags, perm)
}

// Close closes the folder.
func (f *Folder) Close() error { return errors.Join(f.Handle.Close(), f.Root.Close()) }
