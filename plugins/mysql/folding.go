package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Folding implements [tables.Folder].
func (c *conn) Folding(ctx context.Context, t *tables.Table) (map[*tables.Column]sdk.Folding, error) {
	if !slices.ContainsFunc(t.Columns, func(c *tables.Column) bool { return c.Loose }) {
		return nil, nil
	}
	rows, err := c.about(ctx, collationsSQL, t)
	folding := map[*tables.Column]sdk.Folding{}
	for _, row := range rows {
		if column, ignores := t.Column(row[0]), foldingOf(row[1]); column != nil && column.Loose && ignores != 0 {
			folding[column] = ignores
		}
	}
	return folding, err
}

// foldingOf reads a collation's name. One that ignores case ignores accents too, unless it says otherwise.
func foldingOf(collation string) (f sdk.Folding) {
	words := strings.Split(collation, "_")
	has := func(word string) bool { return slices.Contains(words, word) }
	if has("ci") {
		f |= sdk.FoldCase
	}
	if has("ai") || (has("ci") && !has("as")) {
		f |= sdk.FoldAccents
	}
	if !has("nopad") && !has("0900") && collation != "binary" {
		f |= sdk.FoldTrailingSpaces
	}
	if f == 0 && !has("bin") && collation != "binary" {
		f = sdk.FoldComposition
	}
	return f
}
