package node

import (
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/internal/names"
)

// sharesTable reports whether the table of one of p's loads is filled from elsewhere too: by
// the source's other tables, if it has several, or by a load of another of all that names it.
func (p *pipeline) sharesTable(all []*pipeline, load *config.Block, table string, several bool) bool {
	ours := p.blocks.Plan.Destination(load)
	if ours.Table != "" {
		if several {
			return true
		}
		table = ours.Table
	}
	for _, other := range all {
		if other.target == nil || other.config.ID == p.config.ID {
			continue
		}
		for b := range other.target.Loads() {
			theirs := other.blocks.Plan.Destination(b)
			if names.Alike(theirs.Table, table) && theirs.SamePlace(ours) {
				return true
			}
		}
	}
	return false
}
