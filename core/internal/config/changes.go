package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
)

func namesTime(ref hcl.Traversal) bool { return ref.RootName() == "meta" && secondStep(ref) == "time" }

// readsTime reports whether one of the block's row expressions names meta.time.
func (b *Block) readsTime() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(b.attrs)), func(a *hclsyntax.Attribute) bool {
		return slices.ContainsFunc(a.Expr.Variables(), namesTime)
	})
}

// checkRoute refuses one that picks changes. A row that left a recipient's share would stay
// there, and one that came into it would bring another recipient's old values.
func (p *Problems) checkRoute(route *hclsyntax.Attribute) {
	for _, ref := range route.Expr.Variables() {
		if ref.RootName() == "old" || namesTime(ref) {
			p.errorf(ref.SourceRange(), "Route by a change",
				`A route says which rows a node has, so it cannot read old or meta.time. Pick changes with a transform "filter".`)
		}
	}
}

// checkRetaining refuses a load that dates its rows in a database from which they are sent back.
func (s *scope) checkRetaining(p *Pipeline, plan *Plan, problems *Problems) {
	if !p.TwoWay() {
		return
	}
	for _, load := range p.Loads {
		if !slices.Contains(load.At, s.node) || !s.holds(load, sdk.RoleNeedsTimes) {
			continue
		}
		readsItBack := func(b *Block) bool {
			return b.Plugin == load.Plugin && slices.Contains(b.At, s.node) && plan.Destination(b).SamePlace(plan.Destination(load))
		}
		if slices.ContainsFunc(p.Extracts, readsItBack) {
			problems.errorf(load.where, "Two-way load keeps old rows",
				"This load keeps deleted rows or earlier versions, and the pipeline would send them back as the database's own. Keep them in another database.")
		}
	}
}
