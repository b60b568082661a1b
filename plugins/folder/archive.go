package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/xflow-etl/xflow/internal/disk"
)

// IsArchive allows for an archive whose path is spelt through a link.
func (s *store) IsArchive(dir string) bool {
	if s.archive == "" {
		return false
	}
	rel, _ := disk.Within(s.dir, s.archive)
	return rel == dir
}

func (s *store) Archive(_ context.Context, from, name, _ string) error {
	to := filepath.Join(s.archive, filepath.FromSlash(name))
	if err := disk.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return notTaken(err)
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return notTaken(move(s.Location(from), to))
}

// notTaken keeps an error from passing for a taken name, for which the kit would try
// one number after another. A link that leads nowhere gives such an error.
func notTaken(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("archive: %s", err.Error())
	}
	return err
}

// move renames a file, or copies it to another file system.
func move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	dir := filepath.Dir(to)
	temporary := filepath.Join(dir, filepath.Base(from))
	if err := copyFile(from, temporary); err != nil {
		return err
	}
	if err := os.Rename(temporary, to); err != nil {
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	return os.Remove(from)
}

func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	_ = os.Remove(to)
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, os.Chtimes(to, info.ModTime(), info.ModTime()), dst.Sync(), dst.Close())
}
