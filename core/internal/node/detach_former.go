package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// FormerTasks lists the tasks of a node's state that the files no longer have. name is
// a pipeline's id, or one task.
func FormerTasks(c *config.Config, node string, s *store.Store, name string) ([]store.Work, error) {
	all, err := s.Work()
	return slices.DeleteFunc(all, func(w store.Work) bool {
		present := extracts(c, node, w.Task) || (hasTask(c, w.Task) && !w.Captures)
		return present || (w.Task != name && w.Pipeline() != name) || strings.Contains(w.Task, "@")
	}), err
}

// DetachFormer detaches, at a node that is not running, the tasks that [FormerTasks] gives.
// It needs the Config, Plan, Store and Services.
//
// Their settings went with the files, so it goes through each database that the files give the
// node now. That is safe because a plugin names all that it keeps after its node, pipeline and
// block. It cannot tell whether it has found the right one, so each result says where it looked.
func DetachFormer(ctx context.Context, opts Options, name string, force bool) ([]Detached, error) {
	f := former{Options: opts, node: opts.Plan.Node.Name, force: force}
	tasks, err := FormerTasks(opts.Config, f.node, opts.Store, name)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	for _, w := range tasks {
		if err := f.detachSource(ctx, w); err != nil {
			return f.done, err
		}
	}
	// The loads of a pipeline that is still in the files are in use.
	id := tasks[0].Pipeline()
	if slices.ContainsFunc(opts.Config.Pipelines, func(p *config.Pipeline) bool { return p.ID == id }) {
		return f.done, nil
	}
	for _, p := range opts.Config.Pipelines {
		for _, b := range p.Loads {
			if err := f.detachThrough(ctx, p, b, id, b.Name); err != nil {
				return f.done, err
			}
		}
	}
	return f.done, nil
}

// A former detaches the former tasks of one node.
type former struct {
	Options
	node  string
	force bool
	done  []Detached
}

func (f *former) detachSource(ctx context.Context, w store.Work) error {
	if !w.Sent {
		return nil
	}
	id, block, _ := strings.Cut(w.Task, "/")
	before := len(f.done)
	for _, p := range f.Config.Pipelines {
		for _, b := range p.Extracts {
			if err := f.detachThrough(ctx, p, b, id, block); err != nil {
				return err
			}
		}
	}
	switch {
	case !w.Captures:
		return nil
	case len(f.done) == before && !f.force:
		return fmt.Errorf("the files no longer say which database %s read at %s; put its pipeline back in them and detach it again, or use --force if that database is gone", w.Task, f.node)
	}
	return f.Store.Outbox(w.Task).ForgetSource()
}

// detachThrough detaches the block that had a pipeline's id and a name, with the settings of b.
func (f *former) detachThrough(ctx context.Context, p *config.Pipeline, b *config.Block, id, name string) error {
	if !slices.Contains(b.At, f.node) {
		return nil
	}
	pipeline, block := *p, *b
	pipeline.ID, block.Name = id, name
	plan := *f.Plan
	plan.Settings = maps.Clone(plan.Settings)
	plan.Settings[&block] = plan.Settings[b]

	set := blocks.NewSet(blocks.Options{Plan: &plan, Pipeline: &pipeline, Store: f.Store, Services: f.Services})
	defer set.Close()
	kept, err := instanceOf(set, &block).Detach(ctx, f.force)
	if err != nil {
		return fmt.Errorf("%s %q at %s, in the database of pipeline %q: %w", b.Kind, name, f.node, p.Name, err)
	}
	if kept {
		f.done = append(f.done, Detached{Node: f.node, Kind: b.Kind, Block: name, Through: p.Name})
	}
	return set.Doubts(&block).Forget()
}
