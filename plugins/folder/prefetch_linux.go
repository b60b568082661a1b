package folder

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/xflow-etl/xflow/plugins/kit/files"
)

// prefetchBytes is how much of each file is asked for. The system reads ahead within a larger one by itself.
const prefetchBytes = 128 << 10

var _ files.Prefetcher = (*store)(nil)

// Prefetch has the disk fetch the files together, unless the last is in memory already.
func (s *store) Prefetch(names []string) {
	if !s.needsDisk(names[len(names)-1]) {
		return
	}
	for _, name := range names {
		fd, err := unix.Open(s.Location(name), readFlags|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		_ = unix.Fadvise(fd, 0, prefetchBytes, unix.FADV_WILLNEED)
		_ = unix.Close(fd)
	}
}

// needsDisk reports whether a read of the file would wait. It is false where the file system cannot tell.
func (s *store) needsDisk(name string) bool {
	fd, err := unix.Open(s.Location(name), readFlags|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.Preadv2(fd, [][]byte{make([]byte, 1)}, 0, unix.RWF_NOWAIT)
	return errors.Is(err, unix.EAGAIN)
}
