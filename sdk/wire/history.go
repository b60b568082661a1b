package wire

// HintHistory is the attribute of a table that lists its changes of schema, as JSON. A run
// that has it is delivered even if it has no records.
const HintHistory = HintPrefix + "history_1"

// History returns a table's [HintHistory], or nil.
func History(t *Table) []byte {
	for _, a := range t.GetAttributes() {
		if string(a.Name) == HintHistory {
			return a.Value
		}
	}
	return nil
}
