package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// Detach removes what a pipeline keeps in the databases of the chosen nodes, or of all that have run here.
// c is the structure of the files. They need no longer have the pipeline, and name may be PIPELINE/BLOCK.
// Unless force is set, it refuses while captured changes have not been sent.
func Detach(ctx context.Context, choice Choice, c *config.Config, name string, force bool) ([]node.Detached, error) {
	if len(choice.Nodes) == 0 {
		choice.Nodes = slices.DeleteFunc(c.NodeNames(), func(node string) bool {
			_, err := os.Stat(choice.State.of(node))
			return err != nil
		})
	}
	p, unknown := FindPipeline(c, name)
	// id is what the state calls it.
	id := name
	if p != nil {
		id = p.ID
	}
	former, err := nodesWithFormerTasks(c, choice, id)
	if err != nil {
		return nil, err
	}
	if p == nil && len(former) == 0 {
		return nil, unknown
	}

	// No broker is needed, so none is evaluated.
	choice.Broker = new("")
	plugins := &planner{choice: choice}
	var nodes []node.Options
	defer func() {
		plugins.close()
		for _, opts := range nodes {
			// Every change has been committed by now.
			_ = opts.Store.Close()
		}
	}()
	c, plans, err := plugins.first(ctx)
	if err != nil {
		return nil, err
	}
	p, _ = FindPipeline(c, name)
	for _, plan := range plans {
		at := plan.Node.Name
		if !slices.Contains(former, at) && !readsOrLoads(p, at) {
			continue
		}
		state, err := store.Open(choice.State.of(at))
		if errors.Is(err, store.ErrInUse) {
			return nil, fmt.Errorf("node %q is running, and would attach again; stop it first", at)
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node.Options{Config: c, Plan: plan, Store: state, Services: plugins.services})
	}
	return detachAt(ctx, nodes, p, id, force)
}

// detachAt detaches the blocks of a pipeline, which may be nil, and then the former ones that the state knows by id.
func detachAt(ctx context.Context, nodes []node.Options, p *config.Pipeline, id string, force bool) ([]node.Detached, error) {
	done := []node.Detached{}
	if p != nil {
		blocks, err := node.Detach(ctx, nodes, p, force)
		done = append(done, blocks...)
		if err != nil {
			return done, err
		}
	}
	for _, opts := range nodes {
		blocks, err := node.DetachFormer(ctx, opts, id, force)
		done = append(done, blocks...)
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// readsOrLoads reports whether a pipeline, which may be nil, has an extract or a load block at a node.
func readsOrLoads(p *config.Pipeline, node string) bool {
	return p != nil && slices.ContainsFunc(slices.Concat(p.Extracts, p.Loads), func(b *config.Block) bool { return slices.Contains(b.At, node) })
}

// nodesWithFormerTasks lists the chosen nodes whose state has tasks of that name which the files lack.
func nodesWithFormerTasks(c *config.Config, choice Choice, name string) (nodes []string, err error) {
	for _, at := range choice.Nodes {
		state, err := store.Visit(choice.State.of(at))
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		tasks, err := node.FormerTasks(c, at, state, name)
		if err := errors.Join(err, state.Close()); err != nil {
			return nil, err
		}
		if len(tasks) > 0 {
			nodes = append(nodes, at)
		}
	}
	return nodes, nil
}
