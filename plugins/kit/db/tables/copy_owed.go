package tables

import "github.com/xflow-etl/xflow/sdk"

const hintCopyOwed = "hint.copy_owed"

// CopyOwed reports whether a run's changes come before a copy of their table.
func CopyOwed(run *sdk.Rows) bool { return run.Attributes.Get(hintCopyOwed) != "" }

// SetCopyOwed sets what [CopyOwed] returns.
func SetCopyOwed(run *sdk.Rows) { run.Attributes = run.Attributes.With(hintCopyOwed, "true") }
