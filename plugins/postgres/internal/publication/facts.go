package publication

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// The values of pg_class.relreplident.
const (
	byPrimaryKey = "d"
	byIndex      = "i"
	byFullRow    = "f"
	byNothing    = "n"
)

// An identity is a table's REPLICA IDENTITY: what the log records of a row that is updated or deleted.
type identity struct {
	Kind string `json:"kind"`
	// Index is the quoted name of the index, if it is one.
	Index string `json:"index,omitempty"`
}

// A relation is a table or one of its partitions.
type relation struct {
	oid, sql, kind string
	// owner is its owner's name, and owned is set if the account has that role's rights.
	owner           string
	owned, unlogged bool
	identity        identity
	// obstacle says why the identity FULL would make its updates fail, if it would.
	obstacle string
	indexes  []index
}

// An index is one that can be a replica identity.
type index struct {
	name    string
	primary bool
	columns []string
}

const (
	// lineageSQL lists the relation c, and the tables that it is a partition of.
	lineageSQL = `(SELECT c.oid UNION SELECT relid FROM pg_partition_ancestors(c.oid))`
	// publishersSQL is the FROM and WHERE of the publications p that have the updates or deletes of the relation c.
	publishersSQL = ` FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
		JOIN pg_namespace tn ON nspname = schemaname JOIN pg_class tc ON tc.relnamespace = tn.oid AND tc.relname = tablename
		WHERE (pubupdate OR pubdelete) AND tc.oid IN ` + lineageSQL
	// obstacleSQL reads through to_jsonb the columns that older servers lack.
	obstacleSQL = `coalesce(
		(SELECT format('column %I is virtual', attname) FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped LIMIT 1),
		(SELECT format('publication %I lists its columns', pubname) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
			WHERE prrelid IN ` + lineageSQL + ` AND to_jsonb(r) ->> 'prattrs' IS NOT NULL AND (pubupdate OR pubdelete) AND pubname !~ '` + ownPattern + `' LIMIT 1),
		CASE WHEN current_setting('server_version_num')::int >= 180000
			AND EXISTS (SELECT FROM pg_publication WHERE pubname !~ '` + ownPattern + `')
			AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 's' AND NOT attisdropped)
		THEN (SELECT format('publication %I leaves out its generated columns', pubname)` + publishersSQL + `
			AND to_jsonb(p) ->> 'pubgencols' = 'n' AND pubname !~ '` + ownPattern + `' LIMIT 1) END)`
	relationsSQL = pgsql.Family + `SELECT c.oid, format('%I.%I', n.nspname, c.relname), relkind, relowner::regrole, pg_has_role(relowner, 'USAGE'),
			relpersistence <> 'p', relreplident,
			(SELECT quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid AND indisreplident), ` + obstacleSQL + `
		FROM family JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY NOT root, c.oid`
	indexesSQL = pgsql.Family + `SELECT indrelid, quote_ident(i.relname), indisprimary, attname
		FROM family JOIN pg_index ON indrelid = id JOIN pg_class i ON i.oid = indexrelid
			JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
		WHERE indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL ORDER BY 1, 2`
)

// family returns a table and then its partitions. It is given a quoted name or an OID, and returns nothing for an OID that has gone.
func family(ctx context.Context, s tables.Session, table string) ([]*relation, error) {
	rows, err := tables.Texts(ctx, s, relationsSQL, table)
	if err != nil {
		return nil, err
	}
	var list []*relation
	byOID := map[string]*relation{}
	for _, row := range rows {
		r := &relation{
			oid: row[0], sql: row[1], kind: row[2], owner: row[3], owned: row[4] == "t", unlogged: row[5] == "t",
			identity: identity{Kind: row[6], Index: row[7]}, obstacle: row[8],
		}
		list = append(list, r)
		byOID[r.oid] = r
	}
	rows, err = tables.Texts(ctx, s, indexesSQL, table)
	for _, row := range rows {
		if r := byOID[row[0]]; r != nil {
			r.addColumn(row[1], row[2] == "t", row[3])
		}
	}
	return list, err
}

// addColumn is given the columns of one index together.
func (r *relation) addColumn(name string, primary bool, column string) {
	if len(r.indexes) == 0 || r.indexes[len(r.indexes)-1].name != name {
		r.indexes = append(r.indexes, index{name: name, primary: primary})
	}
	last := &r.indexes[len(r.indexes)-1]
	last.columns = append(last.columns, column)
}

// index returns the one that an identity stands for, or nil.
func (r *relation) index(id identity) *index {
	at := slices.IndexFunc(r.indexes, func(x index) bool {
		return (id.Kind == byPrimaryKey && x.primary) || (id.Kind == byIndex && x.name == id.Index)
	})
	if at < 0 {
		return nil
	}
	return &r.indexes[at]
}

// covers reports whether an index, which may be nil, has all the columns of a key.
func (x *index) covers(key []*tables.Column) bool {
	return x != nil && !slices.ContainsFunc(key, func(c *tables.Column) bool { return !slices.Contains(x.columns, c.Name) })
}

// alter returns the statement that gives the relation an identity.
func (r *relation) alter(id identity) string {
	clause := "DEFAULT"
	switch {
	case id.Kind == byFullRow:
		clause = "FULL"
	case id.Kind == byNothing:
		clause = "NOTHING"
	case id.Kind == byIndex && r.index(id) != nil:
		clause = "USING INDEX " + id.Index
	}
	return "ALTER TABLE ONLY " + r.sql + " REPLICA IDENTITY " + clause
}
