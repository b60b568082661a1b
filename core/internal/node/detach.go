package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/send"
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
			name := opts.Plan.Node.Name
			if !slices.Contains(b.At, name) {
				continue
			}
			set := blocks.NewSet(blocks.Options{Plan: opts.Plan, Pipeline: p, Store: opts.Store, Services: opts.Services})
			kept, err := detachBlock(ctx, set, b, force)
			set.Close()
			if err != nil {
				return done, fmt.Errorf("%s %q at %s: %w", b.Kind, b.Name, name, err)
			}
			if kept {
				done = append(done, Detached{Node: name, Kind: b.Kind, Block: b.Name})
			}
		}
	}
	return done, nil
}

// instanceOf makes the instance of an extract or a load block.
func instanceOf(set *blocks.Set, b *config.Block) *service.Instance {
	if b.Kind == sdk.KindLoad {
		return set.Sink(b)
	}
	return set.Source(b)
}

// detachBlock reports whether the block is of a kind that keeps anything.
func detachBlock(ctx context.Context, set *blocks.Set, b *config.Block, force bool) (kept bool, err error) {
	plugin, outbox := instanceOf(set, b), set.Store.Outbox(set.Pipeline.Task(b))
	if b.Kind == sdk.KindExtract {
		// What the outbox has taken is not lost, though the source has yet to hear so.
		if err := send.Acknowledge(ctx, outbox, plugin); err != nil && !force {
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
	return true, set.Doubts(b).Forget()
}
