package schema

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Binding ties the columns of records to those of a table. One with no Table
// stands for a name or a header that is refused.
type Binding struct {
	Source sdk.Table
	Table  *tables.Table
	Target *Target
	// Refusal says why its rows are set aside, if it has no table.
	Refusal string
	// Columns are those that are written, and From has the source's column for each.
	Columns []*tables.Column
	From    []int
	// Key is nil if rows are appended. KeyAt has its positions in Columns, and
	// KeyNames the source's names for it.
	Key      []*tables.Column
	KeyAt    []int
	KeyNames []string
	// Captured is set if the records are a database's, and so are all that happens to their rows.
	Captured bool
	// Retained are the columns that mark deleted rows, and date the versions of rows.
	Retained retain.Columns
}

// An unknownName is the error for records that name a table or a column which is not here.
type unknownName struct{ error }

func (m *mapping) newBinding(source sdk.Table, d destination, table *tables.Table) (*Binding, error) {
	b := &Binding{Source: source, Table: table, Captured: source.Captured()}
	for i, from := range source.Columns {
		c, err := table.Find(d.column(from.Name))
		if err != nil {
			return nil, fmt.Errorf("column %w", err)
		}
		if c == nil {
			return nil, unknownName{fmt.Errorf("it has no column %q; add it, name another in an alias block, or drop it with a map", d.column(from.Name))}
		}
		if other := slices.Index(b.Columns, c); other >= 0 {
			return nil, oddHeader{fmt.Errorf("both %q and %q would go to column %q; an alias block settles it", source.Columns[b.From[other]].Name, from.Name, c.Name)}
		}
		if !c.Generated {
			b.Columns = append(b.Columns, c)
			b.From = append(b.From, i)
		}
	}
	if err := m.chooseKey(b, d); err != nil {
		return nil, err
	}
	for _, c := range b.Key {
		at := slices.Index(b.Columns, c)
		b.KeyAt = append(b.KeyAt, at)
		b.KeyNames = append(b.KeyNames, source.Columns[b.From[at]].Name)
	}
	var err error
	if b.Retained, err = m.Retain.Find(table, b.Columns, b.Key); err != nil {
		return nil, err
	}
	if c := table.Lacking(b.Columns); c != nil && b.Key == nil {
		return nil, fmt.Errorf("column %q needs a value, and the records have no such column; give it a default, or set it with a map", c.Name)
	}
	if b.Key != nil && !table.Indexed(b.Key) && !m.Retain.History() && m.block.FirstTime("index", table.Name) {
		m.block.Env.Log.Warn("the key has no unique index, so loading is slow", "table", table.Name, "key", b.KeyNames)
	}
	return b, nil
}

// chooseKey prefers the setting; then the records' key, if it is unique here too;
// then the primary key, if the records have it.
func (m *mapping) chooseKey(b *Binding, d destination) error {
	key, err := m.sourceKey(b.Source, d)
	if err != nil {
		return err
	}
	for _, i := range key {
		at := slices.Index(b.From, i)
		if at < 0 {
			return fmt.Errorf("key column %q is generated here; set key to other columns", b.Source.Columns[i].Name)
		}
		b.Key = append(b.Key, b.Columns[at])
	}
	primary := b.Table.Primary
	covered := primary != nil && !slices.ContainsFunc(primary, func(c *tables.Column) bool { return !slices.Contains(b.Columns, c) })
	if len(m.Key) == 0 && covered && !b.Table.Indexed(b.Key) {
		b.Key = primary
	}
	return nil
}

// sourceKey returns the positions in source of the key setting, which may use
// either name of a column; or else those of the records' own key.
func (m *mapping) sourceKey(source sdk.Table, d destination) (key []int, err error) {
	names := m.Key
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
		}
		if i < 0 {
			return nil, fmt.Errorf("the records of %q have no column %q, which is in the key", source.Name, name)
		}
		key = append(key, i)
	}
	return key, nil
}

// SourceName returns the records' name for a local column, or "".
func (b *Binding) SourceName(local string) string {
	if at := slices.IndexFunc(b.Columns, func(c *tables.Column) bool { return c.Name == local }); at >= 0 {
		return b.Source.Columns[b.From[at]].Name
	}
	return ""
}

// LacksColumns reports whether the table has columns that the records do not write.
func (b *Binding) LacksColumns() bool {
	return slices.ContainsFunc(b.Table.Columns, func(c *tables.Column) bool { return !c.Generated && !slices.Contains(b.Columns, c) })
}

// RefersToItself reports whether the table is its own parent.
func (b *Binding) RefersToItself() bool {
	return slices.ContainsFunc(b.Table.Parents, func(p tables.Parent) bool { return p.Table == b.Table.Name })
}

// MakesParents reports whether a row may have other parents, once it is written, than it seems to.
func (b *Binding) MakesParents() bool {
	return b.Target.View || b.Target.Unknown || slices.ContainsFunc(b.Target.Triggers, func(g tables.Trigger) bool {
		return (g.Events&tables.OnInsert != 0 && !g.SetsFieldsOnly()) || slices.ContainsFunc(b.Table.Parents, g.Mentions)
	})
}

// Loose reports whether the table may take two of the source's keys for one.
func (b *Binding) Loose() bool {
	return slices.ContainsFunc(b.Key, func(c *tables.Column) bool { return slices.Contains(b.Target.Loose, c) })
}

// Plain reports whether a statement touches the one row of its key, and has no other effect.
func (b *Binding) Plain() bool {
	return !b.Target.Reacts() && !b.Loose() && b.Table.Indexed(b.Key)
}

// IndexKey returns a key of the binding's in the order of the table's columns, as x has it.
func (b *Binding) IndexKey(x *rowkey.Index, key []sdk.Value) []sdk.Value {
	ordered := make([]sdk.Value, len(key))
	for i, c := range x.Key {
		ordered[i] = key[slices.Index(b.Key, c)]
	}
	return ordered
}
