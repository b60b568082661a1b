package difftest

import (
	"slices"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A Mode is a way in which an extract follows changes.
type Mode struct {
	// Name is the value of the extract's mode setting.
	Name string
	// ReadsLog is set if it reads a server's log. Its cases then have the features of logs,
	// and it must heal what it cannot read, doubt nothing without cause, and leave the source as it is.
	ReadsLog bool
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

var triggerMode = Mode{
	Name:            "changes",
	MySQLPrivileges: "PROCESS",
	Blind: []BlindSpot{
		{MySQL, truncations, altersTable, "an ALTER TABLE hides the only mark that TRUNCATE leaves"},
		{MySQL, partitionSwaps, altersTable, "an ALTER TABLE hides the only mark that emptying a partition leaves"},
	},
}

var logMode = Mode{
	Name:     "log",
	ReadsLog: true,
	Servers:  []rig.DatabaseOption{rig.Logical},
	// Some cases begin with triggers.
	MySQLPrivileges: triggerMode.MySQLPrivileges,
}

// Modes holds each mode under its name.
var Modes = map[string]Mode{triggerMode.Name: triggerMode, logMode.Name: logMode}

// Serves reports whether a pair can run in the mode.
func (m Mode) Serves(p Pair) bool { return !m.ReadsLog || !p.TwoWay && p.Kinds[source] != SQLite }

// ModeFor returns the one of some modes whose turn it is with a pair and a seed, or false if none
// serves the pair. Neighbouring pairs take different ones, so that one seed covers them all.
func ModeFor(modes []Mode, p Pair, seed uint64) (Mode, bool) {
	serving := slices.DeleteFunc(slices.Clone(modes), func(m Mode) bool { return !m.Serves(p) })
	if len(serving) == 0 {
		return Mode{}, false
	}
	turn := seed + uint64(slices.Index(Pairs(), p))
	return serving[turn%uint64(len(serving))], true
}
