package marks

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Layout is what is kept of a table's columns.
type Layout struct {
	Columns []sdk.Column `json:"columns"`
	Key     []string     `json:"key"`
	// Dropped names the columns that the table once had or that are excluded, and that a target may have kept.
	Dropped []string `json:"dropped,omitempty"`
}

// Next returns the layout of a table that had this one before.
func (l Layout) Next(t *tables.Table) (next Layout) {
	for _, c := range t.Columns {
		next.Columns = append(next.Columns, c.Column)
	}
	for _, c := range t.Key() {
		next.Key = append(next.Key, c.Name)
	}
	names := slices.Clone(l.Dropped)
	for _, c := range l.Columns {
		names = append(names, c.Name)
	}
	for _, name := range t.Omitted {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	next.Dropped = slices.DeleteFunc(names, func(name string) bool { return t.Column(name) != nil })
	return next
}

// Describes reports whether a table has just these columns, and this key.
func (l Layout) Describes(t *tables.Table) bool {
	now := Layout{}.Next(t)
	return slices.Equal(l.Columns, now.Columns) && slices.Equal(l.Key, now.Key)
}

// Rekeyed reports whether the key differs by more than its columns' names.
func (l Layout) Rekeyed(t *tables.Table) bool {
	before := sdk.Table{Columns: l.Columns}
	return !slices.EqualFunc(l.Key, t.Key(), func(name string, c *tables.Column) bool {
		renamed := t.Column(name) == nil && before.Index(c.Name) < 0
		return (name == c.Name || renamed) && before.Columns[before.Index(name)].Type == c.Type
	})
}

// Resembles reports whether a table has most of these columns, by name. A rebuild
// often adds, drops or retypes a few.
func (l Layout) Resembles(t *tables.Table) bool {
	kept := 0
	for _, c := range l.Columns {
		if t.Column(c.Name) != nil {
			kept++
		}
	}
	return 2*kept > len(l.Columns)
}

// Compare finds whether a change of columns may have given the table's rows new values.
func (l Layout) Compare(t *tables.Table) (found Finding) {
	if gone, come := l.exchanged(t); gone != "" && come != "" {
		found = newExchange(gone, come)
	}
	if c := l.filled(t); c != nil {
		found = NewStale(fmt.Sprintf("column %q has new values in every row", c.Name))
	}
	for _, name := range l.Dropped {
		if t.Column(name) != nil {
			found = NewStale(fmt.Sprintf("column %q was dropped and added again, or is no longer excluded", name))
		}
	}
	return found
}

// exchanged returns a column that has gone and one that has come, or "" for either.
// It leaves out a pair that stand in one place, which is a rename.
func (l Layout) exchanged(t *tables.Table) (gone, come string) {
	before := sdk.Table{Columns: l.Columns}
	for i := range max(len(l.Columns), len(t.Columns)) {
		went := i < len(l.Columns) && t.Column(l.Columns[i].Name) == nil
		came := i < len(t.Columns) && before.Index(t.Columns[i].Name) < 0
		switch {
		case went && !came:
			gone = l.Columns[i].Name
		case came && !went:
			come = t.Columns[i].Name
		}
	}
	return gone, come
}

// filled returns a column to which ALTER TABLE may have given values, or nil.
func (l Layout) filled(t *tables.Table) *tables.Column {
	before := sdk.Table{Columns: l.Columns}
	for i, c := range t.Columns {
		j := before.Index(c.Name)
		// It was renamed if it stands where another stood, before the same neighbour.
		if j < 0 && i < len(l.Columns) && i < len(t.Columns)-1 && t.Column(l.Columns[i].Name) == nil && before.Index(t.Columns[i+1].Name) == i+1 {
			j = i
		}
		if (j < 0 && (c.Default || c.NotNull || c.Generated)) || (j >= 0 && (l.Columns[j].Type != c.Type || l.Columns[j].Scale != c.Scale)) {
			return c
		}
	}
	return nil
}
