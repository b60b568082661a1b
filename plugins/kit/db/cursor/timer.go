package cursor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/internal/schedule"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// usualPeriod is the least time between polls where the settings give none. They
	// are also spaced by restFactor times what the last one took.
	usualPeriod = 5 * time.Second
	restFactor  = 10
	// shortPeriod is the longest for which any read polls. Only a longer one is worth keeping across a restart.
	shortPeriod = time.Minute
	// polledKey has when the last whole poll began, in RFC 3339.
	polledKey = "cursor/polled-1"
)

// A timer knows when to poll.
type timer struct {
	env    *sdk.Env
	timing schedule.Schedule

	// mu is needed because a wait that was cancelled may outlast its call.
	mu   sync.Mutex
	last time.Time
	cost time.Duration
	// unwaited is set from a read until the next wait.
	unwaited bool
}

// slow reports whether the settings space the polls by more than a short period.
func (t *timer) slow() bool {
	next := t.timing.Next(time.Now())
	return t.timing.Next(next).Sub(next) > shortPeriod
}

// due reports whether a read should poll. One that follows another with no wait between does, since
// xflow needs all that has been committed, as for a comparison. A single run that does not says why.
func (t *timer) due(ctx context.Context) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	asked := t.unwaited
	t.unwaited = true
	if asked || !t.slow() {
		return true, nil
	}
	for entry, err := range t.env.State(ctx, polledKey) {
		if err == nil {
			t.last, err = time.Parse(time.RFC3339Nano, string(entry.Value))
		}
		if err != nil {
			return false, fmt.Errorf("read when the last poll was: %w", err)
		}
	}
	switch {
	case t.last.IsZero():
		return true, nil
	case !t.env.Once:
		return t.timing.Due(t.last, time.Now()), nil
	}
	due, next := t.timing.DueOnce(t.last, time.Now())
	if !due {
		t.env.Log.Info("no poll is due yet; remove every or schedule to poll on each run", "next", next.Format(time.RFC3339))
	}
	return due, nil
}

// polled notes a poll of every table, and returns the state to store, if any.
func (t *timer) polled(began time.Time, cost time.Duration) map[string][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last, t.cost = began, cost
	if !t.slow() {
		return nil
	}
	return map[string][]byte{polledKey: []byte(began.UTC().Format(time.RFC3339Nano))}
}

// wait returns when a poll is due, or ctx ends.
func (t *timer) wait(ctx context.Context) {
	t.mu.Lock()
	t.unwaited = false
	last, timing := t.last, t.timing
	if timing.IsZero() {
		timing = schedule.Every(max(usualPeriod, restFactor*t.cost))
	}
	t.mu.Unlock()
	if !last.IsZero() {
		timing.Wait(ctx, last)
	}
}
