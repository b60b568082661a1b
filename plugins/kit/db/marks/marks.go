// Package marks finds the changes to a table that neither a trigger nor a log records, such as
// a rewritten column or a swapped table, by comparing what the catalogue says at two times.
package marks

// Marks are what the catalogue says of a table. They are stored, and compared
// at each survey. A mark that is empty, then or now, is unknown and is not compared.
type Marks struct {
	// Identity survives a rename and a rewrite. Another one means that another table has
	// taken the name, which is a [Gap].
	Identity string `json:"identity,omitempty"`
	// Storage changes when rows may have been rewritten, swapped or truncated with no
	// row event. Its parts are the dialect's own, and it judges them.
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

// An Effect is what a change that was not recorded has done to the target. A greater one is worse.
type Effect int

const (
	// Harmless means that the rows are as the recorded changes say.
	Harmless Effect = iota
	// Stale means that rows may have been added or changed, and none removed. The table is copied again.
	Stale
	// Gap means that rows may have been removed too. The table is in doubt.
	Gap
)

// A Finding is an effect and its cause.
type Finding struct {
	Effect Effect
	// Cause is a clause about the table, such as "it was truncated or rebuilt".
	Cause string
}
