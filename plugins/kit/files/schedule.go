package files

import (
	"context"
	"log/slog"
	"path"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A schedule says which folders and files are due for a scan. A [Watcher] makes that prompt,
// and the rescan covers what it misses.
type schedule struct {
	// delay is how long after a reported change it is scanned.
	delay, rescan time.Duration
	// watcher is nil in a single run, and for a store that reports no changes.
	watcher Watcher
	log     *slog.Logger
	warn    sync.Once
	wakeup  chan struct{}

	mu     sync.Mutex
	agenda agenda
	// full is when the whole store is due.
	full time.Time
}

func newSchedule(env *sdk.Env, settings SourceSettings, store Store) *schedule {
	s := &schedule{
		delay: max(settings.Settle, env.Batch.Wait), rescan: settings.Rescan, log: env.Log.With("folder", store.Location(".")),
		wakeup: make(chan struct{}, 1), agenda: newAgenda(),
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

func (s *schedule) changed(dir, name string) {
	if dir == "" {
		s.everything()
		return
	}
	s.add(dir, name, s.delay)
}

// folderAfter makes a listing of dir due after d, unless it is due sooner.
func (s *schedule) folderAfter(dir string, d time.Duration) { s.add(dir, "", d) }

// fileAfter makes a file due after d, unless it is due sooner.
func (s *schedule) fileAfter(name string, d time.Duration) { s.add(path.Dir(name), path.Base(name), d) }

func (s *schedule) add(dir, name string, after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agenda.add(dir, name, time.Now().Add(after)) {
		s.wake()
	}
}

// setSize notes how many entries a folder has. One that has gone has none.
func (s *schedule) setSize(dir string, entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agenda.setSize(dir, entries)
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

// take returns what is due, and whether to scan all below it.
func (s *schedule) take() (visits []visit, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.full.After(now) {
		return s.agenda.take(now), false
	}
	s.full = now.Add(s.rescan)
	clear(s.agenda.due)
	return []visit{{dir: "."}}, true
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
	return s.agenda.next(s.full)
}
