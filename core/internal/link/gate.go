package link

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
)

// A Gate shares a node's uplink: by priority first, and within its bandwidth.
type Gate struct {
	mu sync.Mutex
	// bandwidth is bytes a second, or 0 for no limit.
	bandwidth int64
	// claims counts, by priority, the tasks that have a packet to publish.
	claims  [10]int
	changed chan struct{}
	// free is when the bytes let through so far will have gone.
	free time.Time
}

// NewGate returns a gate with no limit.
func NewGate() *Gate { return &Gate{changed: make(chan struct{})} }

// Limit sets the bytes a second; 0 is no limit.
func (g *Gate) Limit(bandwidth int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bandwidth = bandwidth
}

// Claim adds delta to the tasks of a priority that have a packet to publish. Lower
// priorities wait while there are any.
func (g *Gate) Claim(priority, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.claims[priority] += delta
	close(g.changed)
	g.changed = make(chan struct{})
}

// Pass waits until size bytes may be published. It reports false if ctx ended first.
func (g *Gate) Pass(ctx context.Context, priority, size int) bool {
	for {
		outranked, busy := g.try(priority, size)
		switch {
		case outranked != nil:
			select {
			case <-outranked:
			case <-ctx.Done():
				return false
			}
		case busy <= 0:
			return true
		case !pause.For(ctx, busy):
			return false
		}
	}
}

// try takes the uplink if it can. Otherwise it returns a channel that is closed when the
// claims change, or else for how long the uplink is busy.
func (g *Gate) try(priority, size int) (outranked <-chan struct{}, busy time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.ContainsFunc(g.claims[priority+1:], func(tasks int) bool { return tasks > 0 }) {
		return g.changed, 0
	}
	busy = time.Until(g.free)
	if busy <= 0 && g.bandwidth > 0 {
		g.free = time.Now().Add(time.Duration(float64(size) / float64(g.bandwidth) * float64(time.Second)))
	}
	return nil, busy
}
