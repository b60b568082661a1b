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
	"regexp"
	"slices"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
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
	session
	path string
	file fs.FileInfo
	mode tables.Mode
	// marked is set if the transaction has a row in the marker table.
	marked bool
}

func connect(path string, create bool) (tables.Conn, error) {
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
	opened, err := new(sqlite.Driver).Open(uri.String())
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
	return c.run(ctx, "BEGIN IMMEDIATE")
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

// checkDeferred stands in for a way to make deferred foreign keys immediate.
func (c *conn) checkDeferred() error {
	if c.mode != tables.WriteEagerly {
		return nil
	}
	broken, _, err := c.Status(sqlite.DBStatusDeferredFKs, false)
	if err == nil && broken > 0 {
		return &tables.Objection{Cause: tables.Reference, Message: "FOREIGN KEY constraint failed"}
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
	rows, err := c.QueryContext(ctx, text, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	fields := make([]driver.Value, len(rows.Columns()))
	row := make([]sdk.Value, len(fields))
	for {
		if err := rows.Next(fields); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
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

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	if s.Key != nil && !s.Upsertable() {
		return tables.ErrRowByRow
	}
	step := max(1, valuesPerInsert/len(s.Columns))
	whole := len(s.Rows) - len(s.Rows)%step
	if err := c.insert(ctx, s, s.Rows[:whole], step); err != nil {
		return classify(err)
	}
	if err := c.insert(ctx, s, s.Rows[whole:], len(s.Rows)-whole); err != nil {
		return classify(err)
	}
	return c.checkDeferred()
}

// insert writes rows with one statement that takes step of them at a time.
func (c *conn) insert(ctx context.Context, s *tables.Set, rows [][]sdk.Value, step int) error {
	if len(rows) == 0 {
		return nil
	}
	tuple := ",(" + strings.Repeat(",?", len(s.Columns))[1:] + ")"
	text := "INSERT INTO " + s.Table.SQL + " (" + tables.List(s.Columns) + ") VALUES " + strings.Repeat(tuple, step)[1:]
	if assigned := s.Assigned(); s.Key != nil && len(assigned) == 0 {
		text += " ON CONFLICT (" + tables.List(s.Key) + ") DO NOTHING"
	} else if s.Key != nil {
		text += " ON CONFLICT (" + tables.List(s.Key) + ") DO UPDATE SET " +
			tables.Join(assigned, ", ", func(c *tables.Column) string { return c.SQL + " = excluded." + c.SQL })
	}
	statement, err := c.Prepare(text)
	if err != nil {
		return err
	}
	defer statement.Close()
	args := make([]driver.NamedValue, 0, step*len(s.Columns))
	for chunk := range slices.Chunk(rows, step) {
		args = args[:0]
		for _, row := range chunk {
			for i, v := range row {
				args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: stored(s.Columns[i], v)})
			}
		}
		if _, err := statement.(driver.StmtExecContext).ExecContext(ctx, args); err != nil {
			return err
		}
	}
	return nil
}

var (
	decoration      = regexp.MustCompile(`^constraint failed: | \(\d+\)$`)
	columnInMessage = regexp.MustCompile(`^(?:UNIQUE|NOT NULL) constraint failed: [^,]*\.([^,.]*)$`)
)

// classify turns SQLite's refusal of data into an objection.
func classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	o := &tables.Objection{Message: decoration.ReplaceAllString(e.Error(), "")}
	switch primary := e.Code() & 0xff; {
	// ON DELETE RESTRICT fails as a trigger does.
	case e.Code() == codes.SQLITE_CONSTRAINT_FOREIGNKEY || (e.Code() == codes.SQLITE_CONSTRAINT_TRIGGER && strings.HasPrefix(o.Message, "FOREIGN KEY")):
		o.Cause = tables.Reference
	case e.Code() == codes.SQLITE_CONSTRAINT_UNIQUE || e.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY:
		o.Cause = tables.Clash
	case primary != codes.SQLITE_CONSTRAINT && primary != codes.SQLITE_MISMATCH && primary != codes.SQLITE_TOOBIG:
		return err
	}
	if m := columnInMessage.FindStringSubmatch(o.Message); m != nil {
		o.Column = m[1]
	}
	return o
}
