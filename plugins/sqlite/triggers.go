package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	_ buffer.Conn   = (*conn)(nil)
	_ buffer.Serial = (*conn)(nil)
)

// Rows wider or larger than these are read again by their keys.
const widestImage, largestImage = 400, 1 << 20

// CreateBuffer leaves the values to columns v1, v2 and so on, which are added as tables
// need them. Having no type they keep every value exactly, as no text would in all
// the versions of SQLite that applications run the triggers in.
func (c *conn) CreateBuffer(ctx context.Context, name string) error {
	return c.run(ctx, "CREATE TABLE "+quote(name)+` (seq INTEGER PRIMARY KEY AUTOINCREMENT, tbl TEXT, op INTEGER, clock INTEGER,
		trail TEXT, stamps TEXT, txn INTEGER, items INTEGER DEFAULT 1, size INTEGER, whole INTEGER)`)
}

func (c *conn) DropBuffer(ctx context.Context, r tables.Ref) error {
	statements, err := c.dropSeals(ctx, r)
	if err != nil {
		return err
	}
	return c.Alter(ctx, append(statements, "DROP TABLE IF EXISTS "+quote(r.Name+suspectsSuffix), "DROP TABLE "+r.SQL)...)
}

// Mark writes a row that Commit deletes, so no other writer ever sees it.
func (c *conn) Mark(ctx context.Context, trail string) error {
	rows, err := tables.Texts(ctx, c, "SELECT 1 FROM sqlite_schema WHERE name = ?", tables.Marker)
	if c.marked = len(rows) > 0; c.marked {
		_, err = c.ExecContext(ctx, "REPLACE INTO "+tables.Marker+" (rowid, trail) VALUES (1, ?)", []driver.NamedValue{{Ordinal: 1, Value: trail}})
	}
	return err
}

func (c *conn) Alter(ctx context.Context, statements ...string) error {
	return tables.Run(ctx, c, slices.Concat([]string{"BEGIN IMMEDIATE"}, statements, []string{"COMMIT"})...)
}

// Activity implements [buffer.Serial]. A transaction that has read cannot write once another
// has committed, nor while another writes, and SQLite fails it at once whatever its busy timeout.
func (c *conn) Activity(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, "PRAGMA data_version")
	return fmt.Sprint(rows), err
}

func (c *conn) Shape(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, "PRAGMA schema_version")
	return fmt.Sprint(rows), err
}

const (
	// cascadesSQL finds the tables that an update of a key goes on to.
	cascadesSQL = `SELECT s.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) k WHERE s.type = 'table' AND s.sql LIKE '%update%'
		AND k."table" = ? COLLATE NOCASE AND k.on_update NOT IN ('NO ACTION', 'RESTRICT')`
	othersSQL = `SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND instr(name, '` + tables.OwnPrefix + `') <> 1`
	// entrySQL gives an entry's clock and trail.
	entrySQL = `CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, (SELECT trail FROM ` + tables.Marker + `)`
)

// cascadesBack reports whether a foreign key's action, which runs before xflow's trigger,
// may change the updated row again: directly, or through a trigger on another table.
func (c *conn) cascadesBack(ctx context.Context, t *tables.Table) (bool, error) {
	children, err := tables.Texts(ctx, c, cascadesSQL, t.Name)
	if err != nil || len(children) == 0 {
		return false, err
	}
	if slices.ContainsFunc(children, func(row []string) bool { return row[0] == t.Name }) {
		return true, nil
	}
	triggers, err := tables.Texts(ctx, c, othersSQL)
	return slices.ContainsFunc(triggers, func(row []string) bool {
		return neighbour{words: words(row[0])}.writes(t.Name)
	}), err
}

