package audit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// longestNap bounds how late an audit begins after the clock is set, or the machine is suspended.
const longestNap = time.Minute

// A timer audits one stream whenever that is due.
type timer struct {
	stream  *stream
	bell    *bell
	backoff retry.Backoff
	// retryAt is when an audit that has failed is tried again. It is zero at a start, which tries at once.
	retryAt time.Time

	mu       sync.Mutex
	settings *config.Audit
	// abandon ends the work under the last settings.
	abandon context.CancelFunc
}

func newTimer(s *stream) *timer {
	return &timer{stream: s, bell: newBell(), backoff: newBackoff(), abandon: func() {}}
}

func (t *timer) configure(settings *config.Audit) {
	// One that cannot be compared has been warned of with the files.
	if verify.Comparable(t.stream.to.Route) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !settings.Same(t.settings) {
		t.settings = settings
		t.abandon()
		t.bell.ring()
	}
}

func (t *timer) configured() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.settings != nil
}

func (t *timer) run(ctx context.Context) {
	looked := false
	t.bell.serve(ctx, func() time.Duration {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		t.mu.Lock()
		settings := t.settings
		t.abandon = cancel
		t.mu.Unlock()
		// A single run makes only the audit that is due when it starts.
		if settings == nil || (t.stream.once && looked) {
			return 0
		}
		looked = true
		next, err := t.auditIfDue(ctx, settings)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errRetired) {
			t.stream.log.Warn("cannot keep an audit's state", "cause", err)
		}
		if next.IsZero() {
			return longestNap
		}
		return min(max(time.Until(next), time.Millisecond), longestNap)
	})
}

// auditIfDue returns when to look again, or zero if it does not know.
func (t *timer) auditIfDue(ctx context.Context, settings *config.Audit) (next time.Time, err error) {
	s := t.stream
	run, err := s.audits.Run()
	if err != nil || s.retired() {
		return next, err
	}
	now := time.Now()
	if run.Began == 0 && !settings.Periodic() {
		// A calendar counts from when the stream was first seen.
		run.Began = now.UnixMicro()
		if err := s.audits.Save(run); err != nil {
			return next, err
		}
	}
	began := time.UnixMicro(run.Began)
	due, next := settings.Schedule.Due(began, now), settings.Schedule.Next(began)
	if s.once {
		due, _ = settings.Schedule.DueOnce(began, now)
	}
	failed := run.Failure != ""
	switch {
	case failed && now.Before(t.retryAt) && (run.Underway || !due):
		if run.Underway || t.retryAt.Before(next) {
			return t.retryAt, nil
		}
		return next, nil
	case run.Underway:
	case due, began.After(now):
		run.Began, run.Underway = now.UnixMicro(), true
		if err := s.audits.Save(run); err != nil {
			return time.Time{}, err
		}
	case !failed:
		return next, nil
	}
	a := &attempt{stream: s, repair: settings.Repair, run: run}
	finished, err := a.make(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if finished {
		t.backoff.Reset()
	}
	t.retryAt = time.Now().Add(t.backoff.Next())
	return now, nil
}
