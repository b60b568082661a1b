package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const (
	// The pause before a restart doubles from minPause to maxPause.
	minPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	// steadyAfter is how long a process must live for its next restart to be prompt.
	steadyAfter = 10 * time.Second
)

// A Command says how to start a plugin.
type Command struct {
	// Name is the plugin's in errors and the log.
	Name string
	Argv []string
	// Builtin processes share their memory with each other.
	Builtin bool
	// Admit, if set, is called before each start, and may refuse it.
	Admit func() error
}

// A Program is a plugin executable, and its process while it has one.
type Program struct {
	host    *Host
	command Command

	mu      sync.Mutex
	current *process
	started time.Time
	pause   time.Duration
}

// process returns the live process, starting one if need be.
func (p *Program) process(ctx context.Context) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		if p.current.alive() {
			return p.current, nil
		}
		p.host.opts.Log.Warn("restarting plugin", "plugin", p.command.Name, "cause", p.current.child.fate())
		p.current.stop()
		p.current = nil
	}
	if p.pause = min(max(2*p.pause, minPause), maxPause); time.Since(p.started) > steadyAfter {
		p.pause = 0
	}
	if err := sleep(ctx, time.Until(p.started.Add(p.pause))); err != nil {
		return nil, err
	}
	if p.host.isClosed() {
		return nil, errors.New("the service manager has stopped")
	}
	var err error
	if p.command.Admit != nil {
		err = p.command.Admit()
	}
	if err == nil {
		p.started = time.Now()
		p.current, err = startProcess(ctx, p)
	}
	return p.current, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Describe returns the program's services.
func (p *Program) Describe(ctx context.Context) ([]*wire.Service, error) {
	process, err := p.process(ctx)
	if err != nil {
		return nil, err
	}
	return process.description.Services, nil
}

// Validate asks whether a service accepts settings, a JSON object.
func (p *Program) Validate(ctx context.Context, kind sdk.Kind, code string, settings []byte) error {
	process, err := p.process(ctx)
	if err != nil {
		return err
	}
	return process.call(ctx, p.host.opts.Deadline, func(ctx context.Context) error {
		_, err := process.client.Validate(ctx, &wire.OpenRequest{Kind: string(kind), Code: code, Settings: settings})
		return err
	})
}

// Ping makes the health check by which a frozen process is found.
func (p *Program) Ping(ctx context.Context) error {
	process, err := p.process(ctx)
	if err != nil {
		return err
	}
	return process.call(ctx, p.host.opts.Deadline, process.ping)
}

// Fate says why the latest process ended. It is nil while that runs, and after Stop or Kill.
func (p *Program) Fate() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		return nil
	}
	return p.current.child.fate()
}

// Stop asks the process to exit, and waits until it has. The next use starts another at once.
func (p *Program) Stop() { p.end(false) }

// Kill is Stop with no warning to the process, as in a crash.
func (p *Program) Kill() { p.end(true) }

func (p *Program) end(kill bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		if kill {
			p.current.child.kill(errors.New("killed"))
			<-p.current.child.exited
		}
		p.current.stop()
	}
	p.current, p.started = nil, time.Time{}
}
