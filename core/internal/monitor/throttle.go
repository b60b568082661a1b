package monitor

import (
	"log/slog"
	"sync"
	"time"
)

const (
	throttleLines  = 50
	throttlePeriod = 10 * time.Second
)

// A Throttle keeps a flood of faults from becoming a flood of log lines. The zero value
// is ready, and safe for concurrent use.
type Throttle struct {
	mu    sync.Mutex
	since time.Time
	count int
}

// Allows reports whether one more line may be logged in the present period. In place of
// the first that may not, it logs notice.
func (t *Throttle) Allows(log *slog.Logger, notice string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > throttlePeriod {
		t.since, t.count = time.Now(), 0
	}
	t.count++
	if t.count == throttleLines+1 {
		log.Warn(notice)
	}
	return t.count <= throttleLines
}
