package apply

import (
	"cmp"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A destination is where the settings send records of one name.
type destination struct {
	table   string
	columns map[string]string
	// chosen is set if a setting names the table.
	chosen bool
}

func (s *sink) destination(source sdk.Table, refs []tables.Ref) destination {
	label, found := s.label(source.Name)
	if found && label != source.Name && !s.mayBorrow(source, label, refs) {
		s.warnOnce("an alias is not used, as its label may be another table's name; spell it as this one if it is meant", source.Name, "alias", label)
		found = false
	}
	if !found {
		label, found = s.label(s.Table)
	}
	var alias tables.Alias
	if found {
		alias = s.Aliases[label]
	}
	chosen := cmp.Or(alias.Table, s.Table)
	return s.withColumns(destination{table: cmp.Or(chosen, source.Name), columns: alias.Columns, chosen: chosen != ""}, source)
}

// label returns that of the alias which matches a name.
func (s *sink) label(name string) (label string, found bool) {
	labels := slices.Sorted(maps.Keys(s.Aliases))
	i, _ := tables.Match(name, labels, func(label string) string { return label })
	if i < 0 {
		return "", false
	}
	return labels[i], true
}

// mayBorrow reports whether records may use an alias whose label is spelled otherwise.
// A database may have both "Stock" and stock, and the alias be there to part them.
func (s *sink) mayBorrow(source sdk.Table, label string, refs []tables.Ref) bool {
	if !source.Captured() || s.Aliases[label].Table == "" {
		return true
	}
	own, _ := tables.Find(source.Name, refs)
	return own < 0 && !s.Create && s.Table == ""
}

func (s *sink) warnOnce(message, table, attribute, value string) {
	id := tables.ID(message, table, value)
	if !s.warned[id] {
		s.warned[id] = true
		s.env.Log.Warn(message, "table", table, attribute, value)
	}
}

// withColumns returns d with its alias's columns under the records' own spellings. It
// warns once of each that matches none.
func (s *sink) withColumns(d destination, source sdk.Table) destination {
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
		s.warnOnce("an alias names a column that the records do not have", d.table, "column", name)
	}
	d.columns = columns
	return d
}

func (d destination) column(name string) string { return cmp.Or(d.columns[name], name) }

// An oddHeader is a fault in the names of records that no change to the database would
// mend. A file that has one is set aside, and holds no other.
type oddHeader struct{ error }

// blameHeader returns an oddHeader in the place of err, if no table could have the records' columns.
func (r *resolver) blameHeader(source sdk.Table, d destination, err error) error {
	layout := sdk.Table{Name: "t", Columns: slices.Clone(source.Columns)}
	for i, c := range layout.Columns {
		layout.Columns[i].Name = d.column(c.Name)
	}
	if flaw := r.conn.(loadConn).CheckNames(layout); flaw != nil {
		return oddHeader{flaw}
	}
	return err
}
