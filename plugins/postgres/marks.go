package postgres

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ buffer.Marker = (*conn)(nil)

// The keys of a table's marks of storage.
const (
	// fileMark is followed by the number of a file of rows. The value is its table's or partition's OID.
	fileMark = "file "
	// columnMark is followed by a column's number. The value is the transaction that last altered it.
	columnMark = "column "
	// parentMark and childMark are there if the table has such relatives.
	parentMark, childMark = "parent", "child"
	// crashMark is there if some rows are unlogged. It changes with a recovery, which empties them.
	crashMark = "crash"
	// hiddenMark is there while row security may hide rows from this account.
	hiddenMark = "hidden"
)

const (
	// crashSQL is when the server's statistics began, which a recovery discards and a clean restart keeps.
	crashSQL = `(SELECT extract(epoch FROM stats_reset)::text FROM pg_stat_archiver)`
	// hiddenSQL is whether policies may hide rows of the relation c. One that allows every row hides none.
	hiddenSQL = `(row_security_active(c.oid) AND NOT (
		SELECT coalesce(bool_or(polpermissive AND total) AND bool_and(polpermissive OR total), false)
		FROM (SELECT polpermissive, coalesce(pg_get_expr(polqual, polrelid) = 'true', NOT polpermissive) AS total FROM pg_policy
			WHERE polrelid = c.oid AND polcmd IN ('r', '*')
			AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)) p))`
)

// hiddenDoubt is about a table for which [hiddenSQL] holds. It takes the account's name.
const hiddenDoubt = "row security may hide some of its rows from copies; have an administrator run ALTER ROLE %s BYPASSRLS"

// marksSQL reads everything in one snapshot, since a rewrite shows only as a new file
// together with an altered column. A column's types are all that its values are made of.
const marksSQL = `WITH RECURSIVE root AS (SELECT oid, relkind FROM pg_class WHERE oid = ?::regclass),
	tree AS (SELECT oid FROM root
		UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition),
	parts AS (SELECT c.oid, relkind, relfilenode, relpersistence FROM tree JOIN pg_class c ON c.oid = tree.oid),
	columns AS (SELECT attrelid, attnum, attname, atttypid, attgenerated, a.xmin AS altered
		FROM root JOIN pg_attribute a ON attrelid = root.oid AND attnum > 0 AND NOT attisdropped),
	types AS (SELECT attname AS name, atttypid AS oid FROM columns
		UNION SELECT name, part FROM types JOIN pg_type y ON y.oid = types.oid AND y.oid >= 16384, LATERAL (
			SELECT typbasetype UNION ALL SELECT typelem
			UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
			UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = y.oid
			UNION ALL SELECT refobjid FROM pg_depend WHERE typtype = 'm' AND classid = 'pg_type'::regclass AND objid = y.oid
				AND refclassid = classid) inside (part) WHERE part <> 0)
	SELECT 'table', '', oid::text FROM root
	UNION ALL SELECT 'storage', '` + fileMark + `' || CASE relkind WHEN 'r' THEN relfilenode::text ELSE 'of ' || oid END, oid::text FROM parts WHERE relkind <> 'p'
	UNION ALL SELECT 'storage', '` + columnMark + `' || attnum, altered::text FROM columns
	UNION ALL SELECT 'storage', '` + parentMark + `', 'yes' FROM root WHERE EXISTS (SELECT FROM pg_inherits WHERE inhrelid = root.oid) AND relkind = 'r'
	UNION ALL SELECT 'storage', '` + childMark + `', 'yes' FROM root WHERE EXISTS (SELECT FROM pg_inherits WHERE inhparent = root.oid) AND relkind = 'r'
	UNION ALL SELECT 'storage', '` + crashMark + `', ` + crashSQL + ` WHERE EXISTS (SELECT FROM parts WHERE relpersistence = 'u')
	UNION ALL SELECT 'storage', '` + hiddenMark + `', 'yes' FROM root c WHERE ` + hiddenSQL + `
	UNION ALL SELECT 'trigger', tgrelid || ' ' || tgname, t.xmin::text FROM tree JOIN pg_trigger t ON tgrelid = tree.oid WHERE starts_with(tgname::text, ?)
	UNION ALL SELECT 'identity', attname, attnum::text FROM columns
	UNION ALL SELECT 'definition', attname, 'generated ' || d.oid FROM columns JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum WHERE attgenerated <> ''
	UNION ALL SELECT 'definition', name, CASE WHEN y.oid = 'varchar'::regtype THEN 'text'::regtype::oid ELSE y.oid END
			|| ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY 1)::text
		FROM types JOIN pg_type y ON y.oid = types.oid AND typtype <> 'd'
	UNION ALL SELECT 'label', name, e.oid || ' ' || enumlabel FROM types JOIN pg_enum e ON enumtypid = types.oid
	ORDER BY 1, 2, 3`

func (c *conn) Marks(ctx context.Context, w *buffer.Watch) (*buffer.Marks, error) {
	rows, err := tables.Texts(ctx, c, marksSQL, w.Table.SQL, w.Prefix)
	m := &buffer.Marks{Storage: map[string]string{}, Triggers: map[string]string{}, Columns: map[string]buffer.ColumnMarks{}}
	for _, row := range rows {
		name, value := row[1], row[2]
		column := m.Columns[name]
		switch row[0] {
		case "table":
			m.Identity = value
			continue
		case "storage":
			m.Storage[name] = value
			continue
		case "trigger":
			m.Triggers[name] = value
			continue
		case "identity":
			column.Identity = value
		case "definition":
			column.Definition += value
		case "label":
			column.Labels = append(column.Labels, value)
		}
		m.Columns[name] = column
	}
	return m, err
}

// shapeSQL sums the transactions that last changed the catalog's rows for users' tables and types.
const shapeSQL = `SELECT sum(hashtext(concat(c.oid, relname, relnamespace::regnamespace, relispartition, relhassubclass, relfilenode, relowner,
		CASE WHEN relrowsecurity THEN ` + hiddenSQL + ` END,
		(SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE attrelid = c.oid),
		(SELECT sum(t.xmin::text::bigint) FROM pg_trigger t WHERE tgrelid = c.oid),
		(SELECT sum(indexrelid::bigint) FROM pg_index WHERE indrelid = c.oid)))),
		(SELECT sum(e.xmin::text::bigint) FROM pg_enum e)
	FROM pg_class c WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'c', 'f') AND relpersistence <> 't'`

func (c *conn) Shape(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, shapeSQL)
	return fmt.Sprint(rows), err
}

// Labels implements [marks.Labeller].
func (c *conn) Labels(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, "SELECT count(*), sum(xmin::text::bigint) FROM pg_enum")
	return fmt.Sprint(rows), err
}
