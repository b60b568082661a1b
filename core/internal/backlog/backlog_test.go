package backlog

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

// A slowSource takes some time to tell how often it has been asked.
type slowSource struct {
	takes time.Duration
	err   error
	asks  atomic.Int64
}

func (s *slowSource) Backlog(ctx context.Context) (sdk.Backlog, error) {
	asks := s.asks.Add(1)
	if !pause.For(ctx, s.takes) {
		return sdk.Backlog{}, ctx.Err()
	}
	return sdk.Backlog{Changes: asks}, s.err
}

// gauged runs a test on a clock of its own.
func gauged(t *testing.T, source *slowSource, test func(*testing.T, *Gauge)) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGauge(source)
		go g.Run(t.Context())
		test(t, g)
	})
}

func TestSourceIsAskedOnlyWhileSomeoneLooks(t *testing.T) {
	source := &slowSource{takes: time.Millisecond}
	gauged(t, source, func(t *testing.T, g *Gauge) {
		time.Sleep(time.Hour)
		g.Refresh()
		if r, known := g.Latest(); !known || r.Changes != 1 {
			t.Errorf("got %+v, %t", r, known)
		}
		time.Sleep(time.Hour)
		if _, known := g.Latest(); known || source.asks.Load() != 1 {
			t.Errorf("after %d asks, known is %t", source.asks.Load(), known)
		}
	})
}

func TestAskingTakesABoundedShareOfTheTime(t *testing.T) {
	source := &slowSource{takes: time.Second}
	gauged(t, source, func(t *testing.T, g *Gauge) {
		for start := time.Now(); time.Since(start) < 10*parts*time.Second; time.Sleep(100 * time.Millisecond) {
			g.Refresh()
			if _, known := g.Latest(); !known {
				t.Fatal("a report had no reading")
			}
		}
		if asks := source.asks.Load(); asks != 10 {
			t.Errorf("it was asked %d times", asks)
		}
	})
}

func TestSourceThatHangsDelaysOneReportAndIsSaid(t *testing.T) {
	gauged(t, &slowSource{takes: time.Hour}, func(t *testing.T, g *Gauge) {
		start := time.Now()
		g.Refresh()
		g.Refresh()
		if r, known := g.Latest(); !known || r.Err == nil || !strings.Contains(r.Err.Error(), "not answered") || time.Since(start) != Patience {
			t.Errorf("got %+v after %s", r, time.Since(start))
		}
	})
}

func TestFaultIsToldAndASourceThatCannotTellIsLeftAlone(t *testing.T) {
	for _, err := range []error{errors.New("it is down"), service.ErrNoBacklog} {
		source := &slowSource{err: err}
		gauged(t, source, func(t *testing.T, g *Gauge) {
			g.Refresh()
			time.Sleep(time.Minute)
			g.Refresh()
			r, known := g.Latest()
			mute := errors.Is(err, service.ErrNoBacklog)
			if known == mute || known != errors.Is(r.Err, err) || mute != (source.asks.Load() == 1) {
				t.Errorf("%v: got %+v, %t, after %d asks", err, r, known, source.asks.Load())
			}
		})
	}
}
