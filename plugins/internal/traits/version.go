package traits

import (
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
)

// The versions of the protocols that write text. The second adds the traits that hold attributes.
const (
	firstVersion      = "1"
	attributesVersion = "1.1"
)

// Prepare returns the oldest version that can hold a batch, and the batch as that version
// has it. So a node that reads only the first takes all that it can do right, and refuses the rest.
func Prepare(b *sdk.Batch) (version string, written *sdk.Batch) {
	if stowed, ok := carry.StowHints(b); ok {
		return firstVersion, stowed
	}
	return attributesVersion, b
}

// CheckVersion fails for a version that this build cannot read.
func CheckVersion(version []byte) error {
	if v := string(version); v != firstVersion && v != attributesVersion {
		return fmt.Errorf("it has format version %.20q; this build reads versions %s and %s", v, firstVersion, attributesVersion)
	}
	return nil
}

// Finish undoes [Prepare] for a batch that has been read.
func Finish(b *sdk.Batch) *sdk.Batch {
	carry.RestoreHints(b)
	return b
}
