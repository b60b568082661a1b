package sqlite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// DDL implements [design.Designer].
func (c *conn) DDL() design.Dialect { return builder{c} }

// connectToMemory opens an empty database that has no file.
func connectToMemory() (tables.Conn, error) {
	opened, err := new(sqlite.Driver).Open(":memory:")
	if err != nil {
		return nil, err
	}
	return &conn{session: opened.(session), mode: tables.Write}, nil
}

// A builder is SQLite's [design.Dialect].
type builder struct{ conn *conn }

func (builder) Style() design.Style { return style }

// namedConstraint finds a constraint as xflow writes it. It takes in strings and quoted names, so as to pass over them.
var namedConstraint = regexp.MustCompile("CONSTRAINT `((?:[^`]|``)+)` (CHECK|FOREIGN KEY)|'[^']*'|`[^`]*`")

func (b builder) Objects(ctx context.Context) ([]design.Object, error) {
	rows, err := tables.Texts(ctx, b.conn,
		"SELECT CASE type WHEN 'index' THEN type ELSE 'table' END, tbl_name, name, sql FROM sqlite_schema WHERE type <> 'trigger'")
	objects := design.ObjectsOf(rows)
	for _, row := range rows {
		for _, m := range namedConstraint.FindAllStringSubmatch(row[3], -1) {
			if m[2] != "" {
				objects = append(objects, design.Object{Kind: design.Kind(strings.ToLower(m[2])), Table: row[1], Name: strings.ReplaceAll(m[1], "``", "`")})
			}
		}
	}
	return objects, err
}

// definition returns a table's CREATE TABLE, or "".
func (b builder) definition(ctx context.Context, table tables.Ref) (string, error) {
	rows, err := tables.Texts(ctx, b.conn, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", table.Name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

func (b builder) Marked(ctx context.Context, table tables.Ref, mark string) (bool, error) {
	create, err := b.definition(ctx, table)
	return strings.Contains(create, mark), err
}

func (b builder) Build(ctx context.Context, s design.Step) error {
	if !s.Inline() {
		return tables.Run(ctx, b.conn, s.Statement())
	}
	if err := b.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := b.addClause(ctx, s); err != nil {
		// SQLite may have rolled back by itself.
		_ = b.conn.run(ctx, "ROLLBACK")
		return errors.Join(err, b.conn.run(ctx, "PRAGMA writable_schema = RESET"))
	}
	return b.conn.Commit(ctx)
}

// addClause adds a check or a foreign key by editing the table's definition, since ALTER TABLE cannot.
// Neither changes how rows are stored, so the table is not copied, and keeps its indexes and triggers.
func (b builder) addClause(ctx context.Context, s design.Step) error {
	breached, err := tables.Exists(ctx, b.conn, s.Breaches(nil, nil))
	if err != nil {
		return err
	}
	if breached {
		return &tables.Violation{Message: "some rows break it"}
	}
	create, err := b.definition(ctx, s.Table)
	if err != nil {
		return err
	}
	version, err := tables.Texts(ctx, b.conn, "PRAGMA schema_version")
	if err != nil {
		return err
	}
	current, err := strconv.Atoi(version[0][0])
	if err != nil {
		return err
	}
	if err := b.conn.run(ctx, "PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	edit := tables.Statement("UPDATE sqlite_schema SET sql = ").Value(nil, sdk.Text(design.WithClause(create, s.Clause())))
	if _, err := b.conn.Exec(ctx, edit.Add(" WHERE type = 'table' AND name = ").Value(nil, sdk.Text(s.Table.Name))); err != nil {
		return err
	}
	// The version has other sessions read the schema again, and RESET this one.
	if err := b.conn.run(ctx, fmt.Sprintf("PRAGMA schema_version = %d; PRAGMA writable_schema = RESET", current+1)); err != nil {
		return err
	}
	// This fails, before the commit, if the definition does not parse or a foreign key does not suit its parent.
	_, err = tables.Texts(ctx, b.conn, "EXPLAIN PRAGMA foreign_key_check("+s.Table.SQL+")")
	return err
}

var passingCodes = []int{
	codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_NOMEM, codes.SQLITE_READONLY, codes.SQLITE_INTERRUPT,
	codes.SQLITE_IOERR, codes.SQLITE_FULL, codes.SQLITE_CANTOPEN,
}

func (builder) Refused(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && !slices.Contains(passingCodes, e.Code()&0xff)
}
