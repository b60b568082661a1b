//go:build !linux

package disk

import (
	"errors"
	"os"
)

// CanSyncAll reports whether [SyncAll] is as sure as syncing each file.
func CanSyncAll(*os.File) bool { return false }

// SyncAll syncs a whole file system, which only Linux can.
func SyncAll(*os.File) error { return errors.ErrUnsupported }
