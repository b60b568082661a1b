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
			n := &Node{Options: opts, name: opts.Plan.Node.Name}
			if !slices.Contains(b.At, n.name) {
				continue
			}
			kept, err := n.detach(ctx, p, b, force)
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

func (n *Node) detach(ctx context.Context, p *config.Pipeline, b *config.Block, force bool) (kept bool, err error) {
	if b.Kind == sdk.KindLoad {
		sink := n.sink(p, b)
		defer sink.Close()
		return sink.Detach(ctx, force)
	}
	o := &outgoing{outbox: n.Store.Outbox(p.Task(b)), source: n.source(p, b)}
	defer o.source.Close()
	// What the outbox has taken is not lost, though the source has yet to hear so.
	if err := (&tokens{outgoing: o}).acknowledge(ctx); err != nil && !force {
		return false, err
	}
	if kept, err = o.source.Detach(ctx, force); kept && err == nil {
		err = o.outbox.ForgetSource()
	}
	return kept, err
}
