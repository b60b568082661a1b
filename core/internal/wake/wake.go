// Package wake lets one goroutine ask another for work, without waiting for it.
package wake

import (
	"context"
	"sync/atomic"
	"time"
)

// A Signal wakes one waiter. Raising it twice is the same as once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the waiter, now or when it next waits. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when s is raised or, if d is not zero, after d. It reports
// false once ctx has ended.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	var timeout <-chan time.Time
	if d != 0 {
		timeout = time.After(d)
	}
	select {
	case <-s:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Requests counts the requests for work that may be asked for again while it is being
// done. The worker takes [Requests.Latest] before a pass, and gives it to [Requests.Done]
// after, so a request that comes during a pass stays open. The zero value has none.
type Requests struct {
	asked, done atomic.Int64
}

// Ask makes a request, and returns its number.
func (r *Requests) Ask() int64 { return r.asked.Add(1) }

// Latest returns the number of the last request.
func (r *Requests) Latest() int64 { return r.asked.Load() }

// Done closes the requests up to a number.
func (r *Requests) Done(upTo int64) { r.done.Store(upTo) }

// IsDone reports whether a request has been closed.
func (r *Requests) IsDone(number int64) bool { return r.done.Load() >= number }

// Idle reports whether no request is open.
func (r *Requests) Idle() bool { return r.done.Load() == r.asked.Load() }