func (c *conn) Design(ctx context.Context, w *buffer.Watch) (*buffer.Design, error) {
	t := w.Table
	shadows, err := c.shadows(ctx)
	if err != nil {
		return nil, err
	}
	if owner := shadows[t.Name]; owner != "" {
		return &buffer.Design{Refusal: fmt.Sprintf(`it holds the data of virtual table %q, which a trigger would break; leave it out of tables, or set mode = "copy"`, owner)}, nil
	}
	neighbours, err := c.neighbours(ctx, w)
	if err != nil {
		return nil, err
	}
	rewritten, err := c.cascadesBack(ctx, t)
	if err != nil {
		return nil, err
	}
	imaged := t.Columns
	if w.KeysOnly || rewritten || len(neighbours) > 0 || len(imaged) > widestImage {
		imaged = nil
	}
	d := &buffer.Design{SetUp: []string{"CREATE TABLE IF NOT EXISTS " + tables.Marker + " (trail TEXT)"}, Compatible: imaged != nil}
	if err := c.widen(ctx, d, w.Buffer.Name, 2*(len(t.Key())+len(imaged))); err != nil {
		return nil, err
	}
	e, err := c.evictions(ctx, w)
	if err != nil {
		return nil, err
	}
	if e != nil {
		d.SetUp = append(d.SetUp, "CREATE TABLE IF NOT EXISTS "+e.table()+" (tbl TEXT)")
		if err := c.widen(ctx, d, w.Buffer.Name+suspectsSuffix, e.width()); err != nil {
			return nil, err
		}
	}
	add := func(event, suffix, statements string) {
		body := fmt.Sprintf("%s ON %s WHEN NOT EXISTS (SELECT 1 FROM %s WHERE instr(trail, '%s')) BEGIN\n%s\nEND", event, t.SQL, tables.Marker, w.Pipeline, statements)
		name := w.Name(suffix, body+newestAfter(neighbours))
		d.Triggers = append(d.Triggers, buffer.Trigger{Name: name, On: t.SQL, Create: append([]string{"CREATE TRIGGER " + name + " " + body}, seal(w)...)})
	}
	for _, op := range buffer.Events {
		statements := store(w, op, imaged)
		if e != nil && op != sdk.OpDelete {
			add("BEFORE "+e.event(op), op.String()+"_before", e.note(op))
			statements = e.report(op) + statements
		}
		add("AFTER "+op.String(), op.String(), statements)
	}
	return d, nil
}

func valueColumns(n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = "v" + strconv.Itoa(i+1)
	}
	return strings.Join(names, ", ")
}

// widen has a design give a table n columns for values.
func (c *conn) widen(ctx context.Context, d *buffer.Design, table string, n int) error {
	rows, err := tables.Texts(ctx, c, "SELECT 1 FROM pragma_table_info(?) WHERE name GLOB 'v[0-9]*'", table)
	for i := len(rows); i < n; i++ {
		d.SetUp = append(d.SetUp, fmt.Sprintf("ALTER TABLE %s ADD COLUMN v%d", quote(table), i+1))
	}
	return err
}

// store returns the statement that writes an entry: the keys, and then any images.
func store(w *buffer.Watch, op sdk.Op, imaged []*tables.Column) string {
	values := buffer.Fields(op, w.Table.Key(), func(field string, _ *tables.Column) string { return field })
	whole, size := "0", "100"
	if imaged != nil {
		whole = "xflow_size < " + strconv.Itoa(largestImage)
		size += strings.Join(buffer.Fields(op, imaged, func(field string, _ *tables.Column) string { return " + ifnull(length(" + field + "), 0)" }), "")
		values = append(values, buffer.Fields(op, imaged, func(field string, _ *tables.Column) string { return "CASE WHEN " + whole + " THEN " + field + " END" })...)
	}
	return fmt.Sprintf("INSERT INTO %s (tbl, op, clock, trail, size, whole, %s) SELECT '%s', %d, %s, xflow_size, %s, %s FROM (SELECT %s AS xflow_size);",
		w.Buffer.SQL, valueColumns(len(values)), w.Tag, op, entrySQL, whole, strings.Join(values, ", "), size)
}

func (c *conn) Changes(e *buffer.Entry, t *tables.Table, trusted bool) ([]buffer.Change, error) {
	flag, _ := e.Data[0].Int()
	values, whole := e.Data[1:], trusted && flag == 1
	if keys := len(t.Key()); whole && e.Op == sdk.OpUpdate {
		values = values[2*keys:]
	} else if whole {
		values = values[keys:]
	}
	return buffer.ReadFields(e.Op, t, whole, func(column *tables.Column) (v sdk.Value, ok bool) {
		if len(values) == 0 {
			return v, false
		}
		v, values = values[0], values[1:]
		// A primary key may be null, and then finds no row.
		return asDeclared(column, v), whole || !v.IsNull()
	})
}
