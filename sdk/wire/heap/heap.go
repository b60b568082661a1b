// Package heap keeps the copies of a large record from adding up.
//
// Go collects only once the heap has doubled, and gives memory back to the system minutes
// later. A record passes through several processes, each of which would keep every copy that
// it had made. Like package wire, this one may change in any release.
package heap

import "runtime/debug"

// Large is the size above which a buffer is not kept for reuse. It is twice a usual batch.
const Large = 8 << 20

// Trim gives the process's garbage back to the system if size is above [Large], which takes a
// few milliseconds. Call it before making a buffer of that size, and after dropping one.
func Trim(size int) {
	if size > Large {
		debug.FreeOSMemory()
	}
}
