//go:build !linux && !darwin

package folder

import (
	"io/fs"
	"os"
)

const readFlags = os.O_RDONLY

func inodeAndChange(info fs.FileInfo) (uint64, int64) { return 0, info.ModTime().UnixNano() }

func beingWritten(string) bool { return false }
