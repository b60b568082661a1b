//go:build unix

package wire

import (
	"os"

	"golang.org/x/sys/unix"
)

// Map maps the whole of f for reading and writing.
func Map(f *os.File) (Memory, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// Unmap releases the mapping. No slice of it may be used afterwards.
func (m Memory) Unmap() error {
	if m == nil {
		return nil
	}
	return unix.Munmap(m)
}
