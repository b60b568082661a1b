//go:build !linux

package format

import "os"

func uncache(*os.File, int64) {}
