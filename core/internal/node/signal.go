package node

import (
	"context"
	"sync/atomic"
	"time"
)

// A signal wakes one waiter. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns when s is raised or, if d is not zero, after d. It reports
// false once ctx has ended.
func (s signal) wait(ctx context.Context, d time.Duration) bool {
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

// A duty is work that may be asked for again while it is being done.
type duty struct {
	// asked counts the requests, and answered is its value before the last whole pass.
	asked, answered atomic.Int64
}

func (d *duty) idle() bool { return d.answered.Load() == d.asked.Load() }
