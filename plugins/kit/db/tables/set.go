package tables

import (
	"errors"
	"slices"
	"strings"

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
	// Target is nil for xflow's own tables, which do just as they are told.
	Target *Target
}

// With returns a set like s that has other rows.
func (s *Set) With(rows [][]sdk.Value) *Set {
	other := *s
	other.Rows = rows
	return &other
}

// From names the rows among which a key is looked for.
func (s *Set) From() string {
	if s.Target == nil {
		return s.Table.SQL
	}
	return s.Target.From
}

// ErrSeveralRows refuses a change whose key is not unique in its table.
var ErrSeveralRows = &Violation{Message: "its key matches more than one row here; remove the others, or set key to columns that are unique"}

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
		loose := c.Loose || (s.Target != nil && slices.Contains(s.Target.Loose, c))
		return c.Fixed || (slices.Contains(s.Key, c) && !loose)
	})
}

// Upsertable reports whether an INSERT that turns into an update can merge s.
func (s *Set) Upsertable() bool { return s.Table.Indexed(s.Key) && s.Table.Lacking(s.Columns) == nil }

// Strictly writes one row so that the table's own conflict clauses, if it has any, neither
// skip it nor evict another. It gives write what must follow INSERT or UPDATE.
//
// That overrides the clauses in triggers too, which they may rely on. So a row that
// meets a constraint only in another table is written again without it.
func (s *Set) Strictly(write func(clause string) (int64, error)) (int64, error) {
	if s.Target == nil || !s.Target.Resolves {
		return write("")
	}
	n, err := write(" OR ABORT")
	if o, ok := errors.AsType[*Violation](err); ok && len(s.Target.Triggers) > 0 && !strings.Contains(o.Message, ": "+s.Table.Name+".") {
		return write("")
	}
	return n, err
}
