package trigger

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// layoutOf returns what a record keeps of a table.
func layoutOf(t *tables.Table) (columns []sdk.Column, key []string) {
	for _, c := range t.Columns {
		columns = append(columns, c.Column)
	}
	for _, c := range t.Key() {
		key = append(key, c.Name)
	}
	return columns, key
}

func describes(r *buffer.Record, t *tables.Table) bool {
	columns, key := layoutOf(t)
	return r.Table == t.Name && slices.Equal(r.Columns, columns) && slices.Equal(r.Key, key)
}

// rekeyed reports whether the key differs by more than its columns' names.
func rekeyed(r *buffer.Record, t *tables.Table) bool {
	before := sdk.Table{Columns: r.Columns}
	return !slices.EqualFunc(r.Key, t.Key(), func(name string, c *tables.Column) bool {
		renamed := t.Column(name) == nil && before.Index(c.Name) < 0
		return (name == c.Name || renamed) && before.Columns[before.Index(name)].Type == c.Type
	})
}

// filled returns a column to which ALTER TABLE may have given values, or nil.
func filled(r *buffer.Record, t *tables.Table) *tables.Column {
	before := sdk.Table{Columns: r.Columns}
	for i, c := range t.Columns {
		j := before.Index(c.Name)
		// It was renamed if it stands where another stood, before the same neighbour.
		if j < 0 && i < len(r.Columns) && i < len(t.Columns)-1 && t.Column(r.Columns[i].Name) == nil && before.Index(t.Columns[i+1].Name) == i+1 {
			j = i
		}
		if (j < 0 && (c.Default || c.NotNull || c.Generated)) || (j >= 0 && (r.Columns[j].Type != c.Type || r.Columns[j].Scale != c.Scale)) {
			return c
		}
	}
	return nil
}

// dropped returns the names of the columns that a table has had, and now lacks.
func dropped(r *buffer.Record, t *tables.Table) []string {
	names := slices.Clone(r.Dropped)
	for _, c := range r.Columns {
		names = append(names, c.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return t.Column(name) != nil })
}
