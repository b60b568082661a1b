package order

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// parentsFirst orders changes so that a row is written after those it refers to.
func parentsFirst(changes []*batch.Change) []*batch.Change {
	return tables.ParentsFirst(changes, parentsAmong(changes))
}

// parentsAmong returns a function that finds the changes whose rows one refers to.
func parentsAmong(changes []*batch.Change) func(*batch.Change) []*batch.Change {
	// The columns that rows are referred to by, for each table.
	referred := map[string][][]string{}
	for _, c := range changes {
		for _, p := range c.To.Table.Parents {
			if !slices.ContainsFunc(referred[p.Table], func(to []string) bool { return slices.Equal(to, p.To) }) {
				referred[p.Table] = append(referred[p.Table], p.To)
			}
		}
	}
	byValues := map[string]*batch.Change{}
	for _, c := range changes {
		for _, to := range referred[c.To.Table.Name] {
			if id, ok := c.Reference(c.To.Table.Name, to, to); ok {
				byValues[id] = c
			}
		}
	}
	return func(c *batch.Change) (parents []*batch.Change) {
		for _, p := range c.To.Table.Parents {
			if len(byValues) == 0 {
				break
			}
			if id, ok := c.Reference(p.Table, p.To, p.Columns); ok && byValues[id] != nil {
				parents = append(parents, byValues[id])
			}
		}
		return parents
	}
}
