package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ buffer.Conn = (*conn)(nil)

// Images are not compressed, which would cost the application more than it saves.
const bufferSQL = `CREATE TABLE %[1]s (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tbl text, op smallint, clock bigint,
		trail text, stamps text, txn bigint, items int, size int, layout text, images text);
	ALTER TABLE %[1]s ALTER images SET STORAGE EXTERNAL`

func (c *conn) CreateBuffer(ctx context.Context, name string) error {
	return c.run(ctx, fmt.Sprintf(bufferSQL, quote(name)))
}

func (c *conn) DropBuffer(ctx context.Context, r tables.Ref) error {
	return c.run(ctx, "DROP FUNCTION IF EXISTS "+r.SQL+"(); DROP TABLE "+r.SQL)
}

func (c *conn) Mark(ctx context.Context, trail string) error {
	_, err := tables.Texts(ctx, c, "SELECT set_config('xflow.trail', ?, true)", trail)
	return err
}

// Alter waits for longer than it takes the server to cancel an autovacuum that is in the way.
func (c *conn) Alter(ctx context.Context, statements ...string) error {
	return c.run(ctx, "BEGIN; SET LOCAL lock_timeout = '1500ms'; "+strings.Join(statements, "; ")+"; COMMIT")
}

// The trigger function names no table or column, so no ALTER TABLE can break it. It stores
// rows as their text, many to an entry, with the names of their columns. Its arguments
// are the table's tag, the op, and a setting that notes how deep in triggers the
// transaction has written the table: an entry from less deep may be older than one before it.
const (
	functionHead = `() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET extra_float_digits = 3
	SET bytea_output = 'hex' SET lc_monetary = 'C' AS `
	functionBody = `
DECLARE
	trail text := current_setting('xflow.trail', true);
	deepest int := coalesce(nullif(current_setting(TG_ARGV[2], true), '')::int, 1);
	op int := TG_ARGV[1]::int;
	image text;
	images text[];
	size int := 0;
BEGIN
	IF strpos(trail, '{pipeline}') > 0 THEN
		RETURN NULL;
	ELSIF pg_trigger_depth() > deepest THEN
		PERFORM set_config(TG_ARGV[2], pg_trigger_depth()::text, true);
	ELSIF pg_trigger_depth() < deepest THEN
		op := op | {doubtful};
	END IF;
	IF TG_LEVEL = 'ROW' THEN
		images := ARRAY[concat(OLD::text, NEW::text)];
		size := octet_length(images[1]);
	ELSIF TG_OP <> 'TRUNCATE' THEN
		FOR image IN SELECT (xflow_row.*)::text FROM xflow_rows xflow_row {loop}
	ELSIF TG_WHEN = 'BEFORE' THEN
		FOR image IN EXECUTE format('SELECT (xflow_row.*)::text FROM ONLY %s xflow_row', TG_RELID::regclass) {loop}
	ELSE
		images := ARRAY[''];
	END IF;
	IF images IS NOT NULL THEN
		{store}
	END IF;
	RETURN NULL;
END`
	functionLoop = `LOOP
			images := array_append(images, image);
			size := size + octet_length(image);
			IF size > 131072 OR cardinality(images) >= {rows} THEN
				{store}
				images := NULL;
				size := 0;
			END IF;
		END LOOP;`
	functionStore = `INSERT INTO {buffer} (tbl, op, clock, trail, txn, items, size, layout, images) VALUES (TG_ARGV[0], op,
			date_part('epoch', statement_timestamp()) * 1000000, trail, txid_current(), cardinality(images), size,
			to_json(ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped ORDER BY attnum)),
			array_to_string(images, ''));`
)

func function(w *buffer.Watch) string {
	body := strings.ReplaceAll(strings.ReplaceAll(functionBody, "{loop}", functionLoop), "{store}", functionStore)
	body = strings.NewReplacer("{pipeline}", w.Pipeline, "{doubtful}", strconv.Itoa(buffer.Doubtful), "{rows}", strconv.Itoa(w.Rows), "{buffer}", w.Buffer.SQL).Replace(body)
	return "CREATE OR REPLACE FUNCTION " + w.Buffer.SQL + functionHead + "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(body) + "'"
}

const (
	// A statement's rows are all the table's own only if it has no relatives. Under a
	// deferrable key, two rows may have one key for a while.
	watchedSQL = `SELECT relkind, relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate)
				OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v'),
			pg_has_role(relowner, 'USAGE'), relowner::regrole, quote_ident(current_user)
		FROM pg_class c WHERE c.oid = ?::regclass`
	leavesSQL = `SELECT n.nspname, c.relname FROM pg_partition_tree(?::regclass) p JOIN pg_class c ON c.oid = p.relid
		JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'r' ORDER BY 1, 2`
)

