package node

import (
	"context"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
)

// A gate shares a node's uplink: by priority first, and within its bandwidth.
type gate struct {
	mu sync.Mutex
	// bandwidth is bytes a second, or 0 for no limit.
	bandwidth int64
	// active counts, by priority, the tasks that have a packet to publish.
	active  [10]int
	changed chan struct{}
	// free is when the bytes let through so far will have gone.
	free time.Time
}

func newGate() *gate { return &gate{changed: make(chan struct{})} }

func (g *gate) limit(bandwidth int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bandwidth = bandwidth
}

// want adds delta to the tasks of a priority that have a packet to publish.
func (g *gate) want(priority, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active[priority] += delta
	close(g.changed)
	g.changed = make(chan struct{})
}

// pass waits until size bytes may be published. It reports false if ctx ended first.
func (g *gate) pass(ctx context.Context, priority, size int) bool {
	for {
		g.mu.Lock()
		ahead, changed, busy := 0, g.changed, time.Until(g.free)
		for _, tasks := range g.active[priority+1:] {
			ahead += tasks
		}
		if ahead == 0 && busy <= 0 && g.bandwidth > 0 {
			g.free = time.Now().Add(time.Duration(float64(size) / float64(g.bandwidth) * float64(time.Second)))
		}
		g.mu.Unlock()
		switch {
		case ahead > 0:
			select {
			case <-changed:
			case <-ctx.Done():
				return false
			}
		case busy <= 0:
			return true
		case !retry.Sleep(ctx, busy):
			return false
		}
	}
}
