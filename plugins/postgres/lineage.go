package postgres

import (
	"context"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ lineage.Identifier = (*conn)(nil)

// identitySQL has the database and the row type beside the table's OID, which another database may have too.
const identitySQL = `SELECT concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()), c.oid, reltype), attname, attnum, atthasmissing,
		(SELECT sum(hashtext(enumlabel::text)) FROM pg_type y JOIN pg_enum ON enumtypid IN (y.oid, typelem, typbasetype) WHERE y.oid = atttypid)
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped WHERE c.oid = ?::regclass AND relkind IN ('r', 'p')`

// Identify implements [lineage.Identifier]. A view has no identity, since its columns may come to mean anything.
func (c *conn) Identify(ctx context.Context, t *tables.Table, _ string) (lineage.Identity, error) {
	rows, err := tables.Texts(ctx, c, identitySQL, t.SQL)
	identity := lineage.Identity{Columns: map[string]int{}, Labels: map[string]string{}}
	for _, row := range rows {
		name := row[1]
		identity.Table = row[0]
		if identity.Columns[name], err = strconv.Atoi(row[2]); err != nil {
			return identity, err
		}
		if row[3] == "t" {
			identity.Filled = append(identity.Filled, name)
		}
		if row[4] != "" {
			identity.Labels[name] = row[4]
		}
	}
	return identity, err
}
