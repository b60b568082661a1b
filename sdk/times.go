package sdk

import (
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

const hintOfChange = wire.HintPrefix + "of_change"

// Time returns when the change was made at its source, if the record says. A source gives
// that as the Clock of its [Version], where [Env.Timed] or [Env.Versioned] is set.
func (r Row) Time() (at time.Time, known bool) {
	// A row that has never changed has the lowest version, whose clock is 1.
	if r.Version.Clock <= 1 {
		return at, false
	}
	return time.UnixMicro(r.Version.Clock).UTC(), true
}

// OfChange reports whether the column's values describe a change and not its row, as the time
// of the change does. A copy cannot give them again, so `xflow verify` does not compare them.
func (c Column) OfChange() bool { return c.number(hintOfChange) != 0 }

// SetOfChange makes [Column.OfChange] true.
func (c *Column) SetOfChange() { c.setNumber(hintOfChange, 1) }

// OfChanges reports whether the records are some of a table's changes, chosen by what they did. Their
// target is then no copy of the source's rows, so `xflow verify` neither compares nor repairs it.
func (t Table) OfChanges() bool { return t.Attributes.Get(hintOfChange) == "1" }

// SetOfChanges makes [Table.OfChanges] true.
func (t *Table) SetOfChanges() { t.Attributes = t.Attributes.With(hintOfChange, "1") }
