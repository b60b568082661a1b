// Package host is xflow's side of the plugin protocol: it runs plugins as child
// processes, and restarts them when they die or freeze. A node and the
// conformance checks both use it, so a plugin is checked as it will be run.
//
// Like package wire, it may change in any release.
package host

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultDeadline is how long a plugin may be silent before it is restarted.
const DefaultDeadline = 30 * time.Second

// Options configure a Host.
type Options struct {
	Deadline time.Duration
	// Inline turns shared memory off.
	Inline bool
	Log    *slog.Logger
}

// A Host owns plugin processes, and answers their calls.
type Host struct {
	opts     Options
	callback *callback
	// shared is the arena of the built-ins.
	shared *arena
	lastID atomic.Uint64

	mu       sync.Mutex
	programs map[string]*Program
	closed   bool
}

// Start returns a host with no processes yet.
func Start(opts Options) (*Host, error) {
	opts.Deadline = cmp.Or(opts.Deadline, DefaultDeadline)
	c, err := startCallback()
	if err != nil {
		return nil, err
	}
	return &Host{opts: opts, callback: c, shared: newArena(opts.Inline), programs: map[string]*Program{}}, nil
}

// Program returns the one program of c's name. It starts on first use.
func (h *Host) Program(c Command) *Program {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.programs[c.Name] == nil {
		h.programs[c.Name] = &Program{host: h, command: c}
	}
	return h.programs[c.Name]
}

// Rest stops every plugin process. Those still needed start again on use.
func (h *Host) Rest() {
	h.mu.Lock()
	var wg sync.WaitGroup
	for _, p := range h.programs {
		wg.Go(p.Stop)
	}
	h.mu.Unlock()
	wg.Wait()
}

// HangUp stops answering the plugins, as if xflow had been killed. Only Close may follow.
func (h *Host) HangUp() { h.callback.server.Stop() }

// Close stops every plugin process for good.
func (h *Host) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.Rest()
	h.callback.close()
	h.shared.close()
}

func (h *Host) isClosed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closed
}
