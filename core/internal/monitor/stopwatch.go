package monitor

import (
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Stopwatch times the stages that one batch passes, for the task log. One goroutine
// at a time uses it.
type Stopwatch struct {
	Steps []store.Step
	since time.Time
}

// Start leaves the time since the last lap out of the next.
func (w *Stopwatch) Start() { w.since = time.Now() }

// Lap adds to a stage's step. A file that is parsed may be extracted in many batches first.
func (w *Stopwatch) Lap(kind sdk.Kind, name string, bytes int) {
	i := slices.IndexFunc(w.Steps, func(s store.Step) bool { return s.Kind == kind && s.Name == name })
	if i < 0 {
		i = len(w.Steps)
		w.Steps = append(w.Steps, store.Step{Kind: kind, Name: name})
	}
	w.Steps[i].Bytes += int64(bytes)
	w.Steps[i].Took += time.Since(w.since)
	w.Start()
}

// Take returns the steps so far, and begins another batch.
func (w *Stopwatch) Take() []store.Step {
	steps := w.Steps
	*w = Stopwatch{since: time.Now()}
	return steps
}
