package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Unit is a table or a query to copy.
type Unit struct {
	// ID names it in the state. Under another ID it is copied afresh.
	ID    string
	Local *tables.Table
	// Sent describes it under the names that travel.
	Sent sdk.Table
	// RecopiedAt is when a second or later copy of it was ordered, in Unix microseconds, or 0.
	RecopiedAt int64
	// Listed is set if the tables setting has exactly one of its names.
	Listed bool
	// query is set if it is the result of one.
	query bool
}

// Plan returns the units, parents first.
func (s *Source) Plan(ctx context.Context, conn tables.Conn) ([]*Unit, error) {
	if s.settings.Query != "" {
		u, err := s.planQuery(ctx, conn)
		if err != nil {
			return nil, fmt.Errorf("query: %w", err)
		}
		return []*Unit{u}, nil
	}
	return s.PlanTables(ctx, conn, func(string) bool { return false })
}

// PlanTables is [Source.Plan] for a block with no query. excuse is asked about each
// table that the settings name and the database lacks, which is an error unless it agrees.
func (s *Source) PlanTables(ctx context.Context, conn tables.Conn, excuse func(name string) bool) ([]*Unit, error) {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	refs = slices.DeleteFunc(refs, func(r tables.Ref) bool { return tables.Own(r.Name) })
	labels, err := s.labels(refs, excuse)
	if err != nil {
		return nil, err
	}
	if refs, err = s.choose(refs, excuse); err != nil {
		return nil, err
	}
	var units []*Unit
	byLocal, bySent := map[string]*Unit{}, map[string]*Unit{}
	for _, ref := range refs {
		if byLocal[ref.Name] != nil {
			continue
		}
		local, err := conn.Describe(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("describe table %q: %w", ref.Name, err)
		}
		label := labels[ref.Name]
		u, err := newUnit(cmp.Or(label, ref.Name), local, local.Key(), s.settings.Aliases[label])
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", ref.Name, err)
		} else if other := bySent[u.Sent.Name]; other != nil {
			return nil, fmt.Errorf("tables %q and %q would both travel as %q", other.Local.Name, ref.Name, u.Sent.Name)
		}
		u.Listed = slices.ContainsFunc(s.settings.Tables, func(name string) bool { return ref.Is(name) || name == u.Sent.Name })
		if err := u.noteFolding(ctx, conn); err != nil {
			return nil, err
		}
		units = append(units, u)
		byLocal[ref.Name] = u
		bySent[u.Sent.Name] = u
	}
	return tables.ParentsFirst(units, func(u *Unit) (parents []*Unit) {
		for _, p := range u.Local.Parents {
			if parent := byLocal[p.Table]; parent != nil {
				parents = append(parents, parent)
			}
		}
		return parents
	}), nil
}

// labels returns the label of each local table that has an alias.
func (s *Source) labels(refs []tables.Ref, excuse func(string) bool) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range slices.Sorted(maps.Keys(s.settings.Aliases)) {
		i, err := find(cmp.Or(s.settings.Aliases[label].Table, label), refs, excuse)
		if err != nil {
			return nil, fmt.Errorf("alias %q: %w", label, err)
		} else if i < 0 {
			continue
		} else if other := labels[refs[i].Name]; other != "" {
			return nil, fmt.Errorf("aliases %q and %q are both for table %q", other, label, refs[i].Name)
		}
		labels[refs[i].Name] = label
	}
	return labels, nil
}

// choose applies the tables setting, which may use either name of a table.
func (s *Source) choose(refs []tables.Ref, excuse func(string) bool) (chosen []tables.Ref, err error) {
	if len(s.settings.Tables) == 0 {
		chosen = slices.DeleteFunc(refs, func(r tables.Ref) bool { return r.Derived })
		slices.SortFunc(chosen, func(a, b tables.Ref) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, name := range s.settings.Tables {
		i, err := find(s.localName(name, refs), refs, excuse)
		if err != nil {
			return nil, err
		} else if i >= 0 {
			chosen = append(chosen, refs[i])
		}
	}
	return chosen, nil
}

// localName returns the table of the alias that a name matches, or else the name. A table
// that has just that name comes before a label that is only like it.
func (s *Source) localName(name string, refs []tables.Ref) string {
	_, exact := tables.Named(refs, name)
	label := s.labelLike(name)
	if label == "" || (exact && label != name) {
		return name
	}
	return cmp.Or(s.settings.Aliases[label].Table, name)
}

// labelLike returns the label of the one alias that a name matches, or "".
func (s *Source) labelLike(name string) string {
	labels := slices.Sorted(maps.Keys(s.settings.Aliases))
	i, err := tables.Match(name, labels, func(label string) string { return label })
	if i < 0 || err != nil {
		return ""
	}
	return labels[i]
}

// find returns -1 for a missing table that is excused.
func find(name string, refs []tables.Ref, excuse func(string) bool) (int, error) {
	i, err := tables.Find(name, refs)
	if err != nil {
		return 0, fmt.Errorf("table %w", err)
	} else if i < 0 && !excuse(name) {
		return 0, fmt.Errorf("table %q does not exist", name)
	}
	return i, nil
}

func (s *Source) planQuery(ctx context.Context, conn tables.Conn) (*Unit, error) {
	local, err := conn.DescribeQuery(ctx, s.settings.Query)
	if err != nil {
		return nil, err
	}
	var key []*tables.Column
	for _, name := range s.settings.Key {
		c, err := column(local, name)
		if err != nil {
			return nil, fmt.Errorf("key: %w", err)
		}
		key = append(key, c)
	}
	name := cmp.Or(s.settings.Name, s.env.Pipeline)
	used := s.labelLike(name)
	for _, label := range slices.Sorted(maps.Keys(s.settings.Aliases)) {
		if label != used {
			s.env.Log.Warn(fmt.Sprintf("alias %q has no effect, since the query's records travel under another name", label), "table", name)
		}
	}
	u, err := newUnit(name, local, key, s.settings.Aliases[used])
	if err == nil {
		// A query that has been edited is copied afresh.
		u.ID = tables.ID(name, s.settings.Query)
		u.query = true
	}
	return u, err
}

func newUnit(name string, local *tables.Table, key []*tables.Column, alias tables.Alias) (*Unit, error) {
	names := map[*tables.Column]string{}
	for sent, own := range alias.Columns {
		c, err := column(local, own)
		if err != nil {
			return nil, fmt.Errorf("alias %q: %w", name, err)
		}
		names[c] = sent
	}
	u := &Unit{ID: tables.ID(name, local.Name), Local: local, Sent: sdk.Table{Name: name}}
	u.Sent.SetCaptured(true)
	for _, c := range local.Columns {
		sent := c.Column
		sent.Name = cmp.Or(names[c], c.Name)
		if u.Sent.Index(sent.Name) >= 0 {
			return nil, fmt.Errorf("two columns would travel as %q", sent.Name)
		}
		u.Sent.Columns = append(u.Sent.Columns, sent)
	}
	for _, c := range key {
		u.Sent.Key = append(u.Sent.Key, cmp.Or(names[c], c.Name))
	}
	return u, nil
}

func column(t *tables.Table, name string) (*tables.Column, error) {
	c, err := t.Find(name)
	if err != nil {
		return nil, fmt.Errorf("column %w", err)
	} else if c == nil {
		return nil, fmt.Errorf("there is no column %q", name)
	}
	return c, nil
}
