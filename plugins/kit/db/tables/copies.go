package tables

import "github.com/xflow-etl/xflow/sdk"

// MidCopy reports whether a batch ends before the copy of its source's tables does.
func MidCopy(b *sdk.Batch) bool {
	if len(b.Rows) == 0 {
		return false
	}
	run := b.Rows[len(b.Rows)-1]
	if run.File == nil || run.Retried {
		return false
	}
	progress, _ := run.Progress()
	return !run.Last || progress.LaterTables > 0
}
