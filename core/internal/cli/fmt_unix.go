//go:build unix

package cli

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives f the group and owner of like, as far as this user may.
func keepOwner(f *os.File, like fs.FileInfo) error {
	stat := like.Sys().(*syscall.Stat_t)
	for _, owner := range []int{-1, int(stat.Uid)} {
		if err := f.Chown(owner, int(stat.Gid)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
