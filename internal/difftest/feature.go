package difftest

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
	liveWrites       Feature = "live"         // writes while xflow runs
	lateCommits      Feature = "late-commits" // a transaction stays open through a run
	resyncs          Feature = "resync"
	kills            Feature = "kills"
	alterSetting     Feature = "alter" // the load has alter = true, and nobody touches its schema
)

// Features that only a mode which reads a log has.
const (
	largeValues      Feature = "large-values" // PostgreSQL stores them apart, and logs them only when they change
	bigTransactions  Feature = "big-transactions"
	twoPhaseCommits  Feature = "two-phase" // XA, and PREPARE TRANSACTION
	compression      Feature = "compression"
	statementFormat  Feature = "statement-format"
	partialImages    Feature = "partial-images"
	lostKeys         Feature = "lost-keys"
	lostLogs         Feature = "lost-logs" // a slot is dropped, or the binary log purged
	lostPublications Feature = "lost-publications"
	switches         Feature = "switch" // the case begins with triggers
	calm             Feature = "calm"   // the case has none of disturbances, and so no cause for a doubt
)

var logOnly = []Feature{
	largeValues, bigTransactions, twoPhaseCommits, compression, statementFormat, partialImages,
	lostKeys, lostLogs, lostPublications, switches, calm,
}

// disturbances is what a log may fail to show exactly.
var disturbances = []Feature{
	truncations, rewrites, typeChanges, addedColumns, readdedColumns, renamedColumns, renamedTables, swappedTables,
	rebuiltTables, partitionSwaps, disabledTriggers, droppedTriggers,
	statementFormat, partialImages, lostKeys, lostLogs, lostPublications, switches,
}

// shares gives the percentage of cases that use each feature.
var shares = map[Feature]int{
	textKeys: 70, caselessKeys: 70, compositeKeys: 70, uniqueIndexes: 70, deferrables: 70, generatedColumns: 70,
	partitions: 70, inheritance: 70, foreignKeys: 70, circles: 70, cascades: 70, unmatchedCascades: 70,
	sourceTriggers: 70, targetTriggers: 70, refusals: 30, plainWrites: 100, bulkWrites: 35, keyChanges: 70,
	upserts: 70, ignores: 70, replaces: 70, merges: 70, nestedWrites: 70, transactions: 70,
	truncations: 70, rewrites: 70, typeChanges: 30, addedColumns: 30, readdedColumns: 20, renamedColumns: 25,
	renamedTables: 15, swappedTables: 15, rebuiltTables: 12, partitionSwaps: 30, disabledTriggers: 20, droppedTriggers: 10,
	smallBatches: 40, liveWrites: 50, lateCommits: 20, resyncs: 15, kills: 70, alterSetting: 40,
	largeValues: 60, bigTransactions: 25, twoPhaseCommits: 60, compression: 50, statementFormat: 25, partialImages: 35,
	lostKeys: 20, lostLogs: 30, lostPublications: 20, switches: 20, calm: 30,
}

// oneWayOnly is what has no right result when both ends are written to.
var oneWayOnly = []Feature{
	// A trigger would change each row again as it is loaded.
	sourceTriggers,
	// The manual asks for such keys to be written in one case.
	caselessKeys,
	// Each end must keep its rows under the same rules.
	unmatchedCascades, inheritance,
	// A copy has no newer version than the rows that it meets, and a repair deletes nothing.
	typeChanges, readdedColumns, swappedTables, rebuiltTables, partitionSwaps, disabledTriggers, droppedTriggers,
	// These are written for one end.
	addedColumns, renamedColumns, renamedTables, alterSetting,
}
