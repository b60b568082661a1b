package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// DDL implements [design.Designer].
func (c *conn) DDL() design.Dialect { return builder{c} }

// A builder is MySQL's [design.Dialect].
type builder struct{ conn *conn }

// maxName is the most characters of a name.
const maxName = 64

func (b builder) Style() design.Style {
	return design.Style{
		Engine: ddl.MySQL, Preamble: []string{"SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"},
		Quote: quote, Text: quoteText, Spell: spell, Part: b.part, Scopes: scopes, MaxName: maxName,
	}
}

// quoteText escapes a carriage return too, which the client would drop before a line feed.
func quoteText(text string) string {
	return strings.ReplaceAll(string(appendQuoted(nil, []byte(text))), "\r", `\r`)
}

func spell(n design.Node) string {
	switch n.Op {
	case ddl.OpConcat:
		return n.Call("concat")
	case ddl.OpNewUUID:
		return "uuid()"
	}
	return ""
}

// part spells a prefix. In an index of the method [ddl.Hash], one marks a column that is too long
// to index whole. MariaDB then keeps a digest by itself.
func (b builder) part(x ddl.Index, p ddl.Part, text string) string {
	switch {
	case p.Prefix == 0:
	case x.Method != ddl.Hash:
		return fmt.Sprintf("%s(%d)", text, p.Prefix)
	case !b.conn.mariaDB:
		return "(sha2(" + text + ", 256))"
	}
	return text
}

// scopes puts an index among its table's, and a constraint among all the database's of its kind.
func scopes(k design.Kind, table string) []string {
	if k == design.KindIndex || k == design.KindUnique {
		return []string{"indexes of " + table}
	}
	return []string{string(k)}
}

const indexNamesSQL = `SELECT DISTINCT 'index', table_name, index_name FROM information_schema.statistics WHERE table_schema = database()`

const constraintNamesSQL = `SELECT lower(constraint_type), table_name, constraint_name FROM information_schema.table_constraints
	WHERE constraint_schema = database() AND constraint_type IN ('CHECK', 'FOREIGN KEY')`

func (b builder) Objects(ctx context.Context) ([]design.Object, error) {
	indexes, err := tables.Texts(ctx, b.conn, indexNamesSQL)
	if err != nil {
		return nil, err
	}
	constraints, err := tables.Texts(ctx, b.conn, constraintNamesSQL)
	return design.ObjectsOf(append(indexes, constraints...)), err
}

func (b builder) Marked(ctx context.Context, table tables.Ref, mark string) (bool, error) {
	rows, err := tables.Texts(ctx, b.conn,
		"SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = database() AND table_name = ?", table.Name)
	return slices.ContainsFunc(rows, func(row []string) bool { return row[0] == table.Name && strings.Contains(row[1], mark) }), err
}

func (b builder) Build(ctx context.Context, s design.Step) error {
	return tables.Run(ctx, b.conn, s.Statement())
}

// passingErrors are those of want of room, a shutdown, a lock, a deadlock, a killed statement and a server that only reads.
var passingErrors = []uint16{1021, 1037, 1041, 1053, 1114, errLockWait, 1213, 1290, 1317, 1878, 1927, 1969, 3024}

func (builder) Refused(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && !slices.Contains(passingErrors, e.Number)
}
