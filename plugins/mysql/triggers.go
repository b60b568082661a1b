package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/fit"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ buffer.Conn = (*conn)(nil)

// largestImage is far below any max_allowed_packet. A larger row is read again by its key.
const largestImage = 256 << 10

const lockTimeout = 1205

func (c *conn) CreateBuffer(ctx context.Context, name string) error {
	return tables.Run(ctx, c, "CREATE TABLE "+quote(name)+` (seq BIGINT AUTO_INCREMENT PRIMARY KEY, tbl VARBINARY(32), op TINYINT, clock BIGINT,
		trail BLOB, stamps BLOB, txn BIGINT, items INT DEFAULT 1, size INT, row_key LONGBLOB, images LONGBLOB) ENGINE = InnoDB`)
}

func (c *conn) DropBuffer(ctx context.Context, r tables.Ref) error {
	return tables.Run(ctx, c, "DROP TABLE "+r.SQL)
}

// DeleteByKey implements [buffer.Deleter]. For a list after IN, the server may scan, and lock what it passes.
func (c *conn) DeleteByKey(r tables.Ref, seqs []int64) string {
	list := tables.Join(seqs, " UNION ALL SELECT ", func(seq int64) string { return strconv.FormatInt(seq, 10) + " n" })
	return "DELETE b FROM (SELECT " + list + ") s STRAIGHT_JOIN " + r.SQL + " b FORCE INDEX (PRIMARY) ON b.seq = s.n"
}

// Mark lasts as long as the session, which only a load uses.
func (c *conn) Mark(ctx context.Context, trail string) error {
	_, err := c.Exec(ctx, tables.Statement("SET @xflow_trail = ").Value(nil, sdk.Text(trail)))
	return err
}

// Alter first looks for a moment when the table is free, which only MariaDB can do. While
// it waits in line, a transaction that has read the table and then writes it is a deadlock's victim.
func (c *conn) Alter(ctx context.Context, statements ...string) (err error) {
	const tries, pause = 400, 5 * time.Millisecond
	busy := func() bool {
		e, ok := errors.AsType[*mysql.MySQLError](err)
		return ok && e.Number == lockTimeout
	}
	for _, statement := range statements {
		for try := 0; c.mariaDB && try < tries; try++ {
			if err = tables.Run(ctx, c, "SET lock_wait_timeout = 0", statement); !busy() {
				break
			}
			time.Sleep(pause)
		}
		if !c.mariaDB || busy() {
			err = tables.Run(ctx, c, "SET lock_wait_timeout = 2", statement)
		}
		if err != nil {
			return err
		}
	}
	return tables.Run(ctx, c, "SET lock_wait_timeout = DEFAULT")
}

// triggerSQL stores each value after its length. If a column has gone or changed, the
// handler leaves the images null, and the application's write goes on.
const triggerSQL = `AFTER %[1]s ON %[2]s FOR EACH ROW
BEGIN
	DECLARE xflow_key, xflow_images LONGBLOB;
	DECLARE xflow_zone VARCHAR(64) CHARACTER SET utf8mb4;
	DECLARE xflow_trail BLOB DEFAULT @xflow_trail;
	IF xflow_trail IS NULL OR LOCATE(_binary'%[3]s', xflow_trail) = 0 THEN
		%[4]s
		BEGIN
			DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
			SET xflow_key = CONCAT(%[5]s);
			SET xflow_images = IF(%[6]s < %[7]d, CONCAT(%[8]s), NULL);
		END;
		%[9]s
		INSERT INTO %[10]s (tbl, op, clock, trail, size, row_key, images) VALUES ('%[11]s', %[12]d,
			TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), xflow_trail, IFNULL(LENGTH(xflow_images), 1000), xflow_key, xflow_images);
	END IF;
END`

const cascadesSQL = `SELECT constraint_name, referenced_table_name FROM information_schema.referential_constraints
	WHERE constraint_schema = database() AND table_name = ? AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))`

