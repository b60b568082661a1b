package postgres

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/sdk"
)

// maxName is the length in bytes past which the server cuts a name short.
const maxName = 63

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

const tablesSQL = `SELECT ` + pgsql.Name + `, n.nspname, c.relname, c.relkind NOT IN ('r', 'p') OR c.relispartition
		OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`

func (c *conn) Tables(ctx context.Context) ([]tables.Ref, error) {
	rows, err := tables.Texts(ctx, c.catalog(), tablesSQL)
	refs := make([]tables.Ref, len(rows))
	for i, r := range rows {
		refs[i] = tables.Ref{Name: r[0], Qualified: r[1] + "." + r[2], SQL: quote(r[1]) + "." + quote(r[2]), Derived: r[3] == "t"}
	}
	return refs, err
}

// columnsSQL sees through domains.
const columnsSQL = `WITH RECURSIVE a AS (
		SELECT attrelid, attnum, attname, atttypid AS t, atttypmod AS m, attnotnull AS needed, atthasdef AS filled, attidentity, attgenerated
		FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped
		UNION ALL
		SELECT attrelid, attnum, attname, typbasetype, typtypmod, needed OR typnotnull, filled OR typdefault IS NOT NULL, attidentity, attgenerated
		FROM a JOIN pg_type y ON y.oid = t AND typtype = 'd')
	SELECT attname, format_type(t, m), format_type(t, -1), needed, filled, attidentity, attgenerated
	FROM a WHERE (SELECT typtype FROM pg_type y WHERE y.oid = t) <> 'd' ORDER BY attnum`

const traitsSQL = `SELECT relkind, row_security_active(c.oid) OR relhasrules,
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate)
	FROM pg_class c WHERE c.oid = ?::regclass`

const indexesSQL = `SELECT indexrelid, indisprimary::int, (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[i])
	FROM pg_index, generate_series(0, indnkeyatts - 1) i
	WHERE indrelid = ?::regclass AND indisunique AND indisvalid AND indpred IS NULL ORDER BY 1, i`

// traits are what decides how a table is written.
type traits struct {
	// guarded: COPY would be refused, or would pass a rule by.
	guarded bool
	// deferred: a duplicate key may not show until the commit.
	deferred bool
	// collided: the last set found keys that were there already.
	collided bool
	// unusual: a binary COPY was given up at a value. The server logs that as an error, so later sets are checked first.
	unusual bool
}

func (c *conn) Describe(ctx context.Context, r tables.Ref) (*tables.Table, error) {
	var results [4][][]string
	for i, query := range [...]string{columnsSQL, traitsSQL, indexesSQL, parentsSQL} {
		var err error
		if results[i], err = tables.Texts(ctx, c.catalog(), query, r.SQL); err != nil {
			return nil, err
		}
	}
	t := &tables.Table{Ref: r}
	for _, row := range results[0] {
		column := c.column(row[0], row[1], row[2])
		column.NotNull, column.Default = row[3] == "t", row[4] == "t" || row[5] != ""
		column.Fixed, column.Generated = row[5] == "a", row[6] != ""
		t.Columns = append(t.Columns, column)
		if column.Type == sdk.TypeText && column.Precision == 0 && column.Bits == 0 && row[1] != row[2] {
			c.narrow[column] = row[1]
		}
	}
	if slices.ContainsFunc(t.Columns, func(c *tables.Column) bool { return c.Default }) {
		if err := c.findSequences(ctx, t); err != nil {
			return nil, err
		}
	}
	t.AddIndexes(results[2])
	t.Parents = parentsOf(results[3])

	kind := results[1][0]
	before := cmp.Or(c.traits[r.SQL], new(traits))
	c.traits[r.SQL] = &traits{guarded: kind[1] == "t", deferred: kind[2] == "t", collided: before.collided, unusual: before.unusual}
	if t.Select = selectAll(t.Columns); kind[0] == "r" {
		// Tables that inherit from it are copied under their own names.
		t.Select += "ONLY "
	}
	t.Select += r.SQL
	return t, nil
}

func selectAll(columns []*tables.Column) string {
	return "SELECT " + tables.Join(columns, ", ", func(c *tables.Column) string {
		if c.Cast == moneyCast {
			return c.SQL + "::numeric"
		}
		return c.SQL
	}) + " FROM "
}

func (c *conn) DescribeQuery(ctx context.Context, query string) (*tables.Table, error) {
	from := tables.Subquery(query) + " AS xflow_query"
	statement, err := c.pg.Prepare(ctx, "", "SELECT * FROM "+from, nil)
	if err != nil {
		return nil, err
	}
	t := new(tables.Table)
	for _, f := range statement.Fields {
		rows, err := tables.Texts(ctx, c, "SELECT format_type(?, ?)", strconv.FormatUint(uint64(f.DataTypeOID), 10), strconv.Itoa(int(f.TypeModifier)))
		if err != nil {
			return nil, err
		}
		t.Columns = append(t.Columns, c.column(f.Name, rows[0][0], ""))
	}
	t.Select = selectAll(t.Columns) + from
	return t, nil
}
