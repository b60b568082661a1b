package records

import (
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// retryNotes returns the attributes of a column of a row that was set aside. The first
// release had no attributes, and kept the same notes in Native.
func retryNotes(c sdk.Column) sdk.Attributes {
	if cell, ok := strings.CutPrefix(c.Native, "cell:"); ok {
		return c.Attributes.With(cellAttribute, cell)
	}
	if fault, ok := strings.CutPrefix(c.Native, "fault:"); ok {
		return c.Attributes.With(faultAttribute, fault)
	}
	return c.Attributes
}
