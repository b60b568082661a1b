package listener

import (
	"path/filepath"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// instance makes a plugin instance that is closed when the node stops.
func (n *Node) instance(spec service.Spec) *service.Instance {
	spec.Node, spec.Once = n.name, n.Once
	in := n.Services.Instance(spec)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.instances = append(n.instances, in)
	return in
}

// spec describes a block that this node runs.
func (n *Node) spec(p *config.Pipeline, b *config.Block) service.Spec {
	return service.Spec{Kind: b.Kind, Code: b.Plugin, Settings: n.Plan.Settings[b], Pipeline: p.Name, Block: b.Name, Batch: p.Batch, Versioned: p.Versioned}
}

func (n *Node) dataDir(p *config.Pipeline, b *config.Block) string {
	return filepath.Join(n.Store.Dir(), "data", p.Name, string(b.Kind), b.Name)
}

func (n *Node) source(p *config.Pipeline, b *config.Block) *service.Instance {
	spec := n.spec(p, b)
	spec.DataDir, spec.State = n.dataDir(p, b), n.Store.Outbox(p.Task(b)).State
	return n.instance(spec)
}

func (n *Node) sink(p *config.Pipeline, b *config.Block) *service.Instance {
	spec := n.spec(p, b)
	spec.DataDir, spec.Origins = n.dataDir(p, b), p.Origins(n.name)
	return n.instance(spec)
}

// shared returns the one instance of a block that any stream may use.
func (n *Node) shared(p *config.Pipeline, b *config.Block) *service.Instance {
	if n.blocks[b] == nil {
		n.blocks[b] = n.instance(n.spec(p, b))
	}
	return n.blocks[b]
}

func (n *Node) chain(p *config.Pipeline, blocks []*config.Block) transform.Chain {
	var chain transform.Chain
	for i, b := range blocks {
		chain = append(chain, transform.Step{Stage: aside.NewStage(b.Kind, b.Name, i), Instance: n.shared(p, b)})
	}
	return chain
}

func (n *Node) newLedger(p *config.Pipeline, at store.Place) (*aside.Ledger, error) {
	return aside.NewLedger(n.Store, at, aside.Hint{Key: p.Key, OneTable: p.OneTable})
}
