package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/sdk"
)

// bindingKeysSQL gives the foreign keys of a table and of its partitions that bind every
// row, and whose parents the account sees all of. Beside the columns of [parentsSQL] it has
// the parent's rows for a FROM, and the condition under which a row is in that partition.
const bindingKeysSQL = `WITH RECURSIVE family(member, top) AS (
		SELECT ?::regclass::oid, true
		UNION ALL
		SELECT inhrelid, false FROM family JOIN pg_inherits ON inhparent = member JOIN pg_class c ON c.oid = inhrelid AND c.relispartition)
	SELECT k.oid, ` + pgsql.Name + `,
		(SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = k.conkey[i]),
		(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = k.confkey[i]),
		CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || k.confrelid::regclass::text,
		coalesce(CASE WHEN NOT top THEN pg_get_partition_constraintdef(member) END, 'true')
	FROM family JOIN pg_constraint k ON k.conrelid = member AND k.contype = 'f' AND k.conparentid = 0
		JOIN pg_class c ON c.oid = k.confrelid JOIN pg_namespace n ON n.oid = c.relnamespace,
		generate_subscripts(k.conkey, 1) i
	WHERE NOT row_security_active(k.confrelid) AND has_table_privilege(k.confrelid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
		AND EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid)
		AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgenabled NOT IN ('O', 'A'))
		AND current_setting('session_replication_role') <> 'replica'
	ORDER BY k.oid, i`

// A bindingKey is a foreign key, with the partitions that declare it.
type bindingKey struct {
	tables.Parent
	from       string
	partitions []string
}

func (c *conn) bindingKeys(ctx context.Context, t *tables.Table) ([]*bindingKey, error) {
	rows, err := tables.Texts(ctx, c, bindingKeysSQL, t.SQL)
	var keys []*bindingKey
	key := new(bindingKey)
	for i, row := range rows {
		key.Columns = append(key.Columns, row[2])
		key.To = append(key.To, row[3])
		if i+1 < len(rows) && rows[i+1][0] == row[0] {
			continue
		}
		key.Table, key.from = row[1], row[4]
		same := slices.IndexFunc(keys, func(k *bindingKey) bool {
			return k.from == key.from && slices.Equal(k.Columns, key.Columns) && slices.Equal(k.To, key.To)
		})
		if same < 0 {
			same = len(keys)
			keys = append(keys, key)
		}
		keys[same].partitions = append(keys[same].partitions, "("+row[5]+")")
		key = new(bindingKey)
	}
	return keys, err
}

// FindMissing implements [tables.MissingFinder], with one query for each foreign key.
func (c *conn) FindMissing(ctx context.Context, s *tables.Set) ([]tables.Missing, error) {
	keys, err := c.bindingKeys(ctx, s.Table)
	if err != nil {
		return nil, err
	}
	var list []tables.Missing
	for _, key := range keys {
		if s.Positions(key.Columns) == nil {
			continue
		}
		missing := tables.Missing{Parent: key.Parent}
		err := c.Query(ctx, missingSQL(s, key), nil, func(row []sdk.Value) error {
			number, err := strconv.Atoi(row[0].String())
			missing.Rows = append(missing.Rows, number-1)
			return err
		})
		if err != nil {
			return nil, err
		}
		list = append(list, missing)
	}
	return list, nil
}

// missingSQL selects the numbers, from 1, of the rows whose parent is not there. A row that the
// table has with the same reference is left out, as the server does not check that again.
func missingSQL(s *tables.Set, key *bindingKey) *tables.SQL {
	within := strings.Join(key.partitions, " OR ")
	var fields, arrays []string
	query := tables.Statement("SELECT xflow_number FROM (SELECT xflow_number")
	for i, column := range s.Columns {
		inCondition := strings.Contains(within, column.Name) || strings.Contains(within, column.SQL)
		if inCondition || slices.Contains(key.Columns, column.Name) || slices.Contains(s.Key, column) {
			fields = append(fields, "v"+strconv.Itoa(i))
			arrays = append(arrays, textArray(s.Rows, i))
			query.Add(fmt.Sprintf(", v%d::%s AS %s", i, column.Cast, column.SQL))
		}
	}
	query.Add(" FROM unnest(")
	for i, array := range arrays {
		query.Add(tables.Separator(i, ", ")).Value(nil, sdk.Text(array)).Add("::text[]")
	}
	query.Add(") WITH ORDINALITY AS u(", strings.Join(fields, ", "), ", xflow_number)) s WHERE (", within, ")")
	var parent, settled []string
	for i, name := range key.Columns {
		query.Add(" AND s.", quote(name), " IS NOT NULL")
		parent = append(parent, "p."+quote(key.To[i])+" = s."+quote(name))
		settled = append(settled, "t."+quote(name)+" = s."+quote(name))
	}
	query.Add(" AND NOT EXISTS (SELECT FROM ", key.from, " p WHERE ", strings.Join(parent, " AND "), ")")
	if s.Key == nil {
		return query
	}
	for _, column := range s.Key {
		settled = append(settled, "t."+column.SQL+" = s."+column.SQL)
	}
	return query.Add(" AND NOT EXISTS (SELECT FROM ", s.From(), " t WHERE ", strings.Join(settled, " AND "), ")")
}

// textArray returns one column of rows as the text of an array.
func textArray(rows [][]sdk.Value, column int) string {
	out := []byte{'{'}
	var text []byte
	for i, row := range rows {
		out = append(out, tables.Separator(i, ",")...)
		if row[column].IsNull() {
			out = append(out, "NULL"...)
			continue
		}
		out = append(out, '"')
		text = appendText(text[:0], row[column])
		for _, b := range text {
			if b == '"' || b == '\\' {
				out = append(out, '\\')
			}
			out = append(out, b)
		}
		out = append(out, '"')
	}
	return string(append(out, '}'))
}