func (c *conn) Design(ctx context.Context, w *buffer.Watch) (*buffer.Design, error) {
	t, d := w.Table, new(buffer.Design)
	// The text of a TIMESTAMP is in the writer's zone, where an hour of each year has two meanings.
	var toUTC, fromUTC string
	if slices.ContainsFunc(t.Columns, func(c *tables.Column) bool { return strings.HasPrefix(c.Native, code+":timestamp") }) {
		toUTC, fromUTC = "SET xflow_zone = @@session.time_zone; SET time_zone = '+00:00';", "SET time_zone = xflow_zone;"
	}
	long := slices.DeleteFunc(slices.Clone(t.Columns), func(c *tables.Column) bool {
		return c.Precision > 0 || (c.Type != sdk.TypeText && c.Type != sdk.TypeBytes && c.Type != sdk.TypeJSON)
	})
	for _, op := range buffer.Events {
		lengths := buffer.Fields(op, long, func(field string, _ *tables.Column) string { return " + IFNULL(LENGTH(" + field + "), 0)" })
		body := fmt.Sprintf(triggerSQL, op, t.SQL, w.Pipeline, toUTC, strings.Join(buffer.Fields(op, t.Key(), c.storedField), ", "),
			"0"+strings.Join(lengths, ""), largestImage, strings.Join(buffer.Fields(op, t.Columns, c.storedField), ", "), fromUTC, w.Buffer.SQL, w.Tag, op)
		name := w.Name(op.String(), body)
		d.Triggers = append(d.Triggers, buffer.Trigger{Name: name, On: t.SQL, Create: []string{"CREATE TRIGGER " + name + " " + body}})
	}
	rows, err := tables.Texts(ctx, c, cascadesSQL, t.Name)
	for _, row := range rows {
		d.Warnings = append(d.Warnings, fmt.Sprintf("foreign key %q cascades from %q, and MySQL fires no trigger for that; "+
			"give each target the same foreign key, or mend it with xflow verify --repair", row[0], row[1]))
	}
	return d, err
}

func (c *conn) storedField(field string, column *tables.Column) string {
	switch {
	case column.Type == sdk.TypeInt || column.Bits != 0:
		field += " + 0"
	case column.Type == sdk.TypeFloat && !c.mariaDB:
		// Any other text of a double is cut to 22 characters.
		field = "CAST(" + field + " * 1e0 AS JSON)"
	case column.Type == sdk.TypeFloat:
		// A FLOAT alone prints six digits.
		field += " * 1e0"
	case column.Type == sdk.TypeText || column.Type == sdk.TypeJSON:
		field = "CONVERT(" + field + " USING utf8mb4)"
	}
	return fmt.Sprintf("IFNULL(CONCAT(LENGTH(CAST(%s AS BINARY)), ':', CAST(%[1]s AS BINARY)), ':')", field)
}

func (c *conn) Changes(e *buffer.Entry, t *tables.Table, trusted bool) ([]buffer.Change, error) {
	text, whole := e.Data[0].Bytes(), trusted && !e.Data[1].IsNull()
	if whole {
		text = e.Data[1].Bytes()
	}
	var room []byte
	return buffer.ReadFields(e.Op, t, whole, func(column *tables.Column) (v sdk.Value, ok bool) {
		digits, rest, found := bytes.Cut(text, []byte(":"))
		if text = rest; len(digits) == 0 {
			return sdk.Null(), found
		}
		size, err := strconv.Atoi(string(digits))
		if err != nil || size < 0 || size > len(rest) {
			return v, false
		}
		field := rest[:size]
		switch text = rest[size:]; {
		case column.Bits != 0:
			return sdk.Raw(column.Type, field), true
		case column.Type == sdk.TypeFloat:
			f, err := strconv.ParseFloat(string(field), 64)
			if strings.HasPrefix(column.Native, code+":float") {
				f = fit.Widen(float32(f))
			}
			return sdk.Float(f), err == nil
		}
		v, room = readValue(room, column, field)
		return v, true
	})
}

func (c *conn) Triggers(ctx context.Context, prefix string) (list []buffer.Installed, err error) {
	rows, err := tables.Texts(ctx, c, "SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE event_object_schema = database()")
	for _, row := range rows {
		if strings.HasPrefix(row[0], prefix) {
			list = append(list, buffer.Installed{Name: row[0], On: quote(row[1]), Drop: "DROP TRIGGER IF EXISTS " + quote(row[0])})
		}
	}
	return list, err
}

const shapeSQL = `SELECT (SELECT sum(crc32(concat_ws(' ', table_name, column_name, column_type, column_key, ordinal_position)))
		FROM information_schema.columns WHERE table_schema = database()),
	(SELECT sum(crc32(concat_ws(' ', trigger_name, event_object_table))) FROM information_schema.triggers WHERE event_object_schema = database())`

func (c *conn) Shape(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, c, shapeSQL)
	return fmt.Sprint(rows), err
}

func (c *conn) Advise(ctx context.Context, err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
	case e.Number == lockTimeout:
		return fmt.Errorf("%w; a long transaction is using the table, and xflow will try again", err)
	case e.Number == 1419:
		return fmt.Errorf("%w; have an administrator run SET GLOBAL log_bin_trust_function_creators = 1", err)
	case e.Number == 1142 || e.Number == 1044:
		if rows, _ := tables.Texts(ctx, c, "SELECT database(), current_user()"); len(rows) > 0 {
			at := strings.LastIndexByte(rows[0][1], '@')
			return fmt.Errorf("%w; have an administrator run GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, TRIGGER ON %s.* TO %s@%s",
				err, quote(rows[0][0]), quote(rows[0][1][:at]), quote(rows[0][1][at+1:]))
		}
	}
	return err
}
