package postgres

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// parentsSQL gives the foreign keys of a table and of its partitions. One that points
// at a partition is repeated for each table above that. The last field is true for
// a key that binds every row to just that table.
const parentsSQL = `WITH RECURSIVE family(member, top) AS (
		SELECT ?::regclass::oid, true
		UNION ALL
		SELECT inhrelid, false FROM family JOIN pg_inherits ON inhparent = member JOIN pg_class c ON c.oid = inhrelid AND c.relispartition)
	SELECT k.oid || ' ' || above, (SELECT ` + pgsql.Name + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = above),
		(SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = k.conkey[i]),
		(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = k.confkey[i]),
		top AND above = k.confrelid AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.confrelid <> k.confrelid)
	FROM family JOIN pg_constraint k ON k.conrelid = member AND k.contype = 'f' AND (top OR k.conparentid = 0),
		LATERAL (SELECT k.confrelid UNION SELECT relid::oid FROM pg_partition_ancestors(k.confrelid)) a(above),
		generate_subscripts(k.conkey, 1) i
	ORDER BY k.oid, above, i`

// parentsOf takes the rows of [parentsSQL], and lists once a key that many partitions declare.
func parentsOf(rows [][]string) (parents []tables.Parent) {
	var p tables.Parent
	for i, row := range rows {
		p.Columns = append(p.Columns, row[2])
		p.To = append(p.To, row[3])
		if i+1 < len(rows) && rows[i+1][0] == row[0] {
			continue
		}
		p.Table = row[1]
		p.Partial = row[4] != "t"
		same := slices.IndexFunc(parents, func(q tables.Parent) bool {
			return q.Table == p.Table && slices.Equal(q.Columns, p.Columns) && slices.Equal(q.To, p.To)
		})
		if same < 0 {
			parents = append(parents, p)
		} else if !p.Partial {
			parents[same].Partial = false
		}
		p = tables.Parent{}
	}
	return parents
}
