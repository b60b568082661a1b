package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// options leave the journal mode, which belongs to the file's owner, as it is. In the
	// default mode a commit is the journal's removal, which only EXTRA makes durable.
	// On macOS only fullfsync reaches the disk.
	options = "&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_pragma=synchronous(EXTRA)&_pragma=fullfsync(1)&_pragma=cache_size(-32768)"
	// valuesPerInsert is where a statement of many rows ends.
	valuesPerInsert = 1000
)

// session is what the driver's connections can do.
type session interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
	sqlite.DBStatus
}

type conn struct {
	tables.CommonSyntax
	session
	path string
	file fs.FileInfo
	mode tables.Mode
	// marked is set if the transaction has a row in the marker table.
	marked bool
	// skipsTriggers is set once only temporary triggers fire.
	skipsTriggers bool
	// standIns is nil unless the session is a source's.
	standIns *standIns
}

func connect(path string, create bool) (tables.Conn, error) {
	c, err := open(new(sqlite.Driver), path, create)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func open(d *sqlite.Driver, path string, create bool) (*conn, error) {
	mode := "rw"
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, fmt.Errorf("database %s does not exist", path)
		}
		if err := disk.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		mode = "rwc"
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=" + mode + options}
	opened, err := d.Open(uri.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	c := &conn{session: opened.(session), path: path, mode: tables.Write}
	if c.file, err = os.Stat(path); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Alive notices a file that has been replaced, as by a backup.
func (c *conn) Alive(context.Context) bool {
	now, err := os.Stat(c.path)
	return err == nil && os.SameFile(c.file, now)
}

func (c *conn) run(ctx context.Context, script string) error {
	_, err := c.ExecContext(ctx, script, nil)
	return classify(err)
}

func (c *conn) Begin(ctx context.Context, m tables.Mode) error {
	if c.mode = m; m == tables.ReadOnly {
		return c.run(ctx, "PRAGMA query_only = 1; BEGIN")
	}
	if err := c.run(ctx, "BEGIN IMMEDIATE"); err != nil || !c.skipsTriggers {
		return err
	}
	return c.keepCapturing(ctx)
}

func (c *conn) Commit(ctx context.Context) error {
	script := "COMMIT"
	if c.mode == tables.ReadOnly {
		script += "; PRAGMA query_only = 0"
	} else if c.marked {
		script = "DELETE FROM " + tables.Marker + "; COMMIT"
	}
	c.mode, c.marked = tables.Write, false
	err := c.run(ctx, script)
	if err != nil {
		_ = c.run(ctx, "ROLLBACK")
	}
	return err
}

// ForUpdate implements [tables.Syntax]. A transaction that writes has locked the whole database.
func (c *conn) ForUpdate(selectFrom string) (head, tail string) { return selectFrom, "" }

// checkDeferred stands in for a way to make deferred foreign keys immediate.
func (c *conn) checkDeferred() error {
	if c.mode != tables.WriteEagerly {
		return nil
	}
	broken, _, err := c.Status(sqlite.DBStatusDeferredFKs, false)
	if err == nil && broken > 0 {
		return &tables.Violation{Cause: tables.Reference, Message: "FOREIGN KEY constraint failed"}
	}
	return err
}

func render(s *tables.SQL) (string, []driver.NamedValue) {
	args := make([]driver.NamedValue, len(s.Args))
	return s.Render(func(dst []byte, i int) []byte {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: stored(s.Args[i].Column, s.Args[i].Value)}
		return append(dst, '?')
	}), args
}

func (c *conn) Exec(ctx context.Context, s *tables.SQL) (int64, error) {
	text, args := render(s)
	result, err := c.ExecContext(ctx, text, args)
	if err == nil {
		err = c.checkDeferred()
	}
	if err != nil {
		return 0, classify(err)
	}
	return result.RowsAffected()
}

func (c *conn) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	text, args := render(s)
	compared := c.standIns.used()
	rows, err := c.QueryContext(ctx, text, args)
	if err != nil {
		return explainCollation(err)
	}
	defer rows.Close()
	fields := make([]driver.Value, len(rows.Columns()))
	row := make([]sdk.Value, len(fields))
	for {
		switch err := rows.Next(fields); {
		case c.standIns.used() != compared:
			return errStandIn
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		for i, field := range fields {
			if row[i] = byClass(field); columns != nil {
				row[i] = asDeclared(columns[i], row[i])
			}
		}
		if err := each(row); err != nil {
			return err
		}
	}
}