func (c *conn) Design(ctx context.Context, w *buffer.Watch) (*buffer.Design, error) {
	rows, err := tables.Texts(ctx, c, watchedSQL, w.Table.SQL)
	if err != nil {
		return nil, err
	}
	kind, related, doubtful, owner := rows[0][0], rows[0][1] == "t", rows[0][2] == "t", rows[0][4]
	if kind != "r" && kind != "p" {
		return nil, errors.New(`it is a view or the like, whose changes no trigger sees; set mode = "copy"`)
	} else if rows[0][3] != "t" {
		return nil, fmt.Errorf("only its owner can keep triggers on it; have an administrator run GRANT %s TO %s", owner, rows[0][5])
	}
	// The owner needs the function to add a partition.
	d := &buffer.Design{SetUp: []string{
		function(w), "REVOKE ALL ON FUNCTION " + w.Buffer.SQL + "() FROM PUBLIC", "GRANT EXECUTE ON FUNCTION " + w.Buffer.SQL + "() TO " + owner,
	}}
	add := func(when string, event, op sdk.Op, on, each string) {
		if doubtful {
			op |= buffer.Doubtful
		}
		tail := fmt.Sprintf("%s EXECUTE FUNCTION %s('%s', '%d', 'xflow.depth_%s%[3]s')", each, w.Buffer.SQL, w.Tag, op, w.Prefix)
		name := w.Name(event.String(), when+tail+d.SetUp[0])
		d.Triggers = append(d.Triggers, buffer.Trigger{Name: name, On: on, Create: []string{
			fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s %s", name, when, event, on, tail), "ALTER TABLE " + on + " ENABLE ALWAYS TRIGGER " + name,
		}})
	}
	for _, op := range buffer.Events {
		// Only a row trigger pairs an update's old and new rows.
		each := "FOR EACH ROW"
		if age := map[sdk.Op]string{sdk.OpInsert: "NEW", sdk.OpDelete: "OLD"}[op]; age != "" && !related {
			each = "REFERENCING " + age + " TABLE AS xflow_rows FOR EACH STATEMENT"
		}
		add("AFTER", op, op, w.Table.SQL, each)
	}
	switch {
	case kind == "p":
		leaves, err := tables.Texts(ctx, c, leavesSQL, w.Table.SQL)
		for _, leaf := range leaves {
			add("BEFORE", sdk.OpTruncate, sdk.OpDelete, quote(leaf[0])+"."+quote(leaf[1]), "FOR EACH STATEMENT")
		}
		return d, err
	case w.Versioned:
		add("BEFORE", sdk.OpTruncate, sdk.OpDelete, w.Table.SQL, "FOR EACH STATEMENT")
	default:
		add("AFTER", sdk.OpTruncate, sdk.OpTruncate, w.Table.SQL, "FOR EACH STATEMENT")
	}
	return d, nil
}

// triggersSQL leaves out the copies that partitions are given.
const triggersSQL = `SELECT tgname, n.nspname, c.relname, tgenabled IN ('D', 'R') FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
	JOIN pg_namespace n ON n.oid = c.relnamespace WHERE starts_with(tgname::text, ?) AND tgparentid = 0`

func (c *conn) Triggers(ctx context.Context, prefix string) (list []buffer.Installed, err error) {
	rows, err := tables.Texts(ctx, c, triggersSQL, prefix)
	for _, row := range rows {
		on := quote(row[1]) + "." + quote(row[2])
		list = append(list, buffer.Installed{Name: row[0], On: on, Drop: "DROP TRIGGER IF EXISTS " + quote(row[0]) + " ON " + on, Disabled: row[3] == "t"})
	}
	return list, err
}

// shapeSQL sums the transactions that last changed the catalog's rows for users' tables.
const shapeSQL = `SELECT sum(hashtext(concat(c.oid, relname, relnamespace, relispartition, relhassubclass,
		(SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE attrelid = c.oid),
		(SELECT sum(t.xmin::text::bigint) FROM pg_trigger t WHERE tgrelid = c.oid),
		(SELECT sum(indexrelid::bigint) FROM pg_index WHERE indrelid = c.oid))))
	FROM pg_class c WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't'`

func (c *conn) Shape(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, shapeSQL)
	return fmt.Sprint(rows), err
}

func (c *conn) Advise(ctx context.Context, err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok && e.Code == "55P03":
		return fmt.Errorf("%w; a long transaction is using the table, and xflow will try again", err)
	case !ok || e.Code != "42501" || c.run(ctx, "ROLLBACK") != nil:
		return err
	}
	rows, _ := tables.Texts(ctx, c, `SELECT format('GRANT CREATE ON SCHEMA %I TO %I', current_schema(), current_user)
		WHERE NOT has_schema_privilege(current_schema(), 'CREATE')`)
	if len(rows) == 0 {
		return err
	}
	return fmt.Errorf("%w; have the schema's owner run %s", err, rows[0][0])
}
