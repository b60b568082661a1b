// Package describe reads a table's schema from PostgreSQL's catalogue, which every account may read.
package describe

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// A reader drafts one table.
type reader struct {
	session tables.Session
	local   *tables.Table
	draft   *draft.Table
	lexer   syntax.Lexer
}

// Table drafts t, but for what its collations ignore.
func Table(ctx context.Context, s tables.Session, t *tables.Table) (*draft.Table, error) {
	r := &reader{session: s, local: t, draft: draft.New(ddl.Postgres, t), lexer: syntax.Lexer{Engine: ddl.Postgres}}
	for _, read := range []func(context.Context) error{r.properties, r.columns, r.constraints, r.indexes} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return r.draft, nil
}

// about runs a query whose one parameter is the table.
func (r *reader) about(ctx context.Context, query string) ([][]string, error) {
	return tables.Texts(ctx, r.session, query, r.local.SQL)
}

// propertiesSQL gives a kind and a name for each thing that is not carried, and how strings are spelled.
const propertiesSQL = `WITH t AS (SELECT oid, relkind, relpersistence, relrowsecurity, relispartition FROM pg_class WHERE oid = ?::regclass)
	SELECT 'strings', current_setting('standard_conforming_strings')
	UNION ALL SELECT 'trigger', tgname::text FROM t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal
	UNION ALL SELECT 'rule', rulename::text FROM t JOIN pg_rewrite ON ev_class = t.oid WHERE rulename <> '_RETURN'
	UNION ALL SELECT 'policy', polname::text FROM t JOIN pg_policy ON polrelid = t.oid
	UNION ALL SELECT 'property', 'row security' FROM t WHERE relrowsecurity
	UNION ALL SELECT 'property', 'partitioning' FROM t WHERE relkind = 'p'
	UNION ALL SELECT 'property', 'UNLOGGED' FROM t WHERE relpersistence = 'u'
	UNION ALL SELECT 'property', 'inheritance' FROM t WHERE NOT relispartition AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = t.oid)
	UNION ALL SELECT 'comments', '' FROM t WHERE EXISTS (SELECT FROM pg_description WHERE objoid = t.oid AND classoid = 'pg_class'::regclass)
	ORDER BY 1, 2`

func (r *reader) properties(ctx context.Context) error {
	rows, err := r.about(ctx, propertiesSQL)
	for _, row := range rows {
		switch kind, name := row[0], row[1]; {
		case kind == "strings":
			r.lexer.Escapes = name == "off"
		case kind == "comments":
			r.draft.Omit(ddl.ObjectProperty, "comments", draft.IsComment)
		case kind == "property":
			r.draft.Omit(ddl.ObjectProperty, name, draft.IsPlain)
		case !tables.Own(name):
			r.draft.Omit(ddl.Object(kind), name, draft.IsCode)
		}
	}
	return err
}

// objectsSQL leaves out what belongs to an extension or another object, and the sequences that number a column.
const objectsSQL = `WITH n AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
	SELECT CASE relkind WHEN 'S' THEN 'sequence' ELSE 'view' END, ` + pgsql.Name + `
		FROM pg_class c JOIN n ON n.oid = relnamespace WHERE relkind IN ('v', 'm', 'S')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('e', 'a', 'i'))
		AND (relkind <> 'S' OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = c.oid))
	UNION SELECT 'routine', CASE WHEN pg_function_is_visible(p.oid) THEN proname::text ELSE nspname || '.' || proname END
		FROM pg_proc p JOIN n ON n.oid = pronamespace
		WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype IN ('e', 'i'))
	UNION SELECT 'extension', extname::text FROM pg_extension WHERE extname <> 'plpgsql'
	UNION SELECT 'event', evtname::text FROM pg_event_trigger
	ORDER BY 1, 2`

// Objects names what belongs to no table.
func Objects(ctx context.Context, s tables.Session) ([]ddl.Omission, error) {
	rows, err := tables.Texts(ctx, s, objectsSQL)
	if err != nil {
		return nil, fmt.Errorf("list views and routines: %w", err)
	}
	return draft.Objects(rows), nil
}
