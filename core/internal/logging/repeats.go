// Package logging has the handlers that make a long run's log readable.
package logging

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	// countEvery is how often the count of a repeating line is given.
	countEvery = time.Minute
	// mostRemembered bounds the lines that are watched for repeats; more pass uncounted.
	mostRemembered = 1000
)

// Repeats is a handler that gives a warning or an error once, and then counts
// it: each minute in which it recurs, it comes again with repeated=N.
//
// A plain line with no attributes of its own, such as "no longer held", ends the
// trouble of the logger that writes it, so the next warning there is given at once.
type Repeats struct {
	next slog.Handler
	// scope stands for the attributes that next has.
	scope string
	*counts
}

type counts struct {
	mu   sync.Mutex
	seen map[repeatKey]*repeat
}

type repeatKey struct{ scope, line string }

type repeat struct {
	to     slog.Handler
	record slog.Record
	count  int
	timer  *time.Timer
}

// CountRepeats wraps a handler.
func CountRepeats(next slog.Handler) *Repeats {
	return &Repeats{next: next, counts: &counts{seen: map[repeatKey]*repeat{}}}
}

// Enabled implements [slog.Handler].
func (h *Repeats) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelInfo || h.next.Enabled(ctx, level)
}

// WithAttrs implements [slog.Handler].
func (h *Repeats) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Repeats{next: h.next.WithAttrs(attrs), scope: h.scope + slog.GroupValue(attrs...).String(), counts: h.counts}
}

// WithGroup implements [slog.Handler].
func (h *Repeats) WithGroup(name string) slog.Handler {
	return &Repeats{next: h.next.WithGroup(name), scope: h.scope + name + ".", counts: h.counts}
}

// Handle implements [slog.Handler].
func (h *Repeats) Handle(ctx context.Context, r slog.Record) error {
	if r.Level == slog.LevelInfo && r.NumAttrs() == 0 {
		h.forget(func(k repeatKey) bool { return k.scope == h.scope })
	}
	if !h.next.Enabled(ctx, r.Level) || (r.Level >= slog.LevelWarn && h.repeated(r)) {
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h *Repeats) repeated(r slog.Record) bool {
	var line strings.Builder
	line.WriteString(r.Message)
	r.Attrs(func(a slog.Attr) bool {
		line.WriteString("\x00" + a.String())
		return true
	})
	key := repeatKey{h.scope, line.String()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.seen[key]; old != nil {
		old.count++
		return true
	}
	if len(h.seen) < mostRemembered {
		it := &repeat{to: h.next, record: r.Clone()}
		h.seen[key], it.timer = it, time.AfterFunc(countEvery, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			if it.tell() {
				it.timer.Reset(countEvery)
			} else if h.seen[key] == it {
				delete(h.seen, key)
			}
		})
	}
	return false
}

// tell gives the count, and reports whether there was any.
func (r *repeat) tell() bool {
	if r.count == 0 {
		return false
	}
	again := r.record.Clone()
	again.Time = time.Now()
	again.AddAttrs(slog.Int("repeated", r.count))
	r.count = 0
	// As in slog, a log that cannot be written is not reported.
	_ = r.to.Handle(context.Background(), again)
	return true
}

func (c *counts) forget(chosen func(repeatKey) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, r := range c.seen {
		if chosen(key) {
			r.timer.Stop()
			r.tell()
			delete(c.seen, key)
		}
	}
}

// Flush gives the counts that are owed.
func (h *Repeats) Flush() { h.forget(func(repeatKey) bool { return true }) }
