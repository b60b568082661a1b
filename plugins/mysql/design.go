package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// largestImage is far below any max_allowed_packet. A larger row is read again by its key.
const largestImage = 256 << 10

// clockSQL gives an entry's clock.
const clockSQL = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"

// A rowTrigger is the parts of the trigger for one operation on a table's rows.
type rowTrigger struct {
	event, table, pipeline string
	// key and images store each value after its length. length is the size of the long values.
	key, images, length string
	// toUTC and fromUTC go around the reading of the values.
	toUTC, fromUTC string
	// declare and check are for a change that may not have happened, and may be empty.
	declare, check string
	// store writes the entry.
	store string
}

// body returns what follows the trigger's name, which is a hash of it. If a column has gone
// or changed, the handler leaves the images null, and the application's write goes on.
func (t rowTrigger) body() string {
	return t.event + ` ON ` + t.table + ` FOR EACH ROW
BEGIN
	DECLARE xflow_key, xflow_images LONGBLOB;
	DECLARE xflow_zone VARCHAR(64) CHARACTER SET utf8mb4;
	DECLARE xflow_trail BLOB DEFAULT @xflow_trail;` + t.declare + `
	IF xflow_trail IS NULL OR LOCATE(_binary'` + t.pipeline + `', xflow_trail) = 0 THEN
		` + t.toUTC + `
		BEGIN
			DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
			SET xflow_key = CONCAT(` + t.key + `);
			SET xflow_images = IF(` + t.length + ` < ` + strconv.Itoa(largestImage) + `, CONCAT(` + t.images + `), NULL);` + t.check + `
		END;
		` + t.fromUTC + `
		` + t.store + `
	END IF;
END`
}

// ignoredSQL is for MariaDB, which fires triggers for a row that UPDATE IGNORE has left as it
// was. Only a change to an indexed column can be refused so late, and then the row is looked
// up. The statement has already locked it. If the look-up fails, the entry is doubtful.
const ignoredSQL = `
			IF NOT (%s) THEN
				SET xflow_op = %d;
				SET xflow_op = IF(EXISTS (SELECT 1 FROM %s xflow_row WHERE %s LOCK IN SHARE MODE), NULL, %d);
			END IF;`

// unwrittenSQL is for MariaDB, which shows triggers the present time in an ON UPDATE column
// even if the update changes nothing, and so is not written. Such an entry is doubtful.
const unwrittenSQL = `
			SET xflow_op = IF(NOT (%s) AND %s, %d, xflow_op);`

const (
	stampedSQL = `SELECT column_name FROM information_schema.columns WHERE table_schema = database() AND table_name = ? AND extra LIKE '%on update%'`
	indexedSQL = `SELECT DISTINCT column_name FROM information_schema.statistics
		WHERE table_schema = database() AND table_name = ? AND index_type NOT IN ('FULLTEXT', 'SPATIAL')`
	rowEndSQL = `SELECT data_type FROM information_schema.columns WHERE table_schema = database() AND table_name = ? AND generation_expression = 'ROW END'`
)

// quirks are the ways in which MariaDB misinforms a table's triggers.
type quirks struct {
	// indexed are the columns whose change UPDATE IGNORE may pass over.
	indexed []*tables.Column
	// stamped are the columns with ON UPDATE, whose new value may never have been written.
	stamped []*tables.Column
	// unchecked is set if an excluded column is among them, which no trigger may look at.
	unchecked bool
	// endsRow is set if a delete puts its time in a column of the key before AFTER triggers run.
	endsRow bool
	// doubtful is set if the images lack a transaction's number, or if FOR PORTION OF may
	// log the new parts of a row before the change that made room for them.
	doubtful bool
}

func (c *conn) quirks(ctx context.Context, t *tables.Table) (q quirks, err error) {
	if !c.mariaDB {
		return q, nil
	}
	indexed, err := tables.Texts(ctx, c, indexedSQL, t.Name)
	if err != nil {
		return q, err
	}
	q.indexed = columnsAmong(t, indexed)
	q.unchecked = len(q.indexed) < len(indexed)
	stamped, err := tables.Texts(ctx, c, stampedSQL, t.Name)
	if err != nil {
		return q, err
	}
	q.stamped = columnsAmong(t, stamped)
	rowEnd, err := tables.Texts(ctx, c, rowEndSQL, t.Name)
	if err != nil {
		return q, err
	}
	made, err := tables.Texts(ctx, c, "SHOW CREATE TABLE "+t.SQL)
	if err != nil {
		return q, err
	}
	definition := strings.ReplaceAll(made[0][1], "PERIOD FOR SYSTEM_TIME", "")
	q.endsRow = len(rowEnd) > 0 && rowEnd[0][0] == "timestamp"
	q.doubtful = (len(rowEnd) > 0 && !q.endsRow) || strings.Contains(definition, "\n  PERIOD FOR ")
	return q, nil
}

// columnsAmong returns those of a table's columns that a query has named.
func columnsAmong(t *tables.Table, names [][]string) (columns []*tables.Column) {
	for _, column := range t.Columns {
		if slices.ContainsFunc(names, func(row []string) bool { return row[0] == column.Name }) {
			columns = append(columns, column)
		}
	}
	return columns
}

