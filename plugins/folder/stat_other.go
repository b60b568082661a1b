//go:build !linux && !darwin

package folder

import (
	"io/fs"
	"os"
	"time"
)

const readFlags = os.O_RDONLY

func inodeAndChange(info fs.FileInfo) (uint64, time.Time) { return 0, info.ModTime() }

func beingWritten(string) bool { return false }
