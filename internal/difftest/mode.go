package difftest

import "github.com/xflow-etl/xflow/internal/rig"

// A Mode is a way in which an extract follows changes.
type Mode struct {
	// Settings are more lines for the extract block.
	Settings string
	// Servers is what the mode needs of the database servers.
	Servers []rig.DatabaseOption
	// MySQLPrivileges are the global ones that the account needs, as GRANT lists them.
	MySQLPrivileges string
	// Blind lists what the manual says that the mode cannot follow. Cases leave it out.
	Blind []BlindSpot
}

// A BlindSpot is a feature of which a kind of source leaves no trace.
type BlindSpot struct {
	Source  Kind
	Feature Feature
	// Beside limits it to cases that also have one of these, unless it is empty.
	Beside []Feature
	Reason string
}

var altersTable = []Feature{rewrites, typeChanges, addedColumns, readdedColumns, renamedColumns}

// Modes holds each mode under the value of its extract's mode setting.
var Modes = map[string]Mode{
	"changes": {
		Settings:        `mode = "changes"`,
		MySQLPrivileges: "PROCESS",
		Blind: []BlindSpot{
			{MySQL, truncations, altersTable, "an ALTER TABLE hides the only mark that TRUNCATE leaves"},
			{MySQL, partitionSwaps, altersTable, "an ALTER TABLE hides the only mark that emptying a partition leaves"},
		},
	},
}
