package apply

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A binding ties the columns of records to those of a table. One with no table
// stands for a name or a header that is refused.
type binding struct {
	source sdk.Table
	table  *tables.Table
	target *target
	// refusal says why its rows are set aside, if it has no table.
	refusal string
	// columns are those that are written, and from has the source's column for each.
	columns []*tables.Column
	from    []int
	// key is nil if rows are appended. keyAt has its positions in columns, and
	// keyNames the source's names for it.
	key      []*tables.Column
	keyAt    []int
	keyNames []string
	// captured is set if the records are a database's, and so are all that happens to their rows.
	captured bool
}

// An unknownName is the error for records that name a table or a column which is not here.
type unknownName struct{ error }

func (s *sink) newBinding(source sdk.Table, d destination, table *tables.Table) (*binding, error) {
	b := &binding{source: source, table: table, captured: source.Captured()}
	for i, from := range source.Columns {
		c, err := table.Find(d.column(from.Name))
		if err != nil {
			return nil, fmt.Errorf("column %w", err)
		} else if c == nil {
			return nil, unknownName{fmt.Errorf("it has no column %q; add it, name another in an alias block, or drop it with a map", d.column(from.Name))}
		} else if other := slices.Index(b.columns, c); other >= 0 {
			return nil, oddHeader{fmt.Errorf("both %q and %q would go to column %q; an alias block settles it", source.Columns[b.from[other]].Name, from.Name, c.Name)}
		}
		if !c.Generated {
			b.columns, b.from = append(b.columns, c), append(b.from, i)
		}
	}
	if err := s.chooseKey(b, d); err != nil {
		return nil, err
	}
	for _, c := range b.key {
		at := slices.Index(b.columns, c)
		b.keyAt, b.keyNames = append(b.keyAt, at), append(b.keyNames, source.Columns[b.from[at]].Name)
	}
	if c := table.Lacking(b.columns); c != nil && b.key == nil {
		return nil, fmt.Errorf("column %q needs a value, and the records have no such column; give it a default, or set it with a map", c.Name)
	}
	if b.key != nil && !table.Indexed(b.key) && !s.warned[table.Name] {
		s.warned[table.Name] = true
		s.env.Log.Warn("the key has no unique index, so loading is slow", "table", table.Name, "key", b.keyNames)
	}
	return b, nil
}

// chooseKey prefers the setting; then the records' key, if it is unique here too;
// then the primary key, if the records have it.
func (s *sink) chooseKey(b *binding, d destination) error {
	key, err := s.sourceKey(b.source, d)
	if err != nil {
		return err
	}
	for _, i := range key {
		at := slices.Index(b.from, i)
		if at < 0 {
			return fmt.Errorf("key column %q is generated here; set key to other columns", b.source.Columns[i].Name)
		}
		b.key = append(b.key, b.columns[at])
	}
	primary := b.table.Primary
	covered := primary != nil && !slices.ContainsFunc(primary, func(c *tables.Column) bool { return !slices.Contains(b.columns, c) })
	if len(s.Key) == 0 && covered && !b.table.Indexed(b.key) {
		b.key = primary
	}
	return nil
}

// sourceKey returns the positions in source of the key setting, which may use
// either name of a column; or else those of the records' own key.
func (s *sink) sourceKey(source sdk.Table, d destination) (key []int, err error) {
	names := s.Key
	if len(names) == 0 {
		names = source.Key
	}
	for _, name := range names {
		i, err := tables.Match(name, source.Columns, func(c sdk.Column) string { return c.Name })
		if i < 0 && err == nil {
			i, err = tables.Match(name, source.Columns, func(c sdk.Column) string { return d.column(c.Name) })
		}
		if err != nil {
			return nil, fmt.Errorf("key column %w", err)
		} else if i < 0 {
			return nil, fmt.Errorf("the records of %q have no column %q, which is in the key", source.Name, name)
		}
		key = append(key, i)
	}
	return key, nil
}

// bindingOf returns one of the batch's bindings to a local table, or nil.
func (t *transaction) bindingOf(table string) *binding {
	for _, b := range t.bindings {
		if b != nil && b.table != nil && b.table.Name == table {
			return b
		}
	}
	return nil
}

// sourceName returns the records' name for a local column, or "".
func (b *binding) sourceName(local string) string {
	if at := slices.IndexFunc(b.columns, func(c *tables.Column) bool { return c.Name == local }); at >= 0 {
		return b.source.Columns[b.from[at]].Name
	}
	return ""
}

// pick returns the values at some positions.
func pick[T any](values []T, at []int) []T {
	picked := make([]T, len(at))
	for i, j := range at {
		picked[i] = values[j]
	}
	return picked
}
