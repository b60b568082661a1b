package format

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache tells the system that the first bytes of a synced file will hardly be read again. Their
// memory then serves what is written next, and a large file does not push all else out of the cache.
func uncache(f *os.File, size int64) {
	if size > 0 {
		_ = unix.Fadvise(int(f.Fd()), 0, size, unix.FADV_DONTNEED)
	}
}
