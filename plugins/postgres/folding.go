package postgres

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const nondeterministicSQL = `SELECT attname, collnamespace::regnamespace || '.' || quote_ident(collname)
	FROM pg_attribute JOIN pg_collation l ON l.oid = attcollation
	WHERE attrelid = ?::regclass AND NOT collisdeterministic`

// Folding implements [tables.Folder].
func (c *conn) Folding(ctx context.Context, t *tables.Table) (map[*tables.Column]sdk.Folding, error) {
	if !slices.ContainsFunc(t.Key(), func(c *tables.Column) bool { return c.Type == sdk.TypeText }) {
		return nil, nil
	}
	return c.probeFolding(ctx, t)
}

// probeFolding asks each nondeterministic collation what it ignores.
func (c *conn) probeFolding(ctx context.Context, t *tables.Table) (map[*tables.Column]sdk.Folding, error) {
	rows, err := tables.Texts(ctx, c, nondeterministicSQL, t.SQL)
	if err != nil {
		return nil, err
	}
	folding := map[*tables.Column]sdk.Folding{}
	for _, row := range rows {
		query := tables.Statement("SELECT a = 'A', a = 'á', a = 'a ' FROM (SELECT 'a'::text COLLATE ", row[1], " AS a) probe")
		ignores := sdk.FoldComposition
		err := c.Query(ctx, query, nil, func(equal []sdk.Value) error {
			for i, f := range []sdk.Folding{sdk.FoldCase, sdk.FoldAccents, sdk.FoldTrailingSpaces} {
				if equal[i].String() == "t" {
					ignores |= f
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		folding[t.Column(row[0])] = ignores
	}
	for _, column := range t.Columns {
		if isCitext(column) {
			folding[column] |= sdk.FoldCase
		}
	}
	return folding, nil
}
