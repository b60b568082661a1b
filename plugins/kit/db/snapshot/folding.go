package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// noteFolding has the records say what the collations of their key ignore, so that a
// target can tell another spelling of a key from another key.
func (u *Unit) noteFolding(ctx context.Context, conn tables.Conn) error {
	key := u.Local.Key()
	folder, ok := conn.(tables.Folder)
	if !ok || !slices.ContainsFunc(key, func(c *tables.Column) bool { return c.Type == sdk.TypeText || c.Type == sdk.TypeAbsent }) {
		return nil
	}
	folding, err := folder.Folding(ctx, u.Local)
	if err != nil {
		return fmt.Errorf("read the collations of table %q: %w", u.Local.Name, err)
	}
	for _, c := range key {
		u.Sent.Columns[slices.Index(u.Local.Columns, c)].SetIgnores(folding[c])
	}
	return nil
}
