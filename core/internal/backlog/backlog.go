// Package backlog asks a source what waits at it. It does so only while someone is
// looking, so that a node which nobody watches spends nothing on it.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/wake"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// Patience is how long a report waits for a source.
	Patience = 2 * time.Second
	// timeout ends an ask. A slow answer that comes before it serves the next report.
	timeout = 10 * time.Second
	// Asking takes at most one part in parts of the time, but never rests for more than longestRest.
	parts       = 20
	longestRest = 30 * time.Second
	// grace is how long a reading is still shown once another could be taken.
	grace = 3 * time.Second
)

// A Source is an instance of an extract block.
type Source interface {
	Backlog(context.Context) (sdk.Backlog, error)
}

// A Reading is a source's answer.
type Reading struct {
	sdk.Backlog
	// Err says why there is none.
	Err error
}

// Read asks a source, and gives it some time to answer. It reports false for one that does not tell.
func Read(ctx context.Context, source Source, limit time.Duration) (Reading, bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	b, err := source.Backlog(ctx)
	if err != nil && ctx.Err() != nil {
		err = silence(limit)
	}
	return Reading{Backlog: b, Err: err}, !errors.Is(err, service.ErrNoBacklog)
}

func silence(limit time.Duration) error { return fmt.Errorf("it has not answered in %s", limit) }

// A Gauge keeps the latest reading of a running source. Its methods are safe for concurrent use.
type Gauge struct {
	source Source
	asked  wake.Signal

	mu sync.Mutex
	// latest stands until restUntil, and for grace after that.
	latest    Reading
	restUntil time.Time
	// pending is closed when the ask that began at began is answered. It is nil between asks.
	pending chan struct{}
	began   time.Time
	// mute is set once the source is known not to tell, or has stopped.
	mute bool
}

// NewGauge returns a gauge that reads nothing before [Gauge.Run].
func NewGauge(source Source) *Gauge { return &Gauge{source: source, asked: wake.NewSignal()} }

// Run serves [Gauge.Refresh] until ctx ends. The source is not used after that.
func (g *Gauge) Run(ctx context.Context) {
	for g.asked.Wait(ctx, 0) {
		start := time.Now()
		reading, tells := Read(ctx, g.source, timeout)
		if reading.Err != nil && tells && time.Since(start) < Patience {
			// A source is closed and opened again after each fault of a read, which may have met this ask.
			reading, tells = Read(ctx, g.source, timeout)
		}
		g.answer(reading, min((parts-1)*time.Since(start), longestRest), !tells)
	}
	g.answer(Reading{}, 0, true)
}

func (g *Gauge) answer(r Reading, rest time.Duration, mute bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest, g.mute = r, mute
	g.restUntil = time.Now().Add(rest)
	if g.pending != nil {
		close(g.pending)
		g.pending = nil
	}
}

// Refresh has the source asked, unless it has just been. It waits for the answer until [Patience] after the asking.
func (g *Gauge) Refresh() {
	g.mu.Lock()
	if g.pending == nil && !g.mute && !time.Now().Before(g.restUntil) {
		g.pending, g.began = make(chan struct{}), time.Now()
		g.asked.Raise()
	}
	pending, deadline := g.pending, g.began.Add(Patience)
	g.mu.Unlock()
	if pending == nil {
		return
	}
	select {
	case <-pending:
	case <-time.After(time.Until(deadline)):
	}
}

// Latest reports false if the source does not tell, or has not been asked lately.
func (g *Gauge) Latest() (Reading, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.mute:
		return Reading{}, false
	case time.Since(g.restUntil) < grace:
		return g.latest, true
	case g.pending != nil && time.Since(g.began) >= Patience:
		return Reading{Err: silence(Patience)}, true
	}
	return Reading{}, false
}
