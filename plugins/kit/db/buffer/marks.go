package buffer

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
)

// A Marker is a [Conn] whose catalogue shows traces of the changes that fire no trigger.
// [Conn.Shape] must change whenever a table's marks do.
type Marker interface {
	// Marks reads a table's marks. It is called for each table at every survey, outside any
	// transaction, and once more after xflow has changed that table's triggers.
	Marks(ctx context.Context, w *Watch) (*Marks, error)
	// Explain says what a change of [Marks.Storage] means. It is called only when that differs.
	Explain(ctx context.Context, w *Watch, before, after *Marks) (Finding, error)
}

// These are package marks' types, which a [Marker] gives.
type (
	// Marks are what the catalogue says of a table. They are kept in its [Record].
	Marks = marks.Marks
	// ColumnMarks are the marks of one column.
	ColumnMarks = marks.ColumnMarks
	// An Effect is what a change that fired no trigger has done to the target.
	Effect = marks.Effect
	// A Finding is an effect and its cause.
	Finding = marks.Finding
)

// The effects. After a Stale or a Gap the table is copied again, and a Gap also raises a doubt.
const (
	Harmless = marks.Harmless
	Stale    = marks.Stale
	Gap      = marks.Gap
)

// A Limited is a [Marker] whose account may be unable to read some marks.
type Limited interface {
	// Shortfalls says what may go unnoticed, and how to mend that. It is logged when a table is set up.
	Shortfalls(ctx context.Context) ([]string, error)
}

// A Locator is a [Marker] whose entries may say where their rows were stored. A partition
// can be made, filled and emptied between two surveys, and only its entries show that.
type Locator interface {
	// Place returns the key that [Marks.Storage] has for as long as the entry's rows are
	// stored where they were written, or "" if the entry does not say.
	Place(e *Entry) string
}

// A Prompt is a [Marker] that judges a change by the entries that wait, so its marks are
// checked before any are sent. Its [Conn.Shape] must be cheap, and it and Marks must work in a transaction.
type Prompt interface {
	MarksBeforeSending()
}

// Emptied is the tag of an entry which says that the entries before it were removed by hand.
const Emptied = "emptied"

// A Guard is a [Conn] that can put a trigger on the buffer itself, to write an [Emptied] entry.
type Guard interface {
	// GuardBuffer is given a watch with no table. It is called once some table has its triggers.
	GuardBuffer(w *Watch) *Design
}
