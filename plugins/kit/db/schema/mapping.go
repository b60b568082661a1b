package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A mapping applies a load's settings to the names of records. It runs no statement.
type mapping struct {
	Options
	block *load.Block
}

// A destination is where the settings send records of one name.
type destination struct {
	table   string
	columns map[string]string
	// chosen is set if a setting names the table.
	chosen bool
	// lower is set if the names that no setting gives are folded to lower case.
	lower bool
}

func (m *mapping) destination(source sdk.Table, refs []tables.Ref) destination {
	return m.withColumns(m.tableFor(source.Name, source.Captured(), refs), source)
}

// tableFor is the part of a destination that needs no columns.
func (m *mapping) tableFor(source string, captured bool, refs []tables.Ref) destination {
	label, found := m.label(source)
	if found && label != source && captured && !m.mayBorrow(source, label, refs) {
		m.block.WarnOnce("an alias is not used, as its label may be another table's name; spell it as this one if it is meant", source, "alias", label)
		found = false
	}
	if !found {
		label, found = m.label(m.Table)
	}
	var alias tables.Alias
	if found {
		alias = m.Aliases[label]
	}
	chosen := cmp.Or(alias.Table, m.Table)
	d := destination{columns: alias.Columns, chosen: chosen != "", lower: m.Lower}
	d.table = cmp.Or(chosen, d.fold(source))
	return d
}

// label returns that of the alias which matches a name.
func (m *mapping) label(name string) (label string, found bool) {
	labels := slices.Sorted(maps.Keys(m.Aliases))
	i, _ := tables.Match(name, labels, func(label string) string { return label })
	if i < 0 {
		return "", false
	}
	return labels[i], true
}

// mayBorrow reports whether a captured table may use an alias whose label is spelled otherwise.
// A database may have both "Stock" and stock, and the alias be there to part them.
func (m *mapping) mayBorrow(source, label string, refs []tables.Ref) bool {
	if m.Aliases[label].Table == "" {
		return true
	}
	own, _ := tables.Find(source, refs)
	return own < 0 && !m.Create && m.Table == ""
}

// withColumns returns d with its alias's columns under the records' own spellings. It
// warns once of each that matches none.
func (m *mapping) withColumns(d destination, source sdk.Table) destination {
	if len(d.columns) == 0 || len(source.Columns) == 0 {
		return d
	}
	columns := maps.Clone(d.columns)
	for name, local := range d.columns {
		i, _ := tables.Match(name, source.Columns, func(c sdk.Column) string { return c.Name })
		if i >= 0 {
			own := source.Columns[i].Name
			columns[own] = cmp.Or(d.columns[own], local)
			continue
		}
		m.block.WarnOnce("an alias names a column that the records do not have", d.table, "column", name)
	}
	d.columns = columns
	return d
}

func (d destination) column(name string) string { return cmp.Or(d.columns[name], d.fold(name)) }

func (d destination) fold(name string) string {
	if d.lower {
		return strings.ToLower(name)
	}
	return name
}

// An oddHeader is a fault in the names of records that no change to the database would
// mend. A file that has one is set aside, and holds no other.
type oddHeader struct{ error }

// withOptions drops a column's hint where the load has been told how to read its
// values, which the source judged without that help.
func (m *mapping) withOptions(c sdk.Column) sdk.Column {
	moment := c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ && c.Type != sdk.TypeTime
	number := c.Type >= sdk.TypeInt && c.Type <= sdk.TypeFloat
	told := (moment && (m.Zone != "" || m.DateOrder != "")) || (number && m.Decimal != "")
	if told && tables.Unenforced(c) && (c.WiderType() == sdk.TypeText || c.WiderType() >= sdk.TypeTimestamp) {
		c.SetWiderType(sdk.TypeAbsent)
	}
	return c
}

// layout returns source under its local names, with the key that it is loaded by.
func (m *mapping) layout(source sdk.Table, d destination) (sdk.Table, error) {
	t := sdk.Table{Name: d.table, Columns: slices.Clone(source.Columns)}
	for i := range t.Columns {
		t.Columns[i] = m.withOptions(t.Columns[i])
		t.Columns[i].Name = d.column(t.Columns[i].Name)
		if first := t.Index(t.Columns[i].Name); first < i && d.lower {
			return t, oddHeader{fmt.Errorf("columns %q and %q would both be called %q; give one another name in an alias block",
				source.Columns[first].Name, source.Columns[i].Name, t.Columns[i].Name)}
		}
	}
	key, err := m.sourceKey(source, d)
	for _, i := range key {
		t.Key = append(t.Key, t.Columns[i].Name)
	}
	if err != nil {
		return t, err
	}
	return m.Retain.Extend(t)
}
