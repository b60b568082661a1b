package walsender

import (
	"io"
	"time"
)

const (
	// gathering is the least time between two reads that give little. It adds as much to a change's delay.
	gathering = 2 * time.Millisecond
	// little is below what the smallest socket buffers hold, so a server that is ahead is never kept waiting.
	little = 32 << 10
)

// A pacer lets messages gather. The server sends each by itself, and a reader
// that keeps up would cost both ends a wake-up and a system call for each.
type pacer struct {
	source io.Reader
	due    time.Time
}

func (p *pacer) Read(buffer []byte) (int, error) {
	time.Sleep(time.Until(p.due))
	n, err := p.source.Read(buffer)
	if n < little {
		p.due = time.Now().Add(gathering)
	}
	return n, err
}