// unwrittenCheck returns the statement that doubts an update in which only stamped columns have changed, if there are any.
func (q quirks) unwrittenCheck(t *tables.Table) string {
	if q.stamped == nil {
		return ""
	}
	others := []string{"TRUE"}
	for _, c := range t.Columns {
		if !c.Generated && !slices.Contains(q.stamped, c) {
			others = append(others, sameAsOld("NEW", c.SQL))
		}
	}
	stamps := tables.Join(q.stamped, " AND ", func(c *tables.Column) string { return sameAsOld("NEW", c.SQL) })
	return fmt.Sprintf(unwrittenSQL, stamps, strings.Join(others, " AND "), sdk.OpUpdate|buffer.Doubtful)
}

func (c *conn) Design(ctx context.Context, w *buffer.Watch) (*buffer.Design, error) {
	q, err := c.quirks(ctx, w.Table)
	if err != nil {
		return nil, err
	}
	d := new(buffer.Design)
	if w.Inlet {
		d.SetUp = []string{createInletSQL(w)}
	}
	for _, op := range buffer.Events {
		d.Triggers = append(d.Triggers, newTrigger(w, op.String(), w.Table.SQL, c.rowTrigger(w, op, q).body()))
	}
	f, err := c.family(ctx, w.Table)
	if err != nil {
		return nil, err
	}
	d.Triggers = append(d.Triggers, c.cascadeTriggers(w, f)...)
	for _, key := range f.abroad {
		d.Warnings = append(d.Warnings, fmt.Sprintf("foreign key %q cascades from %q in another database, and MySQL fires no trigger for that; "+
			"give each target the same foreign key, or mend it with xflow verify --repair", key.name, key.parent))
	}
	return d, nil
}

func newTrigger(w *buffer.Watch, event, on, body string) buffer.Trigger {
	name := w.Name(event, body)
	return buffer.Trigger{Name: name, On: on, Create: []string{"CREATE TRIGGER " + name + " " + body}}
}

// inUTC returns the statements that go around the reading of some columns. The text of
// a TIMESTAMP is in the writer's zone, where an hour of each year has two meanings.
func inUTC(columns []*tables.Column) (before, after string) {
	if slices.ContainsFunc(columns, func(c *tables.Column) bool { return strings.HasPrefix(c.Native, code+":timestamp") }) {
		return "SET xflow_zone = @@session.time_zone; SET time_zone = '+00:00';", "SET time_zone = xflow_zone;"
	}
	return "", ""
}

// sameAsOld returns the condition that a column of a row equals the old row's, both by its type and byte for byte.
func sameAsOld(row, column string) string {
	return fmt.Sprintf("%[1]s.%[2]s <=> OLD.%[2]s AND CAST(%[1]s.%[2]s AS BINARY) <=> CAST(OLD.%[2]s AS BINARY)", row, column)
}

func (c *conn) rowTrigger(w *buffer.Watch, op sdk.Op, q quirks) rowTrigger {
	t := w.Table
	long := slices.DeleteFunc(slices.Clone(t.Columns), func(c *tables.Column) bool {
		return c.Precision > 0 || (c.Type != sdk.TypeText && c.Type != sdk.TypeBytes && c.Type != sdk.TypeJSON)
	})
	lengths := buffer.Fields(op, long, func(field string, _ *tables.Column) string { return " + IFNULL(LENGTH(" + field + "), 0)" })
	trigger := rowTrigger{
		event: "AFTER " + op.String(), table: t.SQL, pipeline: w.Pipeline,
		key:    strings.Join(buffer.Fields(op, t.Key(), c.storedField), ", "),
		images: strings.Join(buffer.Fields(op, t.Columns, c.storedField), ", "),
		length: "0" + strings.Join(lengths, ""),
	}
	trigger.toUTC, trigger.fromUTC = inUTC(t.Columns)
	sure, doubtful := strconv.Itoa(int(op)), strconv.Itoa(int(op|buffer.Doubtful))
	switch {
	case op == sdk.OpDelete && q.endsRow:
		trigger.event = "BEFORE " + op.String()
		trigger.store = storeRow(w, doubtful)
	case q.doubtful, op == sdk.OpUpdate && q.unchecked:
		trigger.store = storeRow(w, doubtful)
	case op == sdk.OpUpdate && q.indexed != nil:
		asOld := func(row string) string {
			return tables.Join(q.indexed, " AND ", func(c *tables.Column) string { return sameAsOld(row, c.SQL) })
		}
		byKey := tables.Join(t.Key(), " AND ", func(c *tables.Column) string { return "xflow_row." + c.SQL + " = OLD." + c.SQL })
		trigger.declare = "\n\tDECLARE xflow_op TINYINT DEFAULT " + sure + ";"
		trigger.check = q.unwrittenCheck(t) + fmt.Sprintf(ignoredSQL, asOld("NEW"), op|buffer.Doubtful, t.SQL, byKey+" AND ("+asOld("xflow_row")+") IS TRUE", op)
		trigger.store = "IF xflow_op IS NOT NULL THEN " + storeRow(w, "xflow_op") + " END IF;"
	default:
		trigger.store = storeRow(w, sure)
	}
	return trigger
}

// storeRow returns the statement that writes a row trigger's entry, with an expression for its op.
func storeRow(w *buffer.Watch, op string) string {
	return insertEntry(w, movedColumns, "'"+w.Tag+"', "+op+",\n\t\t\t"+clockSQL+", xflow_trail, IFNULL(LENGTH(xflow_images), 1000), xflow_key, xflow_images")
}
