package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
)

// routeFilter is the transform that decides a route.
const routeFilter = "filter"

// A Flow is where a pipeline's transforms run on the data of one extracting node.
type Flow struct {
	AtSender []*Block
	// Hub is the hub that opens the packets, runs AtHub and sends on. It is empty
	// if the packets are only relayed.
	Hub   string
	AtHub []*Block
	// AtLoader is by loading node.
	AtLoader map[string][]*Block
}

func (l *loader) parse(p *Pipeline, b *hclsyntax.Block) *Block {
	out := l.block(b, b.Body.Attributes)
	a := out.take("pattern")
	if out.Pattern, _ = l.scope.text(a); !doublestar.ValidatePattern(out.Pattern) {
		l.errorf(a.Expr.Range(), "Invalid value", "pattern %q is not valid.", out.Pattern)
	}
	for _, earlier := range p.Parses {
		if earlier.Pattern == "" || earlier.Pattern == out.Pattern {
			l.errorf(out.where, "Parse block is never used", `The one on line %d takes all its files. Give each a pattern of its own, such as "*.csv".`, earlier.where.Start.Line)
		}
	}
	return out
}

// nameInTurn numbers the blocks that would share a name: map, map-2.
func (*loader) nameInTurn(blocks []*Block) {
	for i, b := range blocks {
		for name, n := b.Name, 2; slices.ContainsFunc(blocks[:i], func(o *Block) bool { return o.Name == b.Name }); n++ {
			b.Name = fmt.Sprintf("%s-%d", name, n)
		}
	}
}

// FormatAt returns the format block of a loading node, or nil.
func (p *Pipeline) FormatAt(node string) *Block {
	for _, b := range p.Formats {
		if b.at == nil || slices.Contains(b.At, node) {
			return b
		}
	}
	return nil
}

func (l *loader) checkFormats(p *Pipeline) {
	loaders := nodesOf(p.Loads)
	for _, b := range p.Formats {
		nodes := b.At
		if b.at == nil {
			nodes = loaders
		}
		for _, node := range nodes {
			if first := p.FormatAt(node); !slices.Contains(loaders, node) {
				l.errorf(b.at.Expr.Range(), "Not a loading node", "A format runs where files are loaded, and %q loads nothing.", node)
			} else if first != b {
				l.errorf(b.where, "Two formats at one node", "Node %q already has the format on line %d. Use at to give each node its own.", node, first.where.Start.Line)
			}
		}
	}
}

// flows places each transform: at the sender, unless it names the sender's hub
// or a loading node.
func (l *loader) flows(p *Pipeline) {
	p.Flows = map[string]*Flow{}
	for _, from := range p.Senders() {
		f := &Flow{AtLoader: map[string][]*Block{}}
		p.Flows[from] = f
		hub, recipients := l.Node(from).Centre(), p.Recipients(from)
		for _, b := range p.Transforms {
			late := len(f.AtLoader) > 0
			switch {
			case b.at == nil || (slices.Contains(b.At, from) && (hub == from || !slices.Contains(nodesOf(p.Loads), from))):
				f.AtSender, late = append(f.AtSender, b), late || f.Hub != ""
			case slices.Contains(b.At, hub) && !slices.Equal(recipients, []string{hub}):
				f.Hub, f.AtHub = hub, append(f.AtHub, b)
			default:
				for _, to := range recipients {
					if slices.Contains(b.At, to) {
						f.AtLoader[to] = append(f.AtLoader[to], b)
					}
				}
				late = false
			}
			if late {
				l.errorf(b.where, "Transform is out of order", "For data from %q it would run before one written above it. Write the sender's transforms first, then the hub's, then the loading nodes'; or give this one an at.", from)
			}
		}
	}
	for _, b := range p.Transforms {
		for _, node := range b.At {
			if len(p.Flows) > 0 && !slices.Contains(p.runs(node), b) {
				l.errorf(b.at.Expr.Range(), "Transform cannot run there", "A transform runs at an extracting node, its hub or a loading node, and no data passes %q in one of those roles.", node)
			}
		}
	}
}

// routes turns each load's route into a filter for each of its nodes.
func (l *loader) routes(p *Pipeline) {
	p.Routes = map[string]*Block{}
	for _, load := range p.Loads {
		if load.route = load.take("route"); load.route == nil {
			continue
		}
		l.checkRoute(load.route)
		for _, to := range load.At {
			if slices.ContainsFunc(p.Loads, func(o *Block) bool { return o != load && slices.Contains(o.At, to) }) {
				l.errorf(load.route.NameRange, "Route among several loads", "A route decides what a node is sent, and %q has another load in this pipeline. Move that one to a pipeline of its own.", to)
			}
			p.Routes[to] = &Block{
				Kind: sdk.KindTransform, Code: routeFilter, Plugin: routeFilter, Name: to, to: to,
				attrs: hclsyntax.Attributes{"where": load.route}, where: load.route.SrcRange, code: load.route.NameRange,
			}
		}
	}
}

// runs lists the blocks that a node runs, other than extracts, formats and loads.
func (p *Pipeline) runs(node string) []*Block {
	var blocks []*Block
	for _, from := range p.Senders() {
		f := p.Flows[from]
		if from == node {
			blocks = slices.Concat(blocks, p.Parses, f.AtSender, p.Wire)
		}
		if f.Hub == node {
			blocks = slices.Concat(blocks, f.AtHub, p.Wire)
		}
		for _, to := range p.Recipients(from) {
			if p.Routes[to] != nil && cmp.Or(f.Hub, from) == node {
				blocks = append(blocks, p.Routes[to])
			}
		}
		blocks = append(blocks, f.AtLoader[node]...)
	}
	return blocks
}
