package tables

import (
	"strconv"

	"github.com/xflow-etl/xflow/sdk"
)

const hintReadAt = "hint.read_at"

// ReadAt returns a time by the source's clock, in Unix microseconds, that is later than every
// change which a run of a copy shows. It is 0 if the run does not say.
func ReadAt(run *sdk.Rows) int64 {
	at, _ := strconv.ParseInt(run.Attributes.Get(hintReadAt), 10, 64)
	return at
}

// SetReadAt sets what [ReadAt] returns.
func SetReadAt(run *sdk.Rows, at int64) {
	run.Attributes = run.Attributes.With(hintReadAt, strconv.FormatInt(at, 10))
}
