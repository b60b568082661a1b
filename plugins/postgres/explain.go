package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// filesOf returns the file of the table, or of each partition, by its OID.
func filesOf(m *buffer.Marks) map[string]string {
	files := map[string]string{}
	for key, oid := range m.Storage {
		if strings.HasPrefix(key, fileMark) {
			files[oid] = key
		}
	}
	return files
}

// Explain finds a new file harmless by itself: VACUUM FULL and CLUSTER keep every
// value, and TRUNCATE fires a trigger.
func (c *conn) Explain(ctx context.Context, w *buffer.Watch, before, after *buffer.Marks) (buffer.Finding, error) {
	was, is := before.Storage, after.Storage
	oldFiles, files := filesOf(before), filesOf(after)
	rewritten := false
	for oid, file := range oldFiles {
		if files[oid] == "" {
			return buffer.Finding{Effect: buffer.Gap, Cause: "a partition was detached or dropped"}, nil
		}
		rewritten = rewritten || files[oid] != file
	}
	altered := func(column *tables.Column) bool {
		key := columnMark + after.Columns[column.Name].Identity
		return rewritten && was[key] != is[key]
	}
	for _, column := range w.Table.Key() {
		if altered(column) {
			return buffer.Finding{Effect: buffer.Gap, Cause: fmt.Sprintf("column %q of its key was rewritten", column.Name)}, nil
		}
	}
	switch {
	case was[crashMark] != "" && is[crashMark] != "" && was[crashMark] != is[crashMark]:
		return buffer.Finding{Effect: buffer.Gap, Cause: "it is unlogged, and the server has recovered from a crash"}, nil
	case was[parentMark] == "" && is[parentMark] != "":
		return buffer.Finding{Effect: buffer.Gap, Cause: "it was given a parent, through which its triggers could not see rows deleted"}, nil
	case was[childMark] == "" && is[childMark] != "":
		return buffer.Finding{Effect: buffer.Stale, Cause: "it was given a child, whose rows its triggers could take for its own"}, nil
	case was[hiddenMark] != "" && is[hiddenMark] == "":
		return buffer.Finding{Effect: buffer.Stale, Cause: "row security no longer hides its rows"}, nil
	}
	var added []string
	for oid := range files {
		if oldFiles[oid] == "" {
			added = append(added, oid)
		}
	}
	if attached, err := c.anyAttached(ctx, added); err != nil || attached {
		return buffer.Finding{Effect: buffer.Stale, Cause: "a partition was attached with rows"}, err
	}
	for _, column := range w.Table.Columns {
		filled := altered(column)
		if !filled && was[columnMark+after.Columns[column.Name].Identity] == "" {
			var err error
			if filled, err = c.addedWithValue(ctx, w.Table, column); err != nil {
				return buffer.Finding{}, err
			}
		}
		if filled {
			return buffer.Finding{Effect: buffer.Stale, Cause: fmt.Sprintf("column %q has new values in every row", column.Name)}, nil
		}
	}
	return buffer.Finding{}, nil
}

// attachedSQL finds partitions that are not empty and were not made as partitions. To attach
// a table alters each of its columns but the system's, and each ancestor may have been attached too.
const attachedSQL = `SELECT 1 FROM pg_class leaf, pg_partition_ancestors(leaf.oid) p JOIN pg_class c ON c.oid = p.relid AND relispartition
	WHERE leaf.oid = ANY (?::oid[]) AND (leaf.relkind <> 'r' OR pg_relation_size(leaf.oid) > 0) AND NOT EXISTS (
		SELECT FROM pg_attribute a JOIN pg_attribute s ON s.attrelid = a.attrelid AND s.attnum = -1
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.attinhcount > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin) LIMIT 1`

// anyAttached reports whether any of some new partitions may have rows that no trigger saw.
func (c *conn) anyAttached(ctx context.Context, oids []string) (bool, error) {
	if len(oids) == 0 {
		return false, nil
	}
	rows, err := tables.Texts(ctx, c, attachedSQL, "{"+strings.Join(oids, ",")+"}")
	return len(rows) > 0, err
}

const missingValueSQL = `SELECT 1 FROM pg_attribute WHERE attname = ? AND atthasmissing
	AND attrelid IN (SELECT ?::regclass UNION SELECT relid FROM pg_partition_tree(?::regclass)) LIMIT 1`

// addedWithValue reports whether a column was added with a default, even one that it has lost since.
func (c *conn) addedWithValue(ctx context.Context, t *tables.Table, column *tables.Column) (bool, error) {
	rows, err := tables.Texts(ctx, c, missingValueSQL, column.Name, t.SQL, t.SQL)
	return len(rows) > 0, err
}
