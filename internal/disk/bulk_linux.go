package disk

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Before Linux 5.8, syncfs did not report a failed write.
var reportsErrors = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	}
	return major > 5 || (major == 5 && minor >= 8)
})

// CanSyncAll reports whether [SyncAll] is as sure as syncing each file. It is not
// on a network share, for one.
func CanSyncAll(dir *os.File) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(int(dir.Fd()), &info) != nil {
		return false
	}
	kind := uint32(info.Type)
	return reportsErrors() && (kind == unix.EXT4_SUPER_MAGIC || kind == unix.XFS_SUPER_MAGIC || kind == unix.BTRFS_SUPER_MAGIC)
}

// SyncAll syncs the whole file system of dir, which must have been opened before
// the writes that matter, or their errors are missed.
func SyncAll(dir *os.File) error {
	if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return &os.PathError{Op: "syncfs", Path: dir.Name(), Err: err}
	}
	// On ext4 with no journal, syncfs may flush the drive's cache before its last writes.
	return dir.Sync()
}
