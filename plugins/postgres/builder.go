package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// DDL implements [design.Designer].
func (c *conn) DDL() design.Dialect { return builder{c} }

// A builder is PostgreSQL's [design.Dialect].
type builder struct{ conn *conn }

var style = design.Style{
	Engine: ddl.Postgres, Preamble: []string{"SET client_encoding = 'UTF8'"},
	Quote: quote, Text: quoteText, Spell: spell, Scopes: scopes, MaxName: maxName,
}

func (builder) Style() design.Style { return style }

// quoteText means the same whatever standard_conforming_strings is.
func quoteText(text string) string {
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}

func spell(n design.Node) string {
	switch n.Op {
	case ddl.OpBytes:
		return quoteText(`\x`+n.Value) + "::bytea"
	case ddl.OpTimestamp:
		if n.Instant {
			return quoteText(n.Value + "+00")
		}
	case ddl.OpTimeOfDay:
		return "LOCALTIME"
	case ddl.OpNewUUID:
		return "gen_random_uuid()"
	case ddl.OpMatches:
		return "(" + n.Operands[0] + " ~ " + n.Operands[1] + ")"
	case ddl.OpAdd, ddl.OpSubtract, ddl.OpMultiply:
		// The other databases compute with 64 bits, whatever the columns have.
		for i, arg := range n.Args {
			if n.Table.Engine != ddl.Postgres && arg.Op == ddl.OpColumn && narrowInteger(n.Table.Column(arg.Value).Type) {
				n.Operands[i] += "::bigint"
			}
		}
	}
	return ""
}

func narrowInteger(t ddl.Type) bool {
	return t.Kind == ddl.Year || (t.Kind == ddl.Int && t.Bits < 64)
}

// scopes puts an index among its schema's relations, and a constraint among its table's.
func scopes(k design.Kind, table string) []string {
	relations, constraints := "relations", "constraints of "+table
	if schema, _, dotted := strings.Cut(table, "."); dotted {
		relations += " of " + schema
	}
	switch k {
	case design.KindCheck, design.KindForeignKey:
		return []string{constraints}
	case design.KindUnique:
		return []string{relations, constraints}
	}
	return []string{relations}
}

const takenNamesSQL = `SELECT kind, ` + pgsql.Name + `, name FROM (
		SELECT CASE WHEN indrelid IS NULL THEN 'table' ELSE 'index' END, coalesce(indrelid, r.oid), relname
		FROM pg_class r LEFT JOIN pg_index ON indexrelid = r.oid
		UNION ALL
		SELECT CASE contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'check' ELSE 'unique constraint' END, conrelid, conname FROM pg_constraint
	) o(kind, owner, name) JOIN pg_class c ON c.oid = owner JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`

func (b builder) Objects(ctx context.Context) ([]design.Object, error) {
	rows, err := tables.Texts(ctx, b.conn, takenNamesSQL)
	return design.ObjectsOf(rows), err
}

func (b builder) Marked(ctx context.Context, table tables.Ref, mark string) (bool, error) {
	rows, err := tables.Texts(ctx, b.conn, "SELECT obj_description(?::regclass, 'pg_class')", table.SQL)
	return err == nil && strings.Contains(rows[0][0], mark), err
}

func (b builder) Build(ctx context.Context, s design.Step) error {
	return tables.Run(ctx, b.conn, s.Statement())
}

// passingClasses are those of a lost connection, a deadlock, want of room, a lock, a shutdown and the system's faults.
var passingClasses = []string{"08", "40", "53", "55", "57", "58"}

func (builder) Refused(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !slices.ContainsFunc(passingClasses, func(class string) bool { return strings.HasPrefix(e.Code, class) })
}
