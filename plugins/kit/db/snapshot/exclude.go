package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Among returns the units that a name or a pattern stands for, by their own names or those that
// they travel under. An exact name wins, and one that is like several stands for them all.
func Among(entry string, units []*Unit) []*Unit {
	for _, is := range []func(name string) bool{
		func(name string) bool { return name == entry },
		func(name string) bool {
			return names.Alike(entry, name) || (names.IsPattern(entry) && names.Match(entry, name))
		},
	} {
		found := slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool {
			return !is(u.Sent.Name) && !is(u.Local.Name) && (!strings.Contains(entry, ".") || !is(u.Local.Qualified))
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// Column returns the column that a name stands for, as the database has it or as it travels; or nil.
func (u *Unit) Column(name string) (*tables.Column, error) {
	c, err := u.Local.Find(name)
	if c != nil || err != nil {
		return c, err
	}
	i, err := tables.Match(name, u.Sent.Columns, func(c sdk.Column) string { return c.Name })
	if i < 0 {
		return nil, err
	}
	return u.Local.Columns[i], nil
}

// Narrow makes a fresh description of the unit's table leave out what the unit does.
func (u *Unit) Narrow(t *tables.Table) {
	if u.Local.Omitted != nil {
		t.Omit(u.Local.Omitted)
		t.Select = u.Local.Select
	}
}

// exclusions has, for each unit, the names and patterns of the columns that it must not read.
type exclusions map[*Unit][]string

// findExclusions reads exclude_columns. An entry that stands for no column is an error, since
// the one that was meant would be sent.
func findExclusions(ctx context.Context, conn tables.Conn, entries []string, units []*Unit) (exclusions, error) {
	all := exclusions{}
	for _, entry := range entries {
		own := exclusions{}
		// The name of a table or a column may have a dot too.
		for i, r := range entry {
			if r != '.' {
				continue
			}
			for _, u := range Among(entry[:i], units) {
				own[u] = append(own[u], entry[i+1:])
				all[u] = append(all[u], entry[i+1:])
			}
		}
		used, err := own.used(ctx, conn)
		if err != nil {
			return nil, fmt.Errorf("exclude_columns: %q: %w", entry, err)
		}
		if !used {
			return nil, fmt.Errorf("exclude_columns: %q matches no column of the tables that are read, so nothing is sent; "+
				"if the column or its table was renamed, give the new name, and if it has gone, remove the entry", entry)
		}
	}
	return all, nil
}

// used reports whether x stands for any column, even one that the account cannot see.
func (x exclusions) used(ctx context.Context, conn tables.Conn) (bool, error) {
	for u := range x {
		if len(x.columns(u)) > 0 {
			return true, nil
		}
	}
	withholder, ok := conn.(tables.Withholder)
	if !ok {
		return false, nil
	}
	for u, entries := range x {
		if u.query {
			continue
		}
		for _, entry := range entries {
			if names.IsPattern(entry) {
				entry = ""
			}
			if withheld, err := withholder.Withholds(ctx, u.Local, entry); withheld || err != nil {
				return withheld, err
			}
		}
	}
	return false, nil
}

// covers reports whether a unit's column of some name would be excluded. In doubt it is, so
// an entry stands for every column that is like it.
func (x exclusions) covers(u *Unit, column string) bool {
	return slices.ContainsFunc(x[u], func(entry string) bool {
		return names.Alike(entry, column) || (names.IsPattern(entry) && names.Match(entry, column))
	})
}

// columns returns the local names of a unit's excluded columns.
func (x exclusions) columns(u *Unit) (list []string) {
	for i, c := range u.Local.Columns {
		if x.covers(u, c.Name) || x.covers(u, u.Sent.Columns[i].Name) {
			list = append(list, c.Name)
		}
	}
	return list
}

// apply takes a unit's excluded columns out of it.
func (x exclusions) apply(conn tables.Conn, u *Unit) error {
	omitted := x.columns(u)
	if omitted == nil {
		return nil
	}
	var kept []*tables.Column
	var sent []sdk.Column
	for i, c := range u.Local.Columns {
		switch {
		case !slices.Contains(omitted, c.Name):
			kept = append(kept, c)
			sent = append(sent, u.Sent.Columns[i])
		case slices.Contains(u.Sent.Key, u.Sent.Columns[i].Name):
			return fmt.Errorf("exclude_columns: column %q is in the key of table %q, whose rows could not be told apart without it", c.Name, u.Sent.Name)
		}
	}
	if kept == nil {
		return fmt.Errorf("exclude_columns: it leaves table %q no column; name the table in exclude", u.Sent.Name)
	}
	u.Local.Select = u.Local.SelectOnly(conn, kept)
	u.Local.Omit(omitted)
	u.Sent.Columns = sent
	return nil
}
