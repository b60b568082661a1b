//go:build !unix

package wire

import (
	"errors"
	"os"
)

// Map always fails here, so payloads travel inline.
func Map(*os.File) (Memory, error) { return nil, errors.ErrUnsupported }

// Unmap has nothing to release.
func (Memory) Unmap() error { return nil }
