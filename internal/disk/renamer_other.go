//go:build !linux

package disk

import "os"

// A Renamer is [os.Root.Rename] for many files. Only Linux has a shorter way.
type Renamer struct{ root *os.Root }

// NewRenamer returns a renamer within root, which stays the caller's to close.
func NewRenamer(root *os.Root) *Renamer { return &Renamer{root: root} }

// Rename moves a file.
func (r *Renamer) Rename(from, to string) error { return r.root.Rename(from, to) }

// Close does nothing.
func (*Renamer) Close() error { return nil }
