package folder

import (
	"context"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/xflow-etl/xflow/sdk"
)

// A watcher says which folders are due for a scan. The system's events make
// that prompt; the rescan covers what they miss.
type watcher struct {
	root          string
	delay, rescan time.Duration
	log           *slog.Logger
	// feed is nil in a single run, or where the system refused one.
	feed   *fsnotify.Watcher
	warn   sync.Once
	wakeup chan struct{}

	mu   sync.Mutex
	due  map[string]time.Time
	full time.Time
}

func newWatcher(env *sdk.Env, root string, settle, rescan time.Duration) *watcher {
	w := &watcher{
		root: root, delay: max(settle, env.Batch.Wait), rescan: rescan, log: env.Log,
		wakeup: make(chan struct{}, 1), due: map[string]time.Time{},
	}
	if env.Once {
		return w
	}
	var err error
	if w.feed, err = fsnotify.NewWatcher(); err != nil {
		w.unwatched(err)
		return w
	}
	go w.listen()
	return w
}

func (w *watcher) unwatched(err error) {
	w.warn.Do(func() {
		w.log.Warn("changes are not reported, so they wait for the rescan", "folder", w.root, "rescan", w.rescan.String(), "cause", err)
	})
}

func (w *watcher) listen() {
	for {
		select {
		case event, open := <-w.feed.Events:
			if !open {
				return
			}
			dir, err := filepath.Rel(w.root, filepath.Dir(event.Name))
			switch {
			case err != nil || event.Name == w.root:
				w.scheduleFull()
			case strings.HasPrefix(filepath.Base(event.Name), ownPrefix):
			default:
				w.schedule(filepath.ToSlash(dir), w.delay)
				if event.Has(fsnotify.Create) {
					w.scheduleTree(event.Name)
				}
			}
		case _, open := <-w.feed.Errors:
			if !open {
				return
			}
			// Events were lost.
			w.scheduleFull()
		}
	}
}

// scheduleTree covers a new folder, which may have taken the name of a known one.
func (w *watcher) scheduleTree(top string) {
	_ = filepath.WalkDir(top, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			if dir, err := filepath.Rel(w.root, path); err == nil {
				w.schedule(filepath.ToSlash(dir), w.delay)
			}
		}
		return nil
	})
}

func (w *watcher) add(dir string) {
	if w.feed == nil {
		return
	}
	if err := w.feed.Add(filepath.Join(w.root, filepath.FromSlash(dir))); err != nil && !gone(err) {
		w.unwatched(err)
	}
}

// schedule makes dir due after d, unless it is due sooner.
func (w *watcher) schedule(dir string, d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at, ok := w.due[dir]; !ok || time.Until(at) > d {
		w.due[dir] = time.Now().Add(d)
		w.wake()
	}
}

func (w *watcher) scheduleFull() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.full = time.Time{}
	w.wake()
}

func (w *watcher) wake() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

// take yields the folders that are due, and whether to scan all below each.
func (w *watcher) take() iter.Seq2[string, bool] {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if !w.full.After(now) {
		w.full = now.Add(w.rescan)
		clear(w.due)
		return maps.All(map[string]bool{".": true})
	}
	var dirs []string
	for dir, at := range w.due {
		if !at.After(now) {
			dirs = append(dirs, dir)
			delete(w.due, dir)
		}
	}
	slices.Sort(dirs)
	return func(yield func(string, bool) bool) {
		for _, dir := range dirs {
			if !yield(dir, false) {
				return
			}
		}
	}
}

// wait returns when some folder is due.
func (w *watcher) wait(ctx context.Context) error {
	for {
		w.mu.Lock()
		next := w.full
		for _, at := range w.due {
			if at.Before(next) {
				next = at
			}
		}
		w.mu.Unlock()
		select {
		case <-time.After(time.Until(next)):
			return nil
		case <-w.wakeup:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) close() error {
	if w.feed == nil {
		return nil
	}
	return w.feed.Close()
}
