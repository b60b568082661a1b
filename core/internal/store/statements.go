package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

// mostStatements is more than the store has, but for those that are built for one use.
const mostStatements = 128

// openDB returns a database whose connections keep their statements. Parsing is most of what a small one costs.
func openDB(dsn string) (*sql.DB, error) {
	connector, err := sqlite.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(cachingConnector{connector}), nil
}

type cachingConnector struct{ driver.Connector }

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &cachingConn{sqliteConn: conn.(sqliteConn), idle: map[string]statement{}}, nil
}

// A sqliteConn is all that database/sql uses of the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A cachingConn keeps only the statements that have parameters. That leaves out a PRAGMA, which may act as it is parsed.
type cachingConn struct {
	sqliteConn
	// idle has those that are not running, by their text.
	idle map[string]statement
}

func (c *cachingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		return c.sqliteConn.ExecContext(ctx, query, nil)
	}
	s, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	result, err := s.ExecContext(ctx, args)
	return result, c.put(query, s, err)
}

func (c *cachingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if len(args) == 0 {
		return c.sqliteConn.QueryContext(ctx, query, nil)
	}
	s, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := s.QueryContext(ctx, args)
	if err != nil {
		return nil, c.put(query, s, err)
	}
	return &cachedRows{Rows: rows, conn: c, query: query, statement: s}, nil
}

func (c *cachingConn) take(ctx context.Context, query string) (statement, error) {
	if s, ok := c.idle[query]; ok {
		delete(c.idle, query)
		return s, nil
	}
	s, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.(statement), nil
}

// put keeps a statement, unless it has failed or is not needed. It returns the failure.
func (c *cachingConn) put(query string, s statement, failure error) error {
	if failure != nil || c.idle[query] != nil || len(c.idle) == mostStatements {
		// Closing can only repeat the failure.
		_ = s.Close()
		return failure
	}
	c.idle[query] = s
	return nil
}

func (c *cachingConn) Close() error {
	var errs []error
	for _, s := range c.idle {
		errs = append(errs, s.Close())
	}
	clear(c.idle)
	return errors.Join(append(errs, c.sqliteConn.Close())...)
}

// cachedRows give their statement back when they are closed.
type cachedRows struct {
	driver.Rows
	conn      *cachingConn
	query     string
	statement statement
}

func (r *cachedRows) Close() error { return r.conn.put(r.query, r.statement, r.Rows.Close()) }
