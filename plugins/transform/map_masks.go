package transform

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	tablenames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// masked names the columns that the map replaces or leaves out.
func (s mapSettings) masked() []string {
	list := slices.Clone(s.Drop)
	for _, e := range s.Set {
		list = append(list, e.Name)
	}
	return list
}

// checkMasks fails if a table's history shows that a masked column may now have a name under which it
// would pass. A load that follows changes of schema would add that column, and nobody would be asked.
func checkMasks(t sdk.Table, masked []string) error {
	if len(masked) == 0 {
		return nil
	}
	history, err := lineage.Of(t)
	if err != nil {
		return err
	}
	isMasked := func(column string) bool {
		return slices.ContainsFunc(masked, func(name string) bool { return tablenames.Alike(name, column) })
	}
	for _, c := range t.Columns {
		earlier := history.MayHaveBeen(c.Name)
		if i := slices.IndexFunc(earlier, isMasked); i >= 0 && !isMasked(c.Name) {
			return fmt.Errorf("column %q may be %q under a new name, and would pass as it is; name it in set or drop, "+
				"or to send it, set it to its own value", c.Name, earlier[i])
		}
	}
	return nil
}
