package apply

import (
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// parentsFirst orders changes so that a row is written after those it refers to.
func parentsFirst(changes []*change) []*change {
	return tables.ParentsFirst(changes, parentsAmong(changes))
}

// parentsAmong returns a function that finds the changes whose rows one refers to.
func parentsAmong(changes []*change) func(*change) []*change {
	// The columns that rows are referred to by, for each table.
	referred := map[string][][]string{}
	for _, c := range changes {
		for _, p := range c.to.table.Parents {
			if !slices.ContainsFunc(referred[p.Table], func(to []string) bool { return slices.Equal(to, p.To) }) {
				referred[p.Table] = append(referred[p.Table], p.To)
			}
		}
	}
	byValues := map[string]*change{}
	for _, c := range changes {
		for _, to := range referred[c.to.table.Name] {
			if id, ok := c.reference(c.to.table.Name, to, to); ok {
				byValues[id] = c
			}
		}
	}
	return func(c *change) (parents []*change) {
		for _, p := range c.to.table.Parents {
			if len(byValues) == 0 {
				break
			}
			if id, ok := c.reference(p.Table, p.To, p.Columns); ok && byValues[id] != nil {
				parents = append(parents, byValues[id])
			}
		}
		return parents
	}
}

// reference identifies the row of a table whose columns to have c's values in own.
func (c *change) reference(table string, to, own []string) (id string, ok bool) {
	at := make([]int, len(own))
	for i, name := range own {
		at[i] = slices.IndexFunc(c.to.columns, func(c *tables.Column) bool { return c.Name == name })
		if at[i] < 0 || c.action == remove || c.values[at[i]].IsNull() {
			return "", false
		}
	}
	return strings.Join(to, "\x00") + "\x00\x00" + rowID(table, pick(c.values, at)), true
}
