package sqlite

import (
	"context"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ lineage.Identifier = (*conn)(nil)

// pinsSQL reads the block's trigger for deletes, which names the columns that it stores and no others.
const pinsSQL = `SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? AND instr(name, ?) = 1 AND instr(name, '_delete') > 0`

// Identify implements [lineage.Identifier].
func (c *conn) Identify(ctx context.Context, t *tables.Table, prefix string) (identity lineage.Identity, err error) {
	rows, err := tables.Texts(ctx, c, pinsSQL, t.Name, prefix)
	for _, row := range rows {
		list := words(row[0])
		for i := 2; i < len(list); i++ {
			if strings.EqualFold(list[i-2], "OLD") && list[i-1] == "." {
				identity.Pinned = append(identity.Pinned, unquote(list[i]))
			}
		}
	}
	return identity, err
}
