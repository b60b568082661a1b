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
			{MySQL, unmatchedCascades, "a cascade fires no trigger, so the target needs the same foreign key"},
			{MySQL, truncations, "TRUNCATE fires no trigger"},
			{MySQL, partitionSwaps, "rows that come or go with a partition fire no trigger"},
			{Postgres, partitionSwaps, "rows that come or go with a partition fire no trigger"},
		},
	},
}

// A Feature is something that a schema or a workload may have. Each case uses
// a random share of them, so that a common one does not mask a rare one.
type Feature string

// Features of schemas.
const (
	textKeys          Feature = "text-keys"
	caselessKeys      Feature = "caseless-keys"
	compositeKeys     Feature = "composite-keys"
	uniqueIndexes     Feature = "unique"
	deferrables       Feature = "deferrable"
	generatedColumns  Feature = "generated"
	partitions        Feature = "partitions"
	inheritance       Feature = "inheritance"
	foreignKeys       Feature = "foreign-keys"
	circles           Feature = "circles"
	cascades          Feature = "cascades"
	unmatchedCascades Feature = "unmatched-cascades" // the target lacks the foreign key
	sourceTriggers    Feature = "source-triggers"
	targetTriggers    Feature = "target-triggers"
	refusals          Feature = "refusals"
)

// Features of workloads.
const (
	plainWrites      Feature = "plain" // every case has these
	bulkWrites       Feature = "bulk"
	keyChanges       Feature = "key-changes"
	upserts          Feature = "upserts"
	ignores          Feature = "ignore"
	replaces         Feature = "replace"
	merges           Feature = "merge"
	nestedWrites     Feature = "nested" // writable CTEs, functions and statements on two tables
	transactions     Feature = "transactions"
	truncations      Feature = "truncate"
	rewrites         Feature = "rewrites" // DDL that changes no value
	typeChanges      Feature = "type-changes"
	addedColumns     Feature = "added-columns"
	readdedColumns   Feature = "readded-columns"
	renamedColumns   Feature = "renamed-columns"
	renamedTables    Feature = "renamed-tables"
	swappedTables    Feature = "swapped-tables"
	rebuiltTables    Feature = "rebuilt-tables"
	partitionSwaps   Feature = "partition-swaps"
	disabledTriggers Feature = "disabled-triggers"
	droppedTriggers  Feature = "dropped-triggers"
	smallBatches     Feature = "small-batches"
	liveWrites       Feature = "live" // writes while xflow runs
	kills            Feature = "kills"
)
