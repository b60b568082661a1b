package buffer

import "context"

// A Marker is a [Conn] whose catalogue shows traces of the changes that fire no trigger.
// [Conn.Shape] must change whenever a table's marks do.
type Marker interface {
	// Marks reads a table's marks. It is called for each table at every survey, outside any
	// transaction, and once more after xflow has changed that table's triggers.
	Marks(ctx context.Context, w *Watch) (*Marks, error)
	// Explain says what a change of [Marks.Storage] means. It is called only when that differs.
	Explain(ctx context.Context, w *Watch, before, after *Marks) (Finding, error)
}

// Marks are what the catalogue says of a table. They are kept in its [Record], and compared
// at each survey. A mark that is empty, then or now, is unknown and is not compared.
type Marks struct {
	// Identity survives a rename and a rewrite. Another one means that another table has
	// taken the name, which is a [Gap].
	Identity string `json:"identity,omitempty"`
	// Storage changes when rows may have been rewritten, swapped or truncated with no
	// row event. Its parts are the dialect's own, and [Marker.Explain] judges them.
	Storage map[string]string `json:"storage,omitempty"`
	// Triggers has a mark for each of xflow's triggers, under any name that the dialect likes.
	// One that differs means that the trigger was off or made again, which is a [Gap].
	Triggers map[string]string `json:"triggers,omitempty"`
	// Columns is by the columns' names.
	Columns map[string]ColumnMarks `json:"columns,omitempty"`
}

// ColumnMarks are the marks of one column. Any change but those allowed below makes the table
// [Stale], or is a [Gap] if the column is in the key.
type ColumnMarks struct {
	// Identity survives a rename, and differs for a column that was dropped and added again.
	Identity string `json:"identity,omitempty"`
	// Definition has whatever decides the column's values, such as its exact type or the
	// expression that generates it. It leaves out the column's name.
	Definition string `json:"definition,omitempty"`
	// Labels are those of an enumeration, each with its place or identity. More may be added.
	Labels []string `json:"labels,omitempty"`
}

// An Effect is what a change that fired no trigger has done to the target. A greater one is worse.
type Effect int

const (
	// Harmless means that the rows are as the entries say.
	Harmless Effect = iota
	// Stale means that rows may have been added or changed, and none removed. The table is copied again.
	Stale
	// Gap means that rows may have been removed too. The table is copied again, and a doubt is raised.
	Gap
)

// A Finding is an effect and its cause.
type Finding struct {
	Effect Effect
	// Cause is a clause about the table, such as "it was truncated or rebuilt".
	Cause string
}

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
