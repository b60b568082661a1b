package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
)

var errStopped = errors.New("the node stopped before it had answered")

// A pending is a request that a node has yet to answer.
type pending struct {
	node nodeState
	id   int64
}

func (s nodeState) ask(r node.Request) (pending, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return pending{}, err
	}
	id, err := s.Ask(text)
	return pending{s, id}, err
}

// await returns the reply, and withdraws the request however it ends. It gives
// up once alive reports false.
func (p pending) await(ctx context.Context, alive func() bool) (reply node.Reply, err error) {
	defer func() { err = errors.Join(err, p.node.Withdraw(p.id)) }()
	for {
		running := alive()
		text, err := p.node.Reply(p.id)
		switch {
		case err != nil:
			return reply, err
		case text != nil:
			if err = json.Unmarshal(text, &reply); err == nil && reply.Error != "" {
				err = errors.New(reply.Error)
			}
			return reply, err
		case !running:
			return reply, errStopped
		case !retry.Sleep(ctx, 100*time.Millisecond):
			return reply, context.Cause(ctx)
		}
	}
}

// alter has a running node change its streams, or else changes them itself.
func (s nodeState) alter(ctx context.Context, r node.Request) (reply node.Reply, err error) {
	own, err := store.Open(s.Dir())
	if err == nil {
		reply, err = node.Alter(own, r)
		err = errors.Join(err, own.Close())
	} else if errors.Is(err, store.ErrInUse) {
		var p pending
		if p, err = s.ask(r); err == nil {
			reply, err = p.await(ctx, s.Running)
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", s.name, err)
	}
	return reply, err
}

// runIdle makes a single run of the nodes that have state here and are not
// running. They read no source, and do what they have been asked.
func (a *app) runIdle(ctx context.Context, run *runFlags, files []string) error {
	_, all, err := (&stateFlags{configFlags: run.configFlags}).visit(files)
	if err != nil {
		return err
	}
	for _, state := range all {
		if !state.Running() {
			run.nodes = append(run.nodes, state.name)
		}
	}
	if all.close(); len(run.nodes) == 0 {
		return nil
	}
	if err = a.run(ctx, run, files); err != nil && statusOf(err) == exitAside {
		return nil
	}
	return err
}
