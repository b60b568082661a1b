package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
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
	// Migrated is set if a load follows changes of schema, and the table has just advanced to a new layout. If
	// it has also been rebuilt, a migration did that, and rows that it lacks are not those of a restored backup.
	Migrated bool
	// query is set if it is the result of one.
	query bool
	// excluding is set if an entry of exclude_columns is for it.
	excluding bool
	// history has its changes of schema.
	history lineage.History
	// aliased are the columns that an alias names.
	aliased []*tables.Column
	// roster is nil unless it is one of a plan's tables.
	roster *roster
}

// Whole reports whether it is a table or a view of which the settings ask for every column.
func (u *Unit) Whole() bool { return !u.query && !u.excluding }

// FormerNames returns those under which loads are told that it used to travel.
func (u *Unit) FormerNames() []string { return u.history.FormerNames() }

func planTable(ctx context.Context, s Settings, conn tables.Conn, ref tables.Ref, label string) (*Unit, error) {
	local, err := conn.Describe(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("describe table %q: %w", ref.Name, err)
	}
	key := local.Key()
	if key == nil {
		// The setting may be meant for another, and then this one has none.
		key, _ = columns(local, s.Key)
	}
	u, err := newUnit(cmp.Or(label, ref.Name), local, key, s.Aliases[label])
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", ref.Name, err)
	}
	u.Listed = slices.ContainsFunc(s.Tables, func(name string) bool { return ref.Is(name) || name == u.Sent.Name })
	return u, u.noteFolding(ctx, conn)
}

func planQuery(ctx context.Context, env *sdk.Env, s Settings, conn tables.Conn) (*Unit, error) {
	local, err := conn.DescribeQuery(ctx, s.Query)
	if err != nil {
		return nil, err
	}
	if s.Polled || len(s.ExcludeColumns) > 0 {
		// A dialect's own statement need not take a WHERE, nor name its columns.
		local.Select = conn.Select(local.Columns) + tables.Subquery(s.Query) + " xflow_query"
	}
	key, err := columns(local, s.Key)
	if err != nil {
		return nil, fmt.Errorf("key: %w", err)
	}
	name := cmp.Or(s.Name, env.Pipeline)
	used := labelLike(s.Aliases, name)
	for _, label := range slices.Sorted(maps.Keys(s.Aliases)) {
		if label != used {
			env.Log.Warn(fmt.Sprintf("alias %q has no effect, since the query's records travel under another name", label), "table", name)
		}
	}
	u, err := newUnit(name, local, key, s.Aliases[used])
	if err == nil {
		// A query that has been edited is copied afresh.
		u.ID = tables.ID(name, s.Query)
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
	u := &Unit{ID: tables.ID(name, local.Name), Local: local, Sent: sdk.Table{Name: name}, aliased: slices.Collect(maps.Keys(names))}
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

func columns(t *tables.Table, names []string) (list []*tables.Column, err error) {
	for _, name := range names {
		c, err := column(t, name)
		if err != nil {
			return nil, err
		}
		list = append(list, c)
	}
	return list, nil
}
