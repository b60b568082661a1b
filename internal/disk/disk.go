// Package disk writes files so that they survive a power cut.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// Write creates or truncates a private file that has the parts, and syncs it. Its name is durable
// only after [SyncDir].
func Write(path string, parts ...[]byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	var offset int64
	for _, part := range parts {
		if err := WriteAt(f, part, offset); err != nil {
			return errors.Join(err, f.Close())
		}
		offset += int64(len(part))
	}
	return errors.Join(f.Sync(), f.Close())
}

// WriteAt writes data in pieces. Linux caches a write of megabytes in huge pages, which a virtual
// machine gives back to its host whenever they are free, and takes several times as long to get again.
func WriteAt(w io.WriterAt, data []byte, offset int64) error {
	const size = 256 << 10
	for piece := range slices.Chunk(data, size) {
		if _, err := w.WriteAt(piece, offset); err != nil {
			return err
		}
		offset += size
	}
	return nil
}

// Replace swaps in new content for a private file, all or nothing.
func Replace(path string, data []byte) error {
	if err := Write(path+".new", data); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// MkdirAll is [os.MkdirAll], and makes the new names durable.
func MkdirAll(path string, perm fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(path)
	if parent != path {
		if err := MkdirAll(parent, perm); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, perm); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		// Windows cannot sync a folder; NTFS journals names itself.
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
