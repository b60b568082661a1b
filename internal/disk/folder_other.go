//go:build !linux

package disk

import "time"

const regularFlags = 0

// SetModTime sets the time of a regular file. The zero time changes nothing.
func (f *Folder) SetModTime(name string, at time.Time) error { return f.Chtimes(name, time.Time{}, at) }
