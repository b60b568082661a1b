// Package service is the service manager: it finds plugins by service code,
// runs them as child processes, and restarts them when they die or freeze.
package service

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// DefaultDeadline is how long a plugin may be silent before it is restarted.
const DefaultDeadline = 30 * time.Second

// Options configure a Manager.
type Options struct {
	// Builtin is the command that serves the built-in plugins. A service code
	// appended to it serves that code alone.
	Builtin []string
	// Dirs are searched for executables named xflow-plugin-*.
	Dirs     []string
	Deadline time.Duration
	// Inline turns shared memory off.
	Inline bool
	Log    *slog.Logger
}

// A Description is a service and where it comes from.
type Description struct {
	*wire.Service
	// Path is the plugin's executable, or empty for a built-in.
	Path string
}

type serviceKey struct {
	kind sdk.Kind
	code string
}

// A Manager owns the plugin processes of one xflow process. Each built-in code
// and each third-party executable is one process, shared by its instances.
type Manager struct {
	opts Options
	host *host
	// shared is the arena of the built-ins.
	shared  *arena
	catalog map[serviceKey]Description
	lastID  atomic.Uint64

	mu       sync.Mutex
	programs map[string]*program
	closed   bool
}

// Start discovers the plugins. A plugin that cannot describe itself, or claims
// a code that is taken, is an error.
func Start(ctx context.Context, opts Options) (*Manager, error) {
	opts.Deadline = cmp.Or(opts.Deadline, DefaultDeadline)
	h, err := startHost()
	if err != nil {
		return nil, err
	}
	m := &Manager{opts: opts, host: h, shared: newArena(opts.Inline), catalog: map[serviceKey]Description{}, programs: map[string]*program{}}
	if err := m.discover(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Services lists every service, by kind and then code.
func (m *Manager) Services() []Description {
	list := make([]Description, 0, len(m.catalog))
	for _, d := range m.catalog {
		list = append(list, d)
	}
	slices.SortFunc(list, func(a, b Description) int {
		return cmp.Or(slices.Index(kinds, sdk.Kind(a.Kind))-slices.Index(kinds, sdk.Kind(b.Kind)), cmp.Compare(a.Code, b.Code))
	})
	return list
}

// Validate asks a plugin whether it accepts settings, a JSON object.
func (m *Manager) Validate(ctx context.Context, kind sdk.Kind, code string, settings []byte) error {
	d, err := m.find(kind, code)
	if err != nil {
		return err
	}
	p, err := m.program(d.Path, "").process(ctx)
	if err != nil {
		return err
	}
	return p.call(ctx, m.opts.Deadline, func(ctx context.Context) error {
		_, err := p.client.Validate(ctx, &wire.OpenRequest{Kind: string(kind), Code: code, Settings: settings})
		return err
	})
}

func (m *Manager) find(kind sdk.Kind, code string) (Description, error) {
	d, ok := m.catalog[serviceKey{kind, code}]
	if !ok {
		return d, fmt.Errorf("no plugin here serves %s %q; install it and restart this node", kind, code)
	}
	return d, nil
}

// program returns the executable at path, or else the built-in with that code,
// or else all built-ins in one.
func (m *Manager) program(path, code string) *program {
	name, argv := path, []string{path}
	switch {
	case path == "" && code == "":
		name, argv = "built-in", m.opts.Builtin
	case path == "":
		name, argv = code, append(slices.Clone(m.opts.Builtin), code)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.programs[name] == nil {
		m.programs[name] = &program{manager: m, name: name, argv: argv, builtin: path == "", backoff: retry.Standard()}
	}
	return m.programs[name]
}

// Rest stops every plugin process. Those still needed start again on use.
func (m *Manager) Rest() {
	m.mu.Lock()
	var wg sync.WaitGroup
	for _, p := range m.programs {
		wg.Go(p.stop)
	}
	m.mu.Unlock()
	wg.Wait()
}

// Close stops every plugin process for good.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.Rest()
	m.host.close()
	m.shared.close()
}

func (m *Manager) isClosed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}
