package site

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/preview"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// Schema returns the DDL of a pipeline's loads at the chosen nodes, or only of the one that load names.
// c is the structure of the files. The blocks run on a state of their own, as for a first copy, so their nodes may be running.
func Schema(ctx context.Context, choice Choice, c *config.Config, pipeline, load string) ([]preview.Load, error) {
	p, err := FindPipeline(c, pipeline)
	if err != nil {
		return nil, err
	}
	loaders, err := chosenLoaders(c, p, choice.Nodes, load)
	if err != nil {
		return nil, err
	}
	choice.Nodes = preview.Nodes(p, loaders)
	// No broker is needed, so none is evaluated.
	choice.Broker = new("")
	scratch, err := os.MkdirTemp("", "xflow-schema")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	plugins := &planner{choice: choice}
	defer plugins.close()
	c, plans, err := plugins.first(ctx)
	if err != nil {
		return nil, err
	}
	if p, err = FindPipeline(c, pipeline); err != nil {
		return nil, err
	}
	sets := map[string]*blocks.Set{}
	defer func() {
		for _, set := range sets {
			set.Close()
			// Nothing of it is kept.
			_ = set.Store.Close()
		}
	}()
	for _, plan := range plans {
		state, err := store.Open(filepath.Join(scratch, plan.Node.Name))
		if err != nil {
			return nil, err
		}
		sets[plan.Node.Name] = blocks.NewSet(blocks.Options{Plan: plan, Pipeline: p, Store: state, Services: plugins.services, Once: true})
	}
	return defineLoads(ctx, preview.New(p, sets), p, loaders, load)
}

// chosenLoaders lists the nodes that run a pipeline's loads, or the one that load names. Given some nodes, it keeps to those.
func chosenLoaders(c *config.Config, p *config.Pipeline, nodes []string, load string) (loaders []string, err error) {
	if _, err := SelectNodes(c, nodes); err != nil {
		return nil, err
	}
	var names []string
	for _, b := range p.Loads {
		names = append(names, b.Name)
		for _, at := range b.At {
			if (load == "" || b.Name == load) && (len(nodes) == 0 || slices.Contains(nodes, at)) {
				loaders = append(loaders, at)
			}
		}
	}
	if load != "" && !slices.Contains(names, load) {
		return nil, usageError("--load: pipeline %q has no load %q. %s", p.Name, load, config.Suggest(load, names))
	}
	if len(loaders) == 0 {
		return nil, usageError("--node: pipeline %q has no such load at these nodes", p.Name)
	}
	return loaders, nil
}

func defineLoads(ctx context.Context, v *preview.Preview, p *config.Pipeline, loaders []string, load string) (list []preview.Load, err error) {
	for _, b := range p.Loads {
		for _, at := range b.At {
			if (load != "" && b.Name != load) || !slices.Contains(loaders, at) {
				continue
			}
			defined, err := v.Define(ctx, b, at)
			if err != nil {
				return nil, err
			}
			if defined != nil {
				list = append(list, *defined)
			}
		}
	}
	if len(list) == 0 {
		return nil, usageError("pipeline %q has no load here that makes tables", p.Name)
	}
	return list, nil
}
