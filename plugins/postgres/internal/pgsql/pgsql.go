// Package pgsql has the pieces of SQL that the parts of the PostgreSQL plugin share.
package pgsql

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// AsAccount undoes, for a transaction, a default role, which may not see the account's sessions and lacks its REPLICATION.
	AsAccount = `SET LOCAL ROLE NONE`
	// Name is the name of the relation c, in the schema n, as users write it.
	Name = `CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END`
	// Family starts a query that takes a table's quoted name or OID. It lists that
	// table and its partitions, at any depth, as family (id, root).
	Family = `WITH RECURSIVE family AS (SELECT ?::regclass::oid AS id, true AS root
		UNION ALL SELECT inhrelid, false FROM family JOIN pg_inherits ON inhparent = id JOIN pg_class c ON c.oid = inhrelid AND relispartition) `
)

// LockNotAvailable is the [Code] of a statement that has reached its lock_timeout.
const LockNotAvailable = "55P03"

// Code returns the SQLSTATE of the server's error, or "".
func Code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// Literal returns text as a constant that means the same whatever standard_conforming_strings is.
func Literal(text string) string {
	return "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}
