package tables

import (
	"slices"
	"strings"
)

// Omit takes those of the named columns that t has out of its description, with the
// unique indexes that have them. The caller mends Select: see [Table.SelectOnly].
func (t *Table) Omit(names []string) {
	omitted := func(c *Column) bool { return slices.Contains(names, c.Name) }
	var kept []*Column
	for _, c := range t.Columns {
		if omitted(c) {
			t.Omitted = append(t.Omitted, c.Name)
		} else {
			kept = append(kept, c)
		}
	}
	t.Columns = kept
	t.Unique = slices.DeleteFunc(t.Unique, func(index []*Column) bool { return slices.ContainsFunc(index, omitted) })
}

// SelectOnly returns Select for some of the columns. It needs a Select that may be followed by WHERE.
func (t *Table) SelectOnly(in Inspector, columns []*Column) string {
	return in.Select(columns) + strings.TrimPrefix(t.Select, in.Select(t.Columns))
}
