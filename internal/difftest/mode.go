package difftest

import "github.com/xflow-etl/xflow/internal/rig"

// A Mode is a way in which an extract follows changes.
type Mode struct {
	// Settings are more lines for the extract block.
	Settings string
	// Servers is what the mode needs of the database servers.
	Servers []rig.DatabaseOption
	// Blind lists what the manual says that the mode cannot follow. Cases leave it out.
	Blind []BlindSpot
}

// A BlindSpot is a feature of which a kind of source leaves no trace.
type BlindSpot struct {
	Source  Kind
	Feature Feature
	Reason  string
}

// Modes holds each mode under the value of its extract's mode setting.
var Modes = map[string]Mode{
	"changes": {
		Settings: `mode = "changes"`,
		Blind: []BlindSpot{
			{MySQL, truncations, "TRUNCATE fires no trigger"},
			{MySQL, partitionSwaps, "rows that come or go with a partition fire no trigger"},
			{Postgres, partitionSwaps, "rows that come or go with a partition fire no trigger"},
		},
	},
}
