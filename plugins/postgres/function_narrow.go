package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// A table that has excluded columns has a function of its own, which stores just the others.
// So an excluded column stays out of the buffer under any name.
const (
	// narrowChoice finds those of some columns that the table still has, and its primary key. The writer's
	// snapshot of pg_attribute may be old, and a name that has gone would fail its write, so it asks for each present name.
	narrowChoice = `SELECT coalesce(array_agg(present::name ORDER BY attnum), '{}'),
				concat('ROW(', string_agg('xflow_row.' || quote_ident(present), ', ' ORDER BY attnum), ')::text') INTO names, fields
			FROM (SELECT attnum, (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] AS present
				FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped) a
			WHERE present = ANY (names) OR (NOT starts_with(present, '........pg.dropped.')
				AND attnum IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = TG_RELID AND contype = 'p'));`
	// narrowRow names the columns, which is much faster, until one of them is altered.
	narrowRow = `BEGIN
			images := ARRAY[concat(CASE WHEN TG_OP <> 'INSERT' THEN %s END, CASE WHEN TG_OP <> 'DELETE' THEN %s END)];
		EXCEPTION WHEN OTHERS THEN
			%s
			EXECUTE format('SELECT ARRAY[concat((SELECT %%1$s FROM (SELECT ($1).*) xflow_row WHERE $3 <> ''INSERT''),
				(SELECT %%1$s FROM (SELECT ($2).*) xflow_row WHERE $3 <> ''DELETE''))]', fields) INTO images USING OLD, NEW, TG_OP;
		END;`
	// narrowFunctionsSQL is given the buffer.
	narrowFunctionsSQL = `SELECT p.oid::regprocedure FROM pg_proc p JOIN pg_class c ON relnamespace = pronamespace
		WHERE c.oid = ?::regclass AND starts_with(proname::text, relname || '_')`
)

func isNarrow(w *buffer.Watch) bool { return w.Table != nil && w.Table.Omitted != nil }

// functionName returns the quoted name of the function that a table's triggers call.
func functionName(w *buffer.Watch) string {
	if isNarrow(w) {
		return strings.TrimSuffix(w.Buffer.SQL, `"`) + "_" + w.Tag + `"`
	}
	return w.Buffer.SQL
}

// narrowRows returns the parts of such a function, as [wholeRows] has those of the other.
func narrowRows(w *buffer.Watch) *strings.Replacer {
	names := tables.Join(w.Table.Columns, ", ", func(c *tables.Column) string { return pgsql.Literal(c.Name) })
	image := func(row string) string {
		return "ROW(" + tables.Join(w.Table.Columns, ", ", func(c *tables.Column) string { return row + "." + c.SQL }) + ")::text"
	}
	return strings.NewReplacer(
		"{declare}", "\n\tnames name[] := ARRAY["+names+"];\n\tfields text;",
		"{choose}", "IF TG_LEVEL <> 'ROW' THEN\n\t\t"+narrowChoice+"\n\tEND IF;\n\t",
		"{table}", fmt.Sprintf("left(proname, -%d)", len(w.Tag)+1),
		"{row}", fmt.Sprintf(narrowRow, image("OLD"), image("NEW"), narrowChoice),
		"{changed}", "EXECUTE format('SELECT %s FROM xflow_rows xflow_row', fields)",
		"{all}", "EXECUTE format('SELECT %s FROM ONLY %s xflow_row', fields, TG_RELID::regclass)",
		"{names}", "names",
	)
}

// functionsOf lists those that a buffer may have, for DROP FUNCTION.
func (c *conn) functionsOf(ctx context.Context, r tables.Ref) (string, error) {
	rows, err := tables.Texts(ctx, c, narrowFunctionsSQL, r.SQL)
	list := r.SQL + "()"
	for _, row := range rows {
		list += ", " + row[0]
	}
	return list, err
}
