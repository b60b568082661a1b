package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/binlog"
	"github.com/xflow-etl/xflow/sdk"
)

// idleWriteSeconds is how long the server keeps a transaction's locks for a client that has vanished.
const idleWriteSeconds = "600"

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
	tables.CommonSyntax
	session
	socket *watchdog.Conn
	// id is the session's connection_id().
	id      string
	mariaDB bool
	// server is the way to more connections, for reading the log.
	server binlog.Server
	// zeroDates is a source's setting.
	zeroDates zeroDates
	// writing is set within a transaction that may write.
	writing   bool
	maxPacket int
	buffer    []byte
	// inlets is what [conn.inletsOf] remembers.
	inlets map[string][]tables.Ref
}

func (c *conn) Close() error {
	if c.writing {
		c.socket.Abandon()
	}
	return c.session.Close()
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
		return &tables.Violation{Message: fmt.Sprintf("it takes %d bytes, and the server's max_allowed_packet is %d", len(statement), c.maxPacket)}
	}
	return nil
}

func (c *conn) run(ctx context.Context, statement string) (int64, error) {
	if err := c.checkSize(statement); err != nil {
		return 0, err
	}
	result, err := c.ExecContext(ctx, statement, nil)
	if err != nil {
		return 0, classify(c.socket.Explain(err))
	}
	return result.RowsAffected()
}

func (c *conn) Begin(ctx context.Context, m tables.Mode) error {
	if m == tables.ReadOnly {
		return tables.Run(ctx, c, "START TRANSACTION READ ONLY")
	}
	c.writing = true
	if c.mariaDB {
		return tables.Run(ctx, c, "START TRANSACTION")
	}
	// MySQL has no timeout for transactions alone.
	return tables.Run(ctx, c, "SET wait_timeout = "+idleWriteSeconds, "START TRANSACTION")
}

func (c *conn) Commit(ctx context.Context) error {
	if err := tables.Run(ctx, c, "COMMIT"); err != nil {
		return err
	}
	wrote := c.writing
	c.writing = false
	if wrote && !c.mariaDB {
		// The commit stands whatever becomes of this, and the next statement reports a fault.
		_, _ = c.run(ctx, "SET wait_timeout = DEFAULT")
	}
	return nil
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
		return classify(c.socket.Explain(err))
	}
	defer statement.Close()
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, nil)
	if err != nil {
		return classify(c.socket.Explain(err))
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
				return classify(c.socket.Explain(err))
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
