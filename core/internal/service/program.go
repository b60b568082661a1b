package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
)

// steadyAfter is how long a process must live for its next restart to be prompt.
const steadyAfter = 10 * time.Second

// A program is a plugin executable, and its process while it has one.
type program struct {
	manager *Manager
	name    string
	argv    []string
	builtin bool

	mu      sync.Mutex
	current *process
	started time.Time
	backoff retry.Backoff
}

// process returns the live process, starting one if need be.
func (p *program) process(ctx context.Context) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		if p.current.alive() {
			return p.current, nil
		}
		p.manager.opts.Log.Warn("restarting plugin", "plugin", p.name, "cause", p.current.child.fate())
		p.current.stop()
		p.current = nil
	}
	if time.Since(p.started) > steadyAfter {
		p.backoff.Reset()
	} else if !retry.Sleep(ctx, time.Until(p.started.Add(p.backoff.Next()))) {
		return nil, ctx.Err()
	}
	if p.manager.isClosed() {
		return nil, errors.New("the service manager has stopped")
	}
	var err error
	p.started = time.Now()
	p.current, err = startProcess(ctx, p)
	return p.current, err
}

func (p *program) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.stop()
	}
	p.current, p.started = nil, time.Time{}
}
