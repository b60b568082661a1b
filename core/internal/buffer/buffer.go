// Package buffer reuses the megabyte-sized slices that batches pass through.
package buffer

import (
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// maxKept stops one huge batch from pinning its memory.
const maxKept = heap.Large

var pool sync.Pool

// Get returns an empty slice to append to.
func Get() []byte {
	if b, ok := pool.Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return []byte{}
}

// Put offers b for reuse. The caller keeps no reference to it.
func Put(b []byte) {
	if cap(b) > 0 && cap(b) <= maxKept {
		pool.Put(&b)
	}
}
