package store

import (
	"context"
	"path/filepath"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/wake"
)

// A Watch tells a node when its store may have changed, so that an idle one need not query it.
// The commits of other processes show as writes to SQLite's write-ahead log. Where the
// system does not report those, the store may always have changed.
type Watch struct {
	store  *Store
	wal    string
	signal wake.Signal
	// changed is set by each commit, and cleared by [Watch.Changed].
	changed atomic.Bool
}

// Watch starts the store's one watch, which counts it as changed. The caller closes it.
func (s *Store) Watch() *Watch {
	w := &Watch{store: s, wal: filepath.Join(s.dir, "state.db-wal"), signal: wake.NewSignal()}
	w.Touch()
	s.watch.Store(w)
	return w
}

// Signal is raised when [Watch.Changed] would report true, and when events wait for [Store.FlushLog].
func (w *Watch) Signal() wake.Signal { return w.signal }

// Touch counts the store as changed, as when a query has failed and must be made again.
func (w *Watch) Touch() {
	w.changed.Store(true)
	w.signal.Raise()
}

// Changed reports whether the store may have changed since the last call. Each commit is
// either seen by the queries that follow a call, or reported by a later call.
func (w *Watch) Changed() bool {
	if !w.changed.Swap(false) {
		return false
	}
	err := walWrites.once(w)
	if err == nil {
		err = w.store.awaitWriters()
	}
	if err != nil {
		w.Touch()
	}
	return true
}

// Close ends the watch.
func (w *Watch) Close() {
	w.store.watch.CompareAndSwap(w, nil)
	walWrites.cancel(w)
}

// awaitWriters returns once a commit that is under way can be read. It may have made
// its last write to the log long before, since it syncs that first.
func (s *Store) awaitWriters() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx, err := s.writer.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	return tx.Rollback()
}
