package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	_ buffer.Conn     = (*conn)(nil)
	_ capture.Adviser = (*conn)(nil)
)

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
	c.inlets = nil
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
	changes, err := buffer.ReadFields(e.Op, t, whole, func(column *tables.Column) (v sdk.Value, ok bool) {
		digits, rest, found := bytes.Cut(text, []byte(":"))
		text = rest
		if len(digits) == 0 {
			return sdk.Null(), found
		}
		size, err := strconv.Atoi(string(digits))
		if err != nil || size < 0 || size > len(rest) {
			return v, false
		}
		field := rest[:size]
		text = rest[size:]
		switch {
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
	for i := range changes {
		changes[i].Unsure = e.Doubtful
	}
	return changes, err
}

const installedSQL = `SELECT trigger_name, event_object_table, locate('` + tickSQL + `', action_statement) > 0
	FROM information_schema.triggers WHERE event_object_schema = database()`

// Triggers reports those whose inlet has been dropped as disabled, since what it held is lost.
func (c *conn) Triggers(ctx context.Context, prefix string) (list []buffer.Installed, err error) {
	rows, err := tables.Texts(ctx, c, installedSQL)
	if err != nil {
		return nil, err
	}
	c.inlets = nil
	bufferName := tables.BufferPrefix + strings.TrimSuffix(strings.TrimPrefix(prefix, tables.OwnPrefix), "_")
	inlets, err := c.inletsOf(ctx, bufferName)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		rest, ours := strings.CutPrefix(row[0], prefix)
		if !ours {
			continue
		}
		tag, _, _ := strings.Cut(rest, "_")
		_, hasInlet := tables.Named(inlets, inletName(bufferName, tag))
		list = append(list, buffer.Installed{Name: row[0], On: quote(row[1]), Drop: "DROP TRIGGER IF EXISTS " + quote(row[0]), Disabled: row[2] == "1" && !hasInlet})
	}
	return list, nil
}

// account returns the session's database and account, as a GRANT names them.
func (c *conn) account(ctx context.Context) (database, user string, err error) {
	rows, err := tables.Texts(ctx, c, "SELECT database(), current_user()")
	if err != nil {
		return "", "", err
	}
	at := strings.LastIndexByte(rows[0][1], '@')
	return quote(rows[0][0]), quote(rows[0][1][:at]) + "@" + quote(rows[0][1][at+1:]), nil
}

// Advise implements [capture.Adviser].
func (c *conn) Advise(ctx context.Context, err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
	case e.Number == lockTimeout:
		return fmt.Errorf("%w; a long transaction is using the table, and xflow will try again", err)
	case e.Number == 1419:
		return fmt.Errorf("%w; have an administrator run SET GLOBAL log_bin_trust_function_creators = 1", err)
	case e.Number == 1142 || e.Number == 1044:
		if database, user, failure := c.account(ctx); failure == nil {
			return fmt.Errorf("%w; have an administrator run GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, TRIGGER ON %s.* TO %s", err, database, user)
		}
	}
	return err
}
