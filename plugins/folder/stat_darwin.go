package folder

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func inodeAndChange(info fs.FileInfo) (uint64, time.Time) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Ino, time.Unix(st.Ctimespec.Unix())
}

func beingWritten(string) bool { return false }
