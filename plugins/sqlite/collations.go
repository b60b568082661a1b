package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// An application may define collations and functions, which xflow's SQLite lacks. Rows
// can be read without them. They cannot be written to an index that uses one.

func builtIn(collation string) bool {
	return slices.Contains([]string{"", "BINARY", "NOCASE", "RTRIM"}, strings.ToUpper(collation))
}

const (
	definitionSQL = `SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ? AND rootpage > 0`
	collatedSQL   = `SELECT x.coll, x.name, l."unique" FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x
		WHERE x.key AND upper(x.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')`
	// clusteredSQL finds the collations that order the rows of tables WITHOUT ROWID.
	clusteredSQL = `SELECT DISTINCT upper(x.coll) FROM sqlite_schema s, pragma_index_xinfo(s.name) x
		WHERE s.type = 'table' AND s.rootpage > 0 AND s.sql LIKE '%collate%' AND upper(x.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')`
)

// definitions returns the text that defines each of t's columns. A view or a virtual table has none.
func (c *conn) definitions(ctx context.Context, t *tables.Table) ([]string, error) {
	rows, err := tables.Texts(ctx, c, definitionSQL, t.Name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	items, _ := splitList(rows[0][0])
	return items[:min(len(items), len(t.Columns))], nil
}

// avoidCollations has t read without the application's collations: whole, and by keys compared as bytes.
func (c *conn) avoidCollations(ctx context.Context, t *tables.Table) error {
	indexed, err := tables.Texts(ctx, c, collatedSQL, t.Name)
	if err != nil || len(indexed) == 0 {
		return err
	}
	if c.standIns == nil {
		t.Unsafe = fmt.Sprintf("has an index in collation %s, which only its application has; "+
			"load another table, and have the application copy the rows from there", indexed[0][0])
	}
	for _, row := range indexed {
		if column := t.Column(row[1]); column != nil && row[2] == "1" {
			column.Unordered = true
		}
	}
	definitions, err := c.definitions(ctx, t)
	if err != nil {
		return err
	}
	var fields []string
	for i, definition := range definitions {
		field := t.Columns[i].SQL
		if !builtIn(wordAfter("COLLATE", definition)) {
			field += " COLLATE BINARY AS " + field
		}
		fields = append(fields, field)
	}
	t.Select = selectFrom(t.Columns, "(SELECT "+strings.Join(fields, ", ")+" FROM "+t.SQL+")")
	return nil
}

// checkComputed refuses a table with a column that only the application can compute.
func (c *conn) checkComputed(ctx context.Context, t *tables.Table) error {
	if !slices.ContainsFunc(t.Columns, func(c *tables.Column) bool { return c.Generated }) {
		return nil
	}
	err := c.run(ctx, t.Select+" LIMIT 0")
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == genericError {
		t.Unsafe = fmt.Sprintf("has a generated column that only its application can compute (%v); "+
			"at a source, make the column STORED, or copy the other columns with a query", e)
		return nil
	}
	return err
}

// explainCollation gives the cause of SQLite's obscure refusal to open a table WITHOUT ROWID.
func explainCollation(err error) error {
	if strings.Contains(err.Error(), "no query solution") {
		return fmt.Errorf("%w; the table is ordered by a collation that only its application has, and can only be a source", err)
	}
	return err
}

// genericError is SQLITE_ERROR, which a statement that cannot be compiled ends with.
const genericError = 1

// standIns are collations that have the names of the application's, without which SQLite
// will not open a table WITHOUT ROWID. Reading one through compares nothing. Any statement
// that does use a stand-in fails, and a load, which could corrupt an index, never has them.
type standIns struct {
	driver sqlite.Driver
	uses   atomic.Int64

	mu    sync.Mutex
	names []string
}

var errStandIn = errors.New("it compares text in a collation that only the application has; copy the table itself, or add COLLATE BINARY")

// provide registers the stand-ins that c's database needs, and returns how many there now are.
// Only connections that are opened later have them.
func (s *standIns) provide(ctx context.Context, c *conn) (count int, err error) {
	rows, err := tables.Texts(ctx, c, clusteredSQL)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range rows {
		if slices.Contains(s.names, row[0]) {
			continue
		}
		if err := s.driver.RegisterCollationUtf8(row[0], s.compare); err != nil {
			return 0, err
		}
		s.names = append(s.names, row[0])
	}
	return len(s.names), nil
}

func (s *standIns) compare(a, b string) int {
	s.uses.Add(1)
	return strings.Compare(a, b)
}

// used counts the comparisons so far. s may be nil.
func (s *standIns) used() int64 {
	if s == nil {
		return 0
	}
	return s.uses.Load()
}

// connect opens a source's session, and opens it again if the database needs stand-ins.
func (s *standIns) connect(ctx context.Context, path string) (tables.Conn, error) {
	c, err := open(&s.driver, path, false)
	if err != nil {
		return nil, err
	}
	count, err := s.provide(ctx, c)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), c.Close())
	}
	if count > 0 {
		if err := c.Close(); err != nil {
			return nil, err
		}
		if c, err = open(&s.driver, path, false); err != nil {
			return nil, err
		}
	}
	c.standIns = s
	return c, nil
}
