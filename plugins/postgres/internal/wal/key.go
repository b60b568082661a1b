package wal

import (
	"context"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// keyMark, among the marks of storage, is followed by the OID of a constraint or a bare index that keeps a table's key unique.
// The value is the index's file. A rebuilt index keeps the former, and a widened column the latter.
const keyMark = "key "

const keysSQL = `SELECT coalesce(k.oid, indexrelid), coalesce(nullif(relfilenode, 0)::text, 'of ' || indexrelid)
	FROM pg_index JOIN pg_class i ON i.oid = indexrelid LEFT JOIN pg_constraint k ON conindid = indexrelid AND contype IN ('p', 'u')
	WHERE indrelid = ?::regclass AND indisunique AND indisvalid AND indpred IS NULL AND (indkey::int2[])[0:indnkeyatts - 1] <@ ?::int2[]`

// markKey adds a table's key marks to its others.
func markKey(ctx context.Context, s tables.Session, t *tables.Table, m *marks.Marks) error {
	var numbers []string
	for _, c := range t.Key() {
		if number := m.Columns[c.Name].Identity; number != "" {
			numbers = append(numbers, number)
		}
	}
	rows, err := tables.Texts(ctx, s, keysSQL, t.SQL, "{"+strings.Join(numbers, ",")+"}")
	for _, row := range rows {
		m.Storage[keyMark+row[0]] = row[1]
	}
	return err
}

// keyLapsed reports whether two rows may have had one key between two marks. The deletion of one would delete the other at a target.
func keyLapsed(before, after *marks.Marks) (lapsed bool) {
	for was, oldFile := range before.Storage {
		if !strings.HasPrefix(was, keyMark) {
			continue
		}
		lapsed = true
		for is, file := range after.Storage {
			if is == was || (strings.HasPrefix(is, keyMark) && file == oldFile) {
				return false
			}
		}
	}
	return lapsed
}
