package apply

import (
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// withOptions drops a column's hint where the load has been told how to read its
// values, which the source judged without that help.
func (s *sink) withOptions(c sdk.Column) sdk.Column {
	moment := c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ && c.Type != sdk.TypeTime
	number := c.Type >= sdk.TypeInt && c.Type <= sdk.TypeFloat
	told := (moment && (s.Zone != "" || s.DateOrder != "")) || (number && s.Decimal != "")
	if told && tables.Unenforced(c) && (c.Holds() == sdk.TypeText || c.Holds() >= sdk.TypeTimestamp) {
		c.SetHolds(sdk.TypeAbsent)
	}
	return c
}
