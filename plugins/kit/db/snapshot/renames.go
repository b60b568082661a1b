package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
)

// layoutsFile has the [layouts] of the last plan of a block that excludes columns.
const layoutsFile = "excluded-1.json"

// layouts are kept to notice an excluded column under another name. An entry such as
// "*.password" goes on matching other tables, so nothing else would. They are by the tables' local names.
type layouts map[string]layout

// A layout is empty for a table that has no excluded column.
type layout struct {
	// Columns has the names of them all, in order, and Omitted those that are excluded.
	Columns []string `json:"columns,omitempty"`
	Omitted []string `json:"omitted,omitempty"`
}

// asText returns a name as JSON keeps it.
func asText(name string) string { return strings.ToValidUTF8(name, "\ufffd") }

// layoutOf is given a unit that still has all its columns.
func layoutOf(u *Unit, x exclusions) (l layout) {
	for _, c := range u.Local.Columns {
		l.Columns = append(l.Columns, asText(c.Name))
	}
	for _, name := range x.columns(u) {
		l.Omitted = append(l.Omitted, asText(name))
	}
	return l
}

func readLayouts(dir string) (layouts, error) {
	var l layouts
	err := disk.ReadJSON(filepath.Join(dir, layoutsFile), &l)
	if errors.Is(err, disk.ErrDamaged) {
		return nil, fmt.Errorf("%w; check that no excluded column has been renamed, and remove the file", err)
	}
	return l, err
}

// store writes the file if it differs, and removes it if no column is excluded.
func (l layouts) store(dir string) error {
	path := filepath.Join(dir, layoutsFile)
	if l != nil {
		return disk.ReplaceJSON(path, l)
	}
	if _, err := os.Stat(path); err != nil {
		return nil //nolint:nilerr // There is none to remove.
	}
	return os.Remove(path)
}

// next returns the layouts of units that still have all their columns. It fails if a
// column that was excluded may be about to travel, since it or its table has a new name.
func (l layouts) next(units []*Unit, x exclusions) (layouts, error) {
	next := layouts{}
	for _, u := range units {
		now := layoutOf(u, x)
		before, known := l[asText(u.Local.Name)]
		if err := before.checkColumns(u, now, x); err != nil {
			return nil, err
		}
		if !known && !u.Listed && !u.query {
			if err := l.checkNewTable(u, now); err != nil {
				return nil, err
			}
		}
		if now.Omitted == nil {
			now = layout{}
		}
		next[asText(u.Local.Name)] = now
	}
	return next, nil
}

// checkColumns suspects a new column that stands in an excluded one's place, or comes as one goes.
func (l layout) checkColumns(u *Unit, now layout, x exclusions) error {
	for _, old := range l.Omitted {
		gone := !slices.Contains(now.Columns, old)
		place := slices.Index(l.Columns, old)
		if !x.covers(u, old) || slices.Index(now.Columns, old) == place {
			continue
		}
		if place < len(now.Columns) && !slices.Contains(l.Columns, now.Columns[place]) {
			// No other column can be the one.
			gone = false
		}
		for i, name := range now.Columns {
			fresh := !slices.Contains(l.Columns, name) && !slices.Contains(now.Omitted, name)
			if fresh && (gone || i == place) && !slices.Contains(u.aliased, u.Local.Columns[i]) {
				return fmt.Errorf("exclude_columns: column %q of table %q may be the excluded %q under a new name, so nothing is sent; "+
					"exclude it too, or to send it, name it in the columns of an alias block", name, u.Sent.Name, old)
			}
		}
	}
	return nil
}

// checkNewTable suspects a table that has all the columns of another, and would send one that the other does not.
func (l layouts) checkNewTable(u *Unit, now layout) error {
	for _, table := range slices.Sorted(maps.Keys(l)) {
		other := l[table]
		if slices.ContainsFunc(other.Columns, func(name string) bool { return !slices.Contains(now.Columns, name) }) {
			continue
		}
		for _, name := range other.Omitted {
			if !slices.Contains(now.Omitted, name) {
				return fmt.Errorf("exclude_columns: table %q may be %q under a new name, and its column %q is not excluded, so nothing is sent; "+
					"exclude the column or the table, or to send it as it is, name it in tables", u.Local.Name, table, name)
			}
		}
	}
	return nil
}
