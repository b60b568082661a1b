package logfeed

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// limitTopic is that of the doubt which stands from when the log is given up until it is started anew.
const limitTopic = "log_limit"

const (
	// The watcher looks again before a server that writes at fastestLog, in bytes a second, could fill the room that is left.
	fastestLog                  = 256 << 20
	shortestWatch, longestWatch = 100 * time.Millisecond, 10 * time.Second
	// watchTimeout bounds one look, so that a connection which hangs is replaced.
	watchTimeout = time.Minute
)

// A watcher looks at the server's log through a session of its own, so it works whatever the reader is waiting for.
type watcher struct {
	block block
	// read is the place up to which the log has been read, or nil if this instance has not read.
	read atomic.Pointer[Place]
	// releases counts the times that it has begun to give the log up.
	releases atomic.Int64
	// freed is set if it has freed a table since the last survey began.
	freed atomic.Bool
	// sighting is held to write that file, which the reader does too.
	sighting sync.Mutex

	mu   sync.Mutex
	link tables.Link

	once    sync.Once
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newWatcher(b block) *watcher {
	return &watcher{block: b, link: tables.Link{Dialect: b.dialect}, stop: func() {}}
}

func (w *watcher) noteRead(at Place) { w.read.Store(&at) }

// start begins to keep the log within its limit, and to guard the tables, if the server keeps any log for the block.
func (w *watcher) start() {
	if w.block.options.Limit <= 0 {
		return
	}
	w.once.Do(func() {
		var ctx context.Context
		ctx, w.stop = context.WithCancel(context.Background())
		w.running.Go(func() { w.run(ctx) })
		w.running.Go(func() { w.guard(ctx) })
	})
}

func (w *watcher) close() error {
	w.once.Do(func() {})
	w.stop()
	w.running.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.link.Close()
}

func (w *watcher) use(ctx context.Context, f func(context.Context, Log) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	return w.link.Use(ctx, func(conn tables.Conn) error {
		log, err := w.block.logOf(conn)
		if err != nil {
			return err
		}
		return f(ctx, log)
	})
}

func (w *watcher) run(ctx context.Context) {
	g := gauge{limit: w.block.options.Limit}
	failing := false
	for {
		err := w.look(ctx, &g)
		if err != nil && !failing && ctx.Err() == nil {
			w.block.env.Log.Warn("the log that the server keeps cannot be held to log_limit for now", "error", err)
		}
		failing = err != nil
		interval := g.interval()
		if failing {
			interval = max(interval, time.Second)
		}
		if !pause.For(ctx, interval) {
			return
		}
	}
}

// look gives the log up if it is about to pass its limit.
func (w *watcher) look(ctx context.Context, g *gauge) error {
	return w.use(ctx, func(ctx context.Context, log Log) error {
		status, err := log.Status(ctx, Place{})
		if err != nil {
			return err
		}
		// If this fails, a healing may delete nothing. That must not keep the log from being given up.
		_ = w.sight(ctx, log, status.Run)
		if !g.note(status.Kept) {
			return nil
		}
		return w.release(ctx, log, status.Kept)
	})
}

func (w *watcher) release(ctx context.Context, log Log, kept int64) error {
	const reason = "the log that the server kept for xflow had nearly reached log_limit, and was given up; " +
		"the target is healed once xflow can read again, so see what holds the stream, or raise log_limit"
	env := w.block.env
	env.Log.Warn(reason, "kept_bytes", kept, "limit_bytes", w.block.options.Limit)
	w.releases.Add(1)
	// The disk comes first: if this fails, the doubt is raised when the log is found lost.
	_ = env.Review(ctx, limitTopic, []sdk.Doubt{{Reason: reason}})
	if err := log.Release(ctx); err != nil {
		return fmt.Errorf("give up the log: %w", err)
	}
	return nil
}

// place returns how far the log has been read, which is zero if it never was.
func (w *watcher) place(ctx context.Context) (Place, error) {
	if read := w.read.Load(); read != nil {
		return *read, nil
	}
	stored, err := readPosition(ctx, w.block.env)
	return stored.Place, err
}

func (w *watcher) backlog(ctx context.Context) (b sdk.Backlog, err error) {
	from, err := w.place(ctx)
	if err != nil || from.Offset == 0 {
		return b, err
	}
	err = w.use(ctx, func(ctx context.Context, log Log) error {
		status, err := log.Status(ctx, from)
		b = sdk.Backlog{UnreadBytes: status.Unread, KeptBytes: status.Kept, LimitBytes: w.block.options.Limit}
		return err
	})
	return b, err
}

// A gauge follows the size of the kept log.
type gauge struct{ limit, kept int64 }

// note is given each size in turn, and reports whether the next might be over the limit.
func (g *gauge) note(kept int64) (full bool) {
	var growth int64
	if g.kept > 0 {
		growth = kept - g.kept
	}
	g.kept = kept
	// A burst says little while most of the room is still free.
	return kept+min(max(2*growth, g.limit/10), g.limit/2) >= g.limit
}

// interval returns how long to wait for the next size.
func (g *gauge) interval() time.Duration {
	seconds := float64(g.limit-g.kept) / fastestLog / 2
	return max(shortestWatch, time.Duration(min(seconds, longestWatch.Seconds())*float64(time.Second)))
}
