package disk

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// regularFlags mean nothing for a regular file, but spare package os the four system
// calls by which it would set and clear them.
const regularFlags = unix.O_NONBLOCK

// SetModTime sets the time of a regular file. The zero time changes nothing.
func (f *Folder) SetModTime(name string, at time.Time) error {
	if at.IsZero() || name == ".." || strings.Contains(name, "/") {
		return f.Chtimes(name, time.Time{}, at)
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(at.UnixNano())}
	if unix.UtimesNanoAt(int(f.Handle.Fd()), name, times, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return nil
	}
	// The root tries again after a signal, and words the error.
	return f.Chtimes(name, time.Time{}, at)
}
