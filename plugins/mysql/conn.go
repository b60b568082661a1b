package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// setUp makes the server refuse what it cannot store, but for zero dates and an
// id of 0, which it can. Literals rely on its character set and on backslash escapes.
const setUp = `SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
	sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
	sql_safe_updates = 0, sql_select_limit = 18446744073709551615, net_write_timeout = 3600`

// statementSize is where a statement of many rows ends.
const statementSize = 1 << 20

// session is what the driver's connections can do.
type session interface {
	driver.Conn
	driver.Pinger
	driver.ExecerContext
	driver.ConnPrepareContext
}

type conn struct {
	session
	mariaDB   bool
	maxPacket int
	buffer    []byte
}

func connect(ctx context.Context, config *mysql.Config) (tables.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the address again
	}
	if err != nil {
		return nil, fmt.Errorf("connect to MySQL at %s: %w", config.Addr, err)
	}
	c := &conn{session: opened.(session), maxPacket: statementSize}
	if err := c.setUp(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the session: %w", err), c.Close())
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context) error {
	if _, err := c.run(ctx, setUp); err != nil {
		return err
	}
	// A load must see what has been committed since it began, and take no locks on gaps.
	if _, err := c.run(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	// Older servers cannot set this for a session, and give a TIMESTAMP that they create a default.
	_, _ = c.run(ctx, "SET explicit_defaults_for_timestamp = 1")
	rows, err := tables.Texts(ctx, c, "SELECT version(), @@max_allowed_packet")
	if err == nil {
		c.mariaDB = strings.Contains(rows[0][0], "MariaDB")
		c.maxPacket, err = strconv.Atoi(rows[0][1])
	}
	return err
}

func (c *conn) Alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return c.Ping(ctx) == nil
}

// checkSize spares the connection, which the server would drop.
func (c *conn) checkSize(statement string) error {
	const overhead = 16
	if len(statement)+overhead > c.maxPacket {
		return &tables.Objection{Message: fmt.Sprintf("it takes %d bytes, and the server's max_allowed_packet is %d", len(statement), c.maxPacket)}
	}
	return nil
}

func (c *conn) run(ctx context.Context, statement string) (int64, error) {
	if err := c.checkSize(statement); err != nil {
		return 0, err
	}
	result, err := c.ExecContext(ctx, statement, nil)
	if err != nil {
		return 0, classify(err)
	}
	return result.RowsAffected()
}

func (c *conn) Begin(ctx context.Context, m tables.Mode) error {
	statement := "START TRANSACTION"
	if m == tables.ReadOnly {
		statement += " READ ONLY"
	}
	_, err := c.run(ctx, statement)
	return err
}

func (c *conn) Commit(ctx context.Context) error {
	_, err := c.run(ctx, "COMMIT")
	return err
}

func render(s *tables.SQL) string {
	return s.Render(func(dst []byte, i int) []byte { return appendLiteral(dst, s.Args[i].Column, s.Args[i].Value) })
}

func (c *conn) Exec(ctx context.Context, s *tables.SQL) (int64, error) { return c.run(ctx, render(s)) }

// read uses a prepared statement, because plain ones give a FLOAT only six digits.
func (c *conn) read(ctx context.Context, query string, f func(driver.Rows) error) error {
	if err := c.checkSize(query); err != nil {
		return err
	}
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return classify(err)
	}
	defer statement.Close()
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, nil)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	return f(rows)
}

func (c *conn) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	return c.read(ctx, render(s), func(rows driver.Rows) error {
		fields := make([]driver.Value, len(rows.Columns()))
		if columns != nil && len(fields) != len(columns) {
			return errors.New("the columns changed while they were read")
		}
		row, buffer := make([]sdk.Value, len(fields)), []byte(nil)
		for plain := (&tables.Column{Column: sdk.Column{Type: sdk.TypeText}}); ; buffer = buffer[:0] {
			if err := rows.Next(fields); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return classify(err)
			}
			for i, field := range fields {
				column := plain
				if columns != nil {
					column = columns[i]
				}
				row[i], buffer = readValue(buffer, column, field)
			}
			if err := each(row); err != nil {
				return err
			}
		}
	})
}
