package wire

// These are attributes of the table with which a load answers PassCounters.
const (
	// HintStoredAs is the name that the load's database gives it.
	HintStoredAs = HintPrefix + "stored_as"
	// HintRefersTo lists, as [HintFormerNames] does, the tables of the load's making that it has foreign keys to.
	HintRefersTo = HintPrefix + "refers_to"
)
