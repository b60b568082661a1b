package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	_ capture.Adviser = (*conn)(nil)
	_ buffer.Conn     = (*conn)(nil)
	_ buffer.Guard    = (*conn)(nil)
)

// Images are not compressed, which would cost the application more than it saves.
const bufferSQL = `CREATE TABLE %[1]s (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tbl text, op smallint, clock bigint,
		trail text, stamps text, txn bigint, items int, size int, layout text, images text);
	ALTER TABLE %[1]s ALTER images SET STORAGE EXTERNAL`

func (c *conn) CreateBuffer(ctx context.Context, name string) error {
	return c.run(ctx, fmt.Sprintf(bufferSQL, quote(name)))
}

func (c *conn) DropBuffer(ctx context.Context, r tables.Ref) error {
	functions, err := c.functionsOf(ctx, r)
	if err != nil {
		return err
	}
	return c.run(ctx, "DROP FUNCTION IF EXISTS "+functions+"; DROP TABLE "+r.SQL)
}

func (c *conn) Mark(ctx context.Context, trail string) error {
	_, err := tables.Texts(ctx, c, "SELECT set_config('xflow.trail', ?, true)", trail)
	return err
}

// Alter waits for longer than it takes the server to cancel an autovacuum that is in the way.
func (c *conn) Alter(ctx context.Context, statements ...string) error {
	return c.run(ctx, "BEGIN; SET LOCAL lock_timeout = '1500ms'; "+strings.Join(statements, "; ")+"; COMMIT")
}

const (
	// A statement's rows are all the table's own only if it has no relatives. Under a
	// deferrable key, two rows may have one key for a while.
	watchedSQL = `SELECT relkind, relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate)
				OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v'),
			pg_has_role(relowner, 'USAGE'), relowner::regrole, quote_ident(current_user), ` + hiddenSQL + `
		FROM pg_class c WHERE c.oid = ?::regclass`
	leavesSQL = `SELECT n.nspname, c.relname FROM pg_partition_tree(?::regclass) p JOIN pg_class c ON c.oid = p.relid
		JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'r' ORDER BY 1, 2`
	// strangerSQL gives a partition that the account cannot put a trigger on.
	strangerSQL = `SELECT p.relid FROM pg_partition_tree(?::regclass) p JOIN pg_class c ON c.oid = p.relid
		WHERE NOT pg_has_role(relowner, 'USAGE') ORDER BY c.oid LIMIT 1`
	// asReplica holds in a subscription's worker, which fires no statement trigger.
	asReplica = `(pg_catalog.current_setting('session_replication_role') = 'replica')`
)

func (c *conn) Design(ctx context.Context, w *buffer.Watch) (*buffer.Design, error) {
	rows, err := tables.Texts(ctx, c, watchedSQL, w.Table.SQL)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errors.New("it has just been dropped")
	}
	row := rows[0]
	kind, owner := row[0], row[4]
	if kind != "r" && kind != "p" {
		return &buffer.Design{Refusal: `it is a view or the like, whose changes no trigger sees; set mode = "copy"`}, nil
	} else if row[3] != "t" {
		return &buffer.Design{Refusal: fmt.Sprintf("only its owner can keep triggers on it; have an administrator run GRANT %s TO %s", owner, row[5])}, nil
	}
	if kind == "p" {
		strangers, err := tables.Texts(ctx, c, strangerSQL, w.Table.SQL)
		if err != nil {
			return nil, err
		} else if len(strangers) > 0 {
			const refusal = "another role owns one of its partitions; have an administrator run ALTER TABLE %s OWNER TO %s"
			return &buffer.Design{Refusal: fmt.Sprintf(refusal, strangers[0][0], owner)}, nil
		}
	}
	d := designer{Watch: w, related: row[1] == "t", doubtful: row[2] == "t", partitioned: kind == "p"}
	d.Compatible, d.Atomic = true, true
	d.SetUp = makeFunction(w, owner)
	if isNarrow(w) {
		// The buffer's own trigger calls the other.
		d.SetUp = append(d.SetUp, makeFunction(&buffer.Watch{Buffer: w.Buffer, Pipeline: w.Pipeline, Rows: w.Rows}, owner)...)
	}
	if row[6] == "t" {
		d.Doubts = []string{fmt.Sprintf(hiddenDoubt, row[5])}
	}
	d.addWrites()
	switch {
	case d.partitioned:
		leaves, err := tables.Texts(ctx, c, leavesSQL, w.Table.SQL)
		if err != nil {
			return nil, err
		}
		for _, leaf := range leaves {
			d.addTruncation("BEFORE", sdk.OpDelete, quote(leaf[0])+"."+quote(leaf[1]))
		}
	case w.Versioned:
		d.addTruncation("BEFORE", sdk.OpDelete, w.Table.SQL)
	default:
		d.addTruncation("AFTER", sdk.OpTruncate, w.Table.SQL)
	}
	return &d.Design, nil
}

