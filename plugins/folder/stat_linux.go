package folder

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// readFlags keep a link or FIFO swapped in for a file from being followed or waited on.
const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func inodeAndChange(info fs.FileInfo) (uint64, time.Time) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Ino, time.Unix(st.Ctim.Unix())
}

// beingWritten reports whether some process has the file open for writing: the
// kernel refuses a read lease just then. It can tell only for local files that
// this user owns, or as root.
func beingWritten(path string) bool {
	f, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	var volume unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &volume) == nil {
		switch uint32(volume.Type) {
		case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
			// These refuse leases for reasons of their own.
			return false
		}
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
