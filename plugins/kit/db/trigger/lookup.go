package trigger

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A lookup has rows as they are now, by their IDs.
type lookup struct {
	rows map[string][]sdk.Value
	// unreadable has the cause for each row that the database cannot give.
	unreadable map[string]error
}

// lookUp reads the present rows of the changes that have only keys, and of their rechecks.
func lookUp(ctx context.Context, conn buffer.Conn, changes []change) (lookup, error) {
	keys := map[*watched][][]sdk.Value{}
	for _, c := range changes {
		for _, row := range [][]sdk.Value{c.Values, c.Old} {
			if !c.Whole && row != nil {
				keys[c.table] = append(keys[c.table], c.table.Index.KeyOf(row))
			}
		}
		for _, r := range c.rechecks {
			keys[c.table] = append(keys[c.table], c.table.Index.KeyOf(r.row))
		}
	}
	present := lookup{rows: map[string][]sdk.Value{}, unreadable: map[string]error{}}
	for w, list := range keys {
		if err := present.read(ctx, conn, w.Index, list); err != nil {
			return present, fmt.Errorf("read table %q: %w", w.Local.Name, err)
		}
	}
	return present, nil
}

// read finds the rows of some keys, and those among them that cannot be read.
func (l lookup) read(ctx context.Context, conn buffer.Conn, x *rowkey.Index, keys [][]sdk.Value) error {
	keep := func(id string, row []sdk.Value) { l.rows[id] = sdk.Row{Values: row}.Clone().Values }
	return tables.FindRefused(keys,
		func(some [][]sdk.Value) error { return x.Find(ctx, conn, some, keep) },
		func(key []sdk.Value, cause error) { l.unreadable[x.ID(key)] = cause })
}
