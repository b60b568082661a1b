package folder

import (
	"io/fs"
	"os"
	"syscall"
)

const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func inodeAndChange(info fs.FileInfo) (uint64, int64) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Ino, st.Ctimespec.Nano()
}

func beingWritten(string) bool { return false }
