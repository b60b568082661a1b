package disk

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A Renamer is [os.Root.Rename] for many files that come from a few folders, in fewer system
// calls. It keeps those folders open, so nothing else may move them. Its calls are serial.
type Renamer struct {
	root *os.Root
	// open holds the root, as ".", and the folders that files have come from.
	open map[string]*os.File
}

// NewRenamer returns a renamer within root, which stays the caller's to close.
func NewRenamer(root *os.Root) *Renamer { return &Renamer{root: root, open: map[string]*os.File{}} }

// Rename moves a file. A name that leads through a link, and any that fails, is left to the root.
func (r *Renamer) Rename(from, to string) error {
	if r.direct(from, to) == nil {
		return nil
	}
	return r.root.Rename(from, to)
}

func (r *Renamer) direct(from, to string) error {
	if !isPlain(from) || !isPlain(to) {
		return os.ErrInvalid
	}
	source, err := r.folder(path.Dir(from))
	if err != nil {
		return err
	}
	top, err := r.folder(".")
	if err != nil {
		return err
	}
	// The way is opened afresh each time, since an application may have taken the folder away.
	target := top
	for {
		element, rest, isFolder := strings.Cut(to, "/")
		if !isFolder {
			break
		}
		next, err := unix.Openat(target, element, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(next)
		target = next
		to = rest
	}
	return unix.Renameat(source, path.Base(from), target, to)
}

func isPlain(name string) bool {
	return name != "." && filepath.IsLocal(name) && path.Clean(name) == name
}

// folder returns the descriptor of a folder that stays open.
func (r *Renamer) folder(dir string) (int, error) {
	f := r.open[dir]
	if f == nil {
		var err error
		if f, err = r.root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0); err != nil {
			return 0, err
		}
		r.open[dir] = f
	}
	return int(f.Fd()), nil
}

// Close closes the folders that it has opened.
func (r *Renamer) Close() (err error) {
	for _, f := range r.open {
		err = errors.Join(err, f.Close())
	}
	clear(r.open)
	return err
}
