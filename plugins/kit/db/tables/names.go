package tables

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/names"
)

// OwnPrefix starts the names of xflow's tables, which are neither copied nor loaded.
const OwnPrefix = "xflow_"

// Own reports whether a table, in any schema, is one of xflow's.
func Own(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, OwnPrefix) || strings.Contains(name, "."+OwnPrefix)
}

// Match returns the position of the item that has the name, by the rule of package
// names. It is -1 if none has, and an error if several have.
func Match[T any](name string, items []T, nameOf func(T) string) (int, error) {
	i, err := names.FindIn(names.Database, name, items, nameOf)
	if err != nil {
		return -1, fmt.Errorf("%w; an alias block settles it", err)
	}
	return i, nil
}

// Find is [Match] for tables, which may also be named with their schema.
func Find(name string, refs []Ref) (int, error) {
	if i := slices.IndexFunc(refs, func(r Ref) bool { return r.Is(name) }); i >= 0 {
		return i, nil
	}
	i, err := Match(name, refs, func(r Ref) string { return r.Name })
	if i >= 0 || err != nil || !strings.Contains(name, ".") {
		return i, err
	}
	return Match(name, refs, func(r Ref) string { return r.Qualified })
}

// Find returns the column that [Match] finds, or nil.
func (t *Table) Find(name string) (*Column, error) {
	i, err := Match(name, t.Columns, func(c *Column) string { return c.Name })
	if i < 0 {
		return nil, err
	}
	return t.Columns[i], nil
}

// An Alias gives the local names of a table that travels under the block's label.
type Alias struct {
	Table   string            `xflow:"table" doc:"The table's name in this database."`
	Columns map[string]string `xflow:"columns" doc:"The names of its columns in this database, by the names that they travel under."`
}

// Aliases holds alias blocks by label.
type Aliases map[string]Alias

// Validate refuses two columns with one local name.
func (as Aliases) Validate() error {
	for _, label := range slices.Sorted(maps.Keys(as)) {
		locals := slices.Sorted(maps.Values(as[label].Columns))
		for i, local := range locals {
			if local == "" {
				return fmt.Errorf("alias %q: a column's name is empty", label)
			} else if i > 0 && local == locals[i-1] {
				return fmt.Errorf("alias %q: two columns are both called %q", label, local)
			}
		}
	}
	return nil
}

// ID returns 32 characters that stand for a list of names of any length.
func ID(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", parts))
	return hex.EncodeToString(sum[:16])
}
