package batch

import "github.com/xflow-etl/xflow/sdk"

// Before returns the row that a change replaces, as its table would hold it. It is nil unless the
// record has all of that row. Values that describe the change are no part of it.
func (b *Batch) Before(c *Change) []sdk.Value {
	record := b.Record(c)
	old := record.Old
	if record.Op == sdk.OpDelete {
		old = record.Values
	}
	if old == nil {
		return nil
	}
	to := c.To
	before := make([]sdk.Value, len(to.Columns))
	for at, column := range to.Columns {
		from := to.From[at]
		if to.OfChange(at) && (!column.NotNull || column.Default) {
			continue
		}
		v, err := b.altering.Fit(old[from], &to.Source.Columns[from], column)
		if err != nil || v.Type() == sdk.TypeAbsent {
			return nil
		}
		before[at] = v
	}
	return before
}
