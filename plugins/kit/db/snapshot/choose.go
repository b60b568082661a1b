package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A chooser applies the settings that name tables to those that a database has.
type chooser struct {
	settings Settings
	refs     []tables.Ref
	// excuse is asked about each table that is named and missing.
	excuse func(name string) bool
	// labels has the label of each local table that has an alias.
	labels map[string]string
}

// A choice is the tables to read, and the entries of tables and of exclude that stand for none.
type choice struct {
	refs            []tables.Ref
	unmatched, idle []string
}

func newChooser(s Settings, refs []tables.Ref, excuse func(string) bool) (*chooser, error) {
	refs = slices.DeleteFunc(refs, func(r tables.Ref) bool { return tables.Own(r.Name) })
	c := &chooser{settings: s, refs: refs, excuse: excuse, labels: map[string]string{}}
	for _, label := range slices.Sorted(maps.Keys(s.Aliases)) {
		name := cmp.Or(s.Aliases[label].Table, label)
		i, err := tables.Find(name, refs)
		switch {
		case err != nil:
			return nil, fmt.Errorf("alias %q: table %w", label, err)
		case i < 0 && !excuse(name):
			return nil, fmt.Errorf("alias %q: table %q does not exist", label, name)
		case i < 0:
			continue
		}
		if other := c.labels[refs[i].Name]; other != "" {
			return nil, fmt.Errorf("aliases %q and %q are both for table %q", other, label, refs[i].Name)
		}
		c.labels[refs[i].Name] = label
	}
	return c, nil
}

// Chooses reports whether the settings would choose a table of some name, if the database had it.
func (s *Source) Chooses(table string) bool {
	if s.settings.Query != "" {
		return false
	}
	c, err := newChooser(s.settings, []tables.Ref{{Name: table}}, func(string) bool { return true })
	if err != nil {
		return false
	}
	chosen, err := c.choose()
	return err == nil && len(chosen.refs) > 0
}

// choose applies tables, and then exclude. A pattern in exclude spares a table that tables has by name.
func (c *chooser) choose() (chosen choice, err error) {
	if len(c.settings.Tables) == 0 {
		chosen.refs = withoutDerived(c.matching("*"))
	}
	named := map[tables.Ref]bool{}
	for _, entry := range c.settings.Tables {
		refs, pattern, err := c.resolve(entry)
		switch {
		case err != nil:
			return choice{}, err
		case pattern:
			refs = withoutDerived(refs)
			if len(refs) == 0 {
				chosen.unmatched = append(chosen.unmatched, entry)
			}
		case len(refs) > 0:
			named[refs[0]] = true
		case !c.excuse(c.localName(entry)):
			return choice{}, fmt.Errorf("table %q does not exist", c.localName(entry))
		}
		chosen.refs = append(chosen.refs, refs...)
	}
	for _, entry := range c.settings.Exclude {
		refs, pattern, err := c.resolve(entry)
		if err != nil {
			return choice{}, fmt.Errorf("exclude: %w", err)
		}
		if len(refs) == 0 {
			chosen.idle = append(chosen.idle, entry)
		}
		chosen.refs = slices.DeleteFunc(chosen.refs, func(r tables.Ref) bool { return slices.Contains(refs, r) && (!pattern || !named[r]) })
	}
	return chosen, nil
}

func withoutDerived(refs []tables.Ref) []tables.Ref {
	return slices.DeleteFunc(refs, func(r tables.Ref) bool { return r.Derived })
}

// resolve returns the tables that an entry stands for, by their own names or those that
// they travel under. It is a pattern only if no table has it for a name.
func (c *chooser) resolve(entry string) (refs []tables.Ref, pattern bool, err error) {
	name := c.localName(entry)
	i, err := tables.Find(name, c.refs)
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("table %w", err)
	case i >= 0:
		return []tables.Ref{c.refs[i]}, false, nil
	case name != entry || !names.IsPattern(entry):
		return nil, false, nil
	}
	return c.matching(entry), true, nil
}

// matching returns a pattern's tables, in the order of their names.
func (c *chooser) matching(pattern string) (refs []tables.Ref) {
	for _, r := range c.refs {
		label := c.labels[r.Name]
		qualified := strings.Contains(pattern, ".") && names.Match(pattern, r.Qualified)
		if qualified || names.Match(pattern, r.Name) || (label != "" && names.Match(pattern, label)) {
			refs = append(refs, r)
		}
	}
	slices.SortFunc(refs, func(a, b tables.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return refs
}

// localName returns the table of the alias that a name matches, or else the name. A table
// that has just that name comes before a label that is only like it.
func (c *chooser) localName(name string) string {
	_, exact := tables.Named(c.refs, name)
	label := labelLike(c.settings.Aliases, name)
	if label == "" || (exact && label != name) {
		return name
	}
	return cmp.Or(c.settings.Aliases[label].Table, name)
}

// labelLike returns the label of the one alias that a name matches, or "".
func labelLike(aliases tables.Aliases, name string) string {
	labels := slices.Sorted(maps.Keys(aliases))
	i, err := tables.Match(name, labels, func(label string) string { return label })
	if i < 0 || err != nil {
		return ""
	}
	return labels[i]
}
