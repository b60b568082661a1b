package node

import (
	"encoding/json"
	"reflect"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/internal/names"
)

// A destination is where a load's settings say that its rows go.
type destination struct {
	URL, Path, Table any
}

func destinationOf(plan *config.Plan, load *config.Block) (d destination) {
	// Settings are a JSON object, whose other members do not matter here.
	_ = json.Unmarshal(plan.Settings[load], &d)
	return d
}

// sharesTable reports whether the table of one of p's loads is filled from elsewhere too: by
// the source's other tables, if it has several, or by a load of another of all that names it.
func (p *pipeline) sharesTable(all []*pipeline, load *config.Block, table string, several bool) bool {
	ours := destinationOf(p.blocks.Plan, load)
	if name, _ := ours.Table.(string); name != "" {
		if several {
			return true
		}
		table = name
	}
	for _, other := range all {
		if other.target == nil || other.config.ID == p.config.ID {
			continue
		}
		for b := range other.target.Loads() {
			theirs := destinationOf(other.blocks.Plan, b)
			name, _ := theirs.Table.(string)
			theirs.Table = ours.Table
			if names.Alike(name, table) && reflect.DeepEqual(theirs, ours) {
				return true
			}
		}
	}
	return false
}
