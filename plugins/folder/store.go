package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/files"
)

// A store is a folder, with all below it.
type store struct {
	dir string
	// archive is empty unless files are archived.
	archive string
	// watcher is nil until the first Watch.
	watcher *watcher
}

// The kit finds abilities by assertion, so a changed signature would lose one unnoticed.
var _ interface {
	files.Store
	files.Stager
	files.Remover
	files.Renamer
	files.Archiver
	files.WriterDetector
	files.Watcher
	files.Finder
	files.Checker
	files.Resolver
} = (*store)(nil)

func (s *store) Location(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

func (s *store) Resolve(location string) (string, bool) { return disk.Within(s.dir, location) }

func (s *store) Check(context.Context) error {
	info, err := os.Stat(s.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("folder %s does not exist", s.dir)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file; give its folder as path and its name as pattern", s.dir)
	}
	return nil
}

func (s *store) List(_ context.Context, dir string) ([]files.Entry, error) {
	listed, err := os.ReadDir(s.Location(dir))
	if err != nil {
		return nil, err
	}
	entries := make([]files.Entry, len(listed))
	for i, e := range listed {
		entries[i] = files.Entry{Name: e.Name(), Type: e.Type()}
	}
	return entries, nil
}

func (s *store) Stat(_ context.Context, name string) (files.Info, error) {
	return infoOf(os.Lstat(s.Location(name)))
}

func (s *store) Open(_ context.Context, name string) (files.File, error) {
	return fileOf(os.OpenFile(s.Location(name), readFlags, 0))
}

func (s *store) BeingWritten(name string) bool { return beingWritten(s.Location(name)) }

func (s *store) Remove(_ context.Context, name, _ string) error { return os.Remove(s.Location(name)) }

func (s *store) Rename(_ context.Context, from, to string) error {
	return os.Rename(s.Location(from), s.Location(to))
}

func (s *store) SyncFolder(_ context.Context, dir string) error { return disk.SyncDir(s.Location(dir)) }

// infoOf leaves out the device number, which may change when a disk is mounted again.
func infoOf(info fs.FileInfo, err error) (files.Info, error) {
	if err != nil {
		return files.Info{}, err
	}
	inode, changed := inodeAndChange(info)
	return files.Info{Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime(), Changed: changed, Inode: inode}, nil
}

type file struct{ *os.File }

func fileOf(f *os.File, err error) (files.File, error) {
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

func (f file) Stat() (files.Info, error) { return infoOf(f.File.Stat()) }

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
