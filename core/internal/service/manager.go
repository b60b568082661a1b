// Package service is the service manager: it finds the plugin that serves each
// service code, and has package host run it.
package service

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// DefaultDeadline is how long a plugin may be silent before it is restarted.
const DefaultDeadline = host.DefaultDeadline

// The rest of the core reaches plugins through this package alone.
type (
	// A Spec says what to open, and where in a node it runs.
	Spec = host.Spec
	// An Instance is a configured service.
	Instance = host.Instance
	// Data is the input or output of a plugin.
	Data = host.Data
	// Emitted is one batch from a source.
	Emitted = host.Emitted
	// Parsed is one step through a file.
	Parsed = host.Parsed
)

// ErrCannotScan is the error of a source or a sink that has no tables to compare.
var ErrCannotScan = host.ErrCannotScan

// ErrNoBacklog is the error of a source that does not tell what waits at it.
var ErrNoBacklog = host.ErrNoBacklog

// ErrNoCounters is the error of a source that cannot read counters, or a sink that cannot move them.
var ErrNoCounters = host.ErrNoCounters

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
	host *host.Host
	// searching is held through a search, which starts processes.
	searching sync.Mutex

	mu      sync.Mutex
	catalog map[serviceKey]Description
	pins    []Pin
}

// Start discovers the plugins. A plugin that cannot describe itself, or claims
// a code that is taken, is an error.
func Start(ctx context.Context, opts Options) (*Manager, error) {
	h, err := host.Start(host.Options{Deadline: opts.Deadline, Inline: opts.Inline, Log: opts.Log})
	if err != nil {
		return nil, err
	}
	m := &Manager{opts: opts, host: h, catalog: map[serviceKey]Description{}}
	if err = m.add(ctx, ""); err == nil {
		err = m.search(ctx)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Services lists every service, by kind and then code.
func (m *Manager) Services() []Description {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.catalog), func(a, b Description) int {
		return cmp.Or(slices.Index(host.Kinds, sdk.Kind(a.Kind))-slices.Index(host.Kinds, sdk.Kind(b.Kind)), cmp.Compare(a.Code, b.Code))
	})
}

// Validate asks a plugin whether it accepts settings, a JSON object.
func (m *Manager) Validate(ctx context.Context, kind sdk.Kind, code string, settings []byte) error {
	d, err := m.find(ctx, kind, code)
	if err != nil {
		return err
	}
	return m.program(d.Path, "").Validate(ctx, kind, code, settings)
}

// Instance starts nothing; faults show when the instance is used.
func (m *Manager) Instance(spec Spec) *Instance {
	return m.host.Instance(spec, func(ctx context.Context) (*host.Program, error) {
		d, err := m.find(ctx, spec.Kind, spec.Code)
		if err != nil {
			return nil, err
		}
		return m.program(d.Path, d.Code), nil
	})
}

// find searches the folders again for a code that it does not know, so that a
// held stream carries on once its plugin is installed.
func (m *Manager) find(ctx context.Context, kind sdk.Kind, code string) (Description, error) {
	if d, ok := m.lookup(kind, code); ok {
		return d, nil
	}
	trouble := m.search(ctx)
	if d, ok := m.lookup(kind, code); ok {
		return d, nil
	}
	advice := []string{"install it, and restart this node with --plugin-dir"}
	if len(m.opts.Dirs) > 0 {
		advice = append([]string{"put its " + ExecutablePrefix + "* program in " + strings.Join(m.opts.Dirs, " or ")}, m.Skipped()...)
	}
	if trouble != nil {
		advice = append(advice, trouble.Error())
	}
	return Description{}, fmt.Errorf("no plugin here serves %s %q; %s", kind, code, strings.Join(advice, "; "))
}

func (m *Manager) lookup(kind sdk.Kind, code string) (Description, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	d, ok := m.catalog[serviceKey{kind, code}]
	return d, ok
}

// program returns the executable at path, or else the built-in with that code,
// or else all built-ins in one.
func (m *Manager) program(path, code string) *host.Program {
	switch {
	case path != "":
		return m.host.Program(host.Command{Name: path, Argv: []string{path}, Admit: func() error { return m.admit(path) }})
	case code != "":
		return m.host.Program(host.Command{Name: code, Argv: append(slices.Clone(m.opts.Builtin), code), Builtin: true})
	}
	return m.host.Program(host.Command{Name: "built-in", Argv: m.opts.Builtin, Builtin: true})
}

// Rest stops every plugin process. Those still needed start again on use.
func (m *Manager) Rest() { m.host.Rest() }

// Close stops every plugin process for good.
func (m *Manager) Close() { m.host.Close() }
