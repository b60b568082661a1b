package tables

import "github.com/xflow-etl/xflow/sdk"

const hintFromLog = "hint.from_log"

// FromLog reports whether a table's changes are read from a database's log, which may lack old values.
func FromLog(t sdk.Table) bool { return t.Attributes.Get(hintFromLog) != "" }

// SetFromLog sets what [FromLog] returns.
func SetFromLog(t *sdk.Table) { t.Attributes = t.Attributes.With(hintFromLog, "true") }
