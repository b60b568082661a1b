package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// Detached names a block that has removed what it kept in a user's system.
type Detached struct {
	Node  string   `json:"node"`
	Kind  sdk.Kind `json:"kind"`
	Block string   `json:"block"`
	// Through, for a block that the files no longer have, is the pipeline in whose database it was looked for.
	Through string `json:"through,omitempty"`
}

// Detach detaches a pipeline's blocks at nodes that are not running, of which it
// needs the Plan, Store and Services. Sources go first, as they may refuse.
func Detach(ctx context.Context, nodes []Options, p *config.Pipeline, force bool) ([]Detached, error) {
	done := []Detached{}
	for _, b := range slices.Concat(p.Extracts, p.Loads) {
		for _, opts := range nodes {
			n := &Node{name: opts.Plan.Node.Name, store: opts.Store, services: opts.Services}
			if !slices.Contains(b.At, n.name) {
				continue
			}
			kept, err := n.newPart(opts.Plan, p, "").detach(ctx, b, force)
			if err != nil {
				return done, fmt.Errorf("%s %q at %s: %w", b.Kind, b.Name, n.name, err)
			}
			if kept {
				done = append(done, Detached{Node: n.name, Kind: b.Kind, Block: b.Name})
			}
		}
	}
	return done, nil
}

// plugin makes the instance of an extract or a load block.
func (p *part) plugin(b *config.Block) *service.Instance {
	if b.Kind == sdk.KindLoad {
		return p.sink(b)
	}
	return p.source(b)
}

func (p *part) detach(ctx context.Context, b *config.Block, force bool) (kept bool, err error) {
	defer p.stop()
	plugin, outbox := p.plugin(b), p.node.store.Outbox(p.pipeline.Task(b))
	if b.Kind == sdk.KindExtract {
		// What the outbox has taken is not lost, though the source has yet to hear so.
		owed := &tokens{outgoing: &outgoing{outbox: outbox, source: plugin}}
		if err := owed.acknowledge(ctx); err != nil && !force {
			return false, err
		}
	}
	if kept, err = plugin.Detach(ctx, force); !kept || err != nil {
		return kept, err
	}
	if b.Kind == sdk.KindExtract {
		if err := outbox.ForgetSource(); err != nil {
			return true, err
		}
	}
	return true, p.doubts(b).Forget()
}
