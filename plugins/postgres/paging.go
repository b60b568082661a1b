package postgres

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ snapshot.Pager = (*conn)(nil)

// unorderedSQL lists the columns that ORDER BY, ">" and a unique index may not agree on.
// ORDER BY finds a type's own operators in any schema, but ">" only in the search path,
// and otherwise compares the values as some other type. An index that is not the primary
// key may tell apart values that the column's own collation or operators sort as equal.
const unorderedSQL = `WITH RECURSIVE a AS (
		SELECT attrelid, attnum, attname, attcollation, atttypid AS t FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0
		UNION ALL SELECT attrelid, attnum, attname, attcollation, typbasetype FROM a JOIN pg_type y ON y.oid = t AND typtype = 'd')
	SELECT attname FROM a JOIN pg_opclass o ON opcintype = t AND opcdefault JOIN pg_am m ON m.oid = opcmethod AND amname = 'btree'
		JOIN pg_amop ON amopfamily = opcfamily AND amoplefttype = t AND amoprighttype = t AND amopstrategy = 5
		JOIN pg_operator p ON p.oid = amopopr
	WHERE oprname <> '>' OR NOT pg_operator_is_visible(p.oid)
	UNION SELECT attname FROM a JOIN pg_index ON indrelid = attrelid AND indisunique, generate_series(0, indnkeyatts - 1) i, pg_opclass o
	WHERE indkey[i] = attnum AND o.oid = indclass[i] AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary)
		AND (indcollation[i] <> attcollation OR NOT opcdefault OR (opcintype = 'text'::regtype AND t >= 16384 AND t IN (SELECT oid FROM pg_type WHERE typtype = 'b')))`

func (c *conn) Pages(ctx context.Context, t *tables.Table, key []*tables.Column) (bool, error) {
	rows, err := tables.Texts(ctx, c, unorderedSQL, t.SQL)
	return !slices.ContainsFunc(rows, func(row []string) bool { return slices.Contains(key, t.Column(row[0])) }), err
}
