package tables

import (
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// A Set is rows that are written together, as if in order.
type Set struct {
	Table   *Table
	Columns []*Column
	// Key is nil to append. Otherwise it is among Columns, and a row replaces the
	// values of one that has its key.
	Key []*Column
	// Rows have a value for each of Columns, which fits it and is not absent.
	Rows [][]sdk.Value
	// Fresh hints that the keys are probably new.
	Fresh bool
}

// Match returns the columns by which a row is found: the key, and those that an
// update could not change. A row that differs in the latter then clashes.
func (s *Set) Match() []*Column {
	match := slices.Clone(s.Key)
	for _, c := range s.Columns {
		if c.Fixed && !slices.Contains(match, c) {
			match = append(match, c)
		}
	}
	return match
}

// Assigned returns the columns to update in a row that is found.
func (s *Set) Assigned() []*Column {
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c *Column) bool {
		return c.Fixed || (slices.Contains(s.Key, c) && !c.Loose)
	})
}

// Upsertable reports whether an INSERT that turns into an update can merge s.
func (s *Set) Upsertable() bool { return s.Table.Indexed(s.Key) && s.Table.Lacking(s.Columns) == nil }
