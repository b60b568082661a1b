package cutover

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A storedTable is one that a cut-over covers, as its load's database names it and its parents.
type storedTable struct {
	load, name string
	parents    []string
}

func storedTableOf(load string, t sdk.Table) storedTable {
	return storedTable{load: load, name: t.Attributes.Get(wire.HintStoredAs), parents: wire.FormerNames(t.Attributes.Get(wire.HintRefersTo))}
}

// checkReferences fails if a table refers to one that is no longer kept in step, as after a rename that was not followed.
func checkReferences(covered []storedTable) error {
	for _, t := range covered {
		for _, parent := range t.parents {
			if !slices.ContainsFunc(covered, func(other storedTable) bool { return other.load == t.load && other.name == parent }) {
				return fmt.Errorf("table %q has a foreign key to %q, which the source no longer sends; drop that key, and add the one that xflow schema prints", t.name, parent)
			}
		}
	}
	return nil
}
