package batch

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// DoubtBlindUpdates doubts each table that is loaded by a key of its own, if a log has sent it an update without that
// key's old value. The row may then stay under its old key too.
func (b *Batch) DoubtBlindUpdates(doubts *Doubts) {
	const reason = "it is loaded by another key than the source's, and the source's log did not have that key's old value for an update, " +
		"so a row may be here twice; have the source log whole rows, and run xflow verify --repair"
	for i, run := range b.Source.Rows {
		if to := b.Bindings[i]; to != nil && run.File == nil && tables.FromLog(run.Table) && anyBlind(run, to) {
			doubts.Add(to, reason)
		}
	}
}

func anyBlind(run *sdk.Rows, to *schema.Binding) bool {
	var others []int
	for _, name := range to.KeyNames {
		if !slices.Contains(run.Table.Key, name) {
			others = append(others, run.Table.Index(name))
		}
	}
	// Columns that are added to the source's key, such as the origin's name, are taken not to change.
	if len(others) == 0 || len(to.KeyNames)-len(others) == len(run.Table.Key) {
		return false
	}
	for _, row := range run.All() {
		unknown := func(i int) bool { return row.Old == nil || row.Old[i].Type() == sdk.TypeAbsent }
		if row.Op == sdk.OpUpdate && slices.ContainsFunc(others, unknown) {
			return true
		}
	}
	return false
}
