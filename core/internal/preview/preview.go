// Package preview asks a pipeline's loads how they would make its tables, for `xflow schema`.
// It takes each table's description the way that its first records would go, and changes nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Load is one load block at one node, with its DDL.
type Load struct {
	Node, Block string
	sdk.Definition
}

// A Preview serves one pipeline.
type Preview struct {
	pipeline *config.Pipeline
	// sets has the blocks of each node that [Nodes] lists, by its name.
	sets map[string]*blocks.Set
	// described has the tables of each source that has been asked.
	described map[source][]*sdk.Rows
}

type source struct {
	node    string
	extract *config.Block
}

// Nodes lists the nodes whose blocks have a part in what reaches some loading nodes.
func Nodes(p *config.Pipeline, loaders []string) []string {
	nodes := slices.Clone(loaders)
	for _, to := range loaders {
		for _, origin := range p.Origins(to) {
			nodes = append(nodes, origin)
			if hub := p.Flows[origin].Hub; hub != "" {
				nodes = append(nodes, hub)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// New is given the blocks of the nodes that [Nodes] lists, by their names.
func New(p *config.Pipeline, sets map[string]*blocks.Set) *Preview {
	return &Preview{pipeline: p, sets: sets, described: map[source][]*sdk.Rows{}}
}

// Define returns the DDL of a load at a node, or nil if its plugin has none to give.
func (v *Preview) Define(ctx context.Context, load *config.Block, at string) (*Load, error) {
	batch := new(sdk.Batch)
	for _, origin := range v.pipeline.Origins(at) {
		for _, extract := range v.pipeline.Extracts {
			if !slices.Contains(extract.At, origin) {
				continue
			}
			runs, err := v.arriving(ctx, source{origin, extract}, at)
			if err != nil {
				return nil, fmt.Errorf("extract %q at %s: %w", extract.Name, origin, err)
			}
			batch.Rows = append(batch.Rows, runs...)
		}
	}
	d, err := v.sets[at].Sink(load).Define(ctx, batch)
	if err != nil {
		return nil, fmt.Errorf("load %q at %s: %w", load.Name, at, err)
	}
	if d == nil {
		return nil, nil
	}
	return &Load{Node: at, Block: load.Name, Definition: *d}, nil
}

// arriving returns an empty run of each of a source's tables, as a node's loads would be given it.
func (v *Preview) arriving(ctx context.Context, from source, to string) ([]*sdk.Rows, error) {
	runs, err := v.describe(ctx, from)
	if err != nil {
		return nil, err
	}
	data, err := (&sdk.Batch{Rows: runs}).Bytes()
	if err != nil {
		return nil, err
	}
	out, err := v.transforms(from.node, to).Run(ctx, aside.Discard(from.node, new(int)), service.Data{Bytes: data})
	if err != nil {
		return nil, err
	}
	defer out.Release()
	return runsOf(out)
}

func (v *Preview) describe(ctx context.Context, from source) ([]*sdk.Rows, error) {
	if runs, known := v.described[from]; known {
		return runs, nil
	}
	var all []*sdk.Rows
	request := sdk.Table{Attributes: sdk.Attributes{}.With(wire.HintDescribe, "true")}
	err := v.sets[from.node].Onlooker(from.extract).Scan(ctx, request, func(data service.Data) error {
		runs, err := runsOf(data)
		all = append(all, runs...)
		return err
	})
	if errors.Is(err, service.ErrCannotScan) {
		return nil, errors.New("it reads no database, so its tables are not known before its records come")
	}
	if err != nil {
		return nil, err
	}
	v.described[from] = all
	return all, nil
}

// transforms returns all that an origin's records pass on their way to a node.
func (v *Preview) transforms(origin, to string) transform.Chain {
	flow := v.pipeline.Flows[origin]
	sender := v.sets[origin]
	chain := sender.Chain(flow.AtSender)
	if flow.Hub != "" {
		sender = v.sets[flow.Hub]
		chain = append(chain, sender.Chain(flow.AtHub)...)
	}
	if route := v.pipeline.Routes[to]; route != nil {
		chain = append(chain, sender.Chain([]*config.Block{route})...)
	}
	return append(chain, v.sets[to].Chain(flow.AtLoader[to])...)
}

// runsOf returns runs that outlast data.
func runsOf(data service.Data) ([]*sdk.Rows, error) {
	b, err := sdk.ReadBatch(slices.Clone(data.Bytes))
	if err != nil {
		return nil, err
	}
	return b.Rows, nil
}