// makeFunction lets only a table's owner call it, who needs that to add a partition.
func makeFunction(w *buffer.Watch, owner string) []string {
	name := functionName(w) + "()"
	return []string{function(w), "REVOKE ALL ON FUNCTION " + name + " FROM PUBLIC", "GRANT EXECUTE ON FUNCTION " + name + " TO " + owner}
}

func (c *conn) GuardBuffer(w *buffer.Watch) *buffer.Design {
	d := designer{Watch: w, Design: buffer.Design{Atomic: true}}
	d.addTruncation("AFTER", sdk.OpTruncate, w.Buffer.SQL)
	return &d.Design
}

// A designer gathers a table's triggers.
type designer struct {
	*buffer.Watch
	buffer.Design
	related, doubtful, partitioned bool
}

func (d *designer) addWrites() {
	// Only a row trigger pairs an update's old and new rows.
	ages := map[sdk.Op]string{sdk.OpInsert: "NEW", sdk.OpDelete: "OLD"}
	for _, op := range buffer.Events {
		call := d.call(op, d.partitioned && op != sdk.OpDelete)
		if d.related || ages[op] == "" {
			d.add("AFTER", op, d.Table.SQL, "FOR EACH ROW"+call)
			continue
		}
		d.add("AFTER", op, d.Table.SQL, "REFERENCING "+ages[op]+" TABLE AS xflow_rows FOR EACH STATEMENT WHEN (NOT "+asReplica+")"+call)
		d.add("AFTER", op, d.Table.SQL, "FOR EACH ROW WHEN "+asReplica+call)
	}
}

// addTruncation has a truncation of a table logged as op.
func (d *designer) addTruncation(when string, op sdk.Op, on string) {
	d.add(when, sdk.OpTruncate, on, "FOR EACH STATEMENT"+d.call(op, false))
}

// call returns the end of a trigger that logs op, with its partition's file if placed is set.
func (d *designer) call(op sdk.Op, placed bool) string {
	if d.doubtful && op != sdk.OpTruncate {
		op |= buffer.Doubtful
	}
	arguments := fmt.Sprintf("'%s', '%d', 'xflow.depth_%s%[1]s'", d.Tag, op, d.Prefix)
	if placed {
		arguments += ", 'file'"
	}
	return " EXECUTE FUNCTION " + functionName(d.Watch) + "(" + arguments + ")"
}

func (d *designer) add(when string, event sdk.Op, on, tail string) {
	name := d.Name(event.String(), when+tail+function(d.Watch))
	d.Triggers = append(d.Triggers, buffer.Trigger{Name: name, On: on, Vital: true, Create: []string{
		fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s %s", name, when, event, on, tail), "ALTER TABLE " + on + " ENABLE ALWAYS TRIGGER " + name,
	}})
}

// triggersSQL leaves out the copies that partitions are given, but counts a trigger as disabled if
// one of those is. ENABLE TRIGGER ALL leaves it firing only in some sessions, which counts too.
const triggersSQL = `SELECT tgname, n.nspname, c.relname,
		tgenabled <> 'A' OR (relkind = 'p' AND tgname IN (SELECT tgname FROM pg_trigger WHERE tgparentid <> 0 AND tgenabled <> 'A')),
		pg_has_role(relowner, 'USAGE')
	FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE starts_with(tgname::text, ?) AND tgparentid = 0`

func (c *conn) Triggers(ctx context.Context, prefix string) (list []buffer.Installed, err error) {
	rows, err := tables.Texts(ctx, c, triggersSQL, prefix)
	for _, row := range rows {
		on := quote(row[1]) + "." + quote(row[2])
		list = append(list, buffer.Installed{
			Name: row[0], On: on, Drop: "DROP TRIGGER IF EXISTS " + quote(row[0]) + " ON " + on, Disabled: row[3] == "t", Foreign: row[4] != "t",
		})
	}
	return list, err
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
