package files

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A schedule says which folders are due for a scan. A [Watcher] makes that prompt,
// and the rescan covers what it misses.
type schedule struct {
	// delay is how long after a reported change its folder is scanned.
	delay, rescan time.Duration
	// watcher is nil in a single run, and for a store that reports no changes.
	watcher Watcher
	log     *slog.Logger
	warn    sync.Once
	wakeup  chan struct{}

	mu  sync.Mutex
	due map[string]time.Time
	// full is when the whole store is due.
	full time.Time
}

func newSchedule(env *sdk.Env, settings SourceSettings, store Store) *schedule {
	s := &schedule{
		delay: max(settings.Settle, env.Batch.Wait), rescan: settings.Rescan, log: env.Log.With("folder", store.Location(".")),
		wakeup: make(chan struct{}, 1), due: map[string]time.Time{},
	}
	if !env.Once {
		s.watcher, _ = store.(Watcher)
	}
	return s
}

// watch asks the store to report changes in dir.
func (s *schedule) watch(dir string) {
	if s.watcher == nil {
		return
	}
	if err := s.watcher.Watch(dir, s.changed); err != nil && !gone(err) {
		s.warn.Do(func() {
			s.log.Warn("changes are not reported, so they wait for the rescan", "rescan", s.rescan.String(), "cause", err)
		})
	}
}

func (s *schedule) changed(dir string) {
	if dir == "" {
		s.everything()
		return
	}
	s.after(dir, s.delay)
}

// after makes dir due after d, unless it is due sooner.
func (s *schedule) after(dir string, d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, ok := s.due[dir]; !ok || time.Until(at) > d {
		s.due[dir] = time.Now().Add(d)
		s.wake()
	}
}

// everything makes the whole store due now.
func (s *schedule) everything() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = time.Time{}
	s.wake()
}

func (s *schedule) wake() {
	select {
	case s.wakeup <- struct{}{}:
	default:
	}
}

// take returns the folders that are due, and whether to scan all below them.
func (s *schedule) take() (dirs []string, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !s.full.After(now) {
		s.full = now.Add(s.rescan)
		clear(s.due)
		return []string{"."}, true
	}
	for dir, at := range s.due {
		if !at.After(now) {
			dirs = append(dirs, dir)
			delete(s.due, dir)
		}
	}
	slices.Sort(dirs)
	return dirs, false
}

// wait returns when some folder is due.
func (s *schedule) wait(ctx context.Context) error {
	for {
		select {
		case <-time.After(time.Until(s.next())):
			return nil
		case <-s.wakeup:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *schedule) next() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.full
	for _, at := range s.due {
		if at.Before(next) {
			next = at
		}
	}
	return next
}
