package listener

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/sdk"
)

// Detached names a block that has removed what it kept in a user's system.
type Detached struct {
	Node  string   `json:"node"`
	Kind  sdk.Kind `json:"kind"`
	Block string   `json:"block"`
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
				done = append(done, Detached{n.name, b.Kind, b.Name})
			}
		}
	}
	return done, nil
}

func (p *part) detach(ctx context.Context, b *config.Block, force bool) (kept bool, err error) {
	defer p.stop()
	if b.Kind == sdk.KindLoad {
		return p.sink(b).Detach(ctx, force)
	}
	o := &outgoing{outbox: p.node.store.Outbox(p.pipeline.Task(b)), source: p.source(b)}
	// What the outbox has taken is not lost, though the source has yet to hear so.
	if err := (&tokens{outgoing: o}).acknowledge(ctx); err != nil && !force {
		return false, err
	}
	if kept, err = o.source.Detach(ctx, force); kept && err == nil {
		err = o.outbox.ForgetSource()
	}
	return kept, err
}
