package sqltext

import (
	"fmt"
	"strings"
)

// Kind says what a statement may have done.
type Kind uint8

// The kinds.
const (
	// Write may have changed the rows of any table, through views, triggers and functions. All that is not understood is one.
	Write Kind = iota
	// Harmless changes no table.
	Harmless
	// Define changes the definitions of its tables, and none of their values.
	Define
	// Rewrite may change both the definitions of its tables and their rows.
	Rewrite
	// Truncate empties its table.
	Truncate
	// DropDatabase removes each table of a database. Its one name has no table.
	DropDatabase

	Begin
	Commit
	Rollback
	RollbackToSavepoint
	XAStart
	XAEnd
	XACommit
	XARollback
)

// A Statement is what is known of one.
type Statement struct {
	Kind   Kind
	Tables []Name
	// DroppedColumns and DropsIndex are a Define's.
	DroppedColumns []string
	DropsIndex     bool
	// Discards is set for a Rewrite that drops its tables, or gives them what some file holds, as after a restore or damage.
	Discards bool
	// Renames are a Rewrite's, in order.
	Renames []Rename
	// XID names an XA transaction, alike in each of its statements.
	XID string
}

// Replaces reports whether its tables' names may afterwards be those of other tables, or of older copies.
func (s *Statement) Replaces() bool {
	return s.Discards || s.Kind == DropDatabase || len(s.Renames) > 0
}

// A Rename has a table's name before and after.
type Rename struct{ From, To Name }

// Parse reads a statement in UTF-8, which ran with a default database.
func Parse(text, database string, mode Mode) Statement {
	t := lex(text, mode)
	if mode&squareQuotes != 0 && t.has("[") {
		return Statement{Kind: Write}
	}
	for t.take("SET STATEMENT") {
		if !t.seek("FOR") {
			return Statement{Kind: Write}
		}
	}
	switch {
	case len(t) == 0:
		return Statement{Kind: Harmless}
	case len(t) == 1 && t.take("BEGIN"):
		return Statement{Kind: Begin}
	case t.take("COMMIT"):
		return Statement{Kind: Commit}
	case t.take("ROLLBACK TO"):
		return Statement{Kind: RollbackToSavepoint}
	case t.take("ROLLBACK"):
		return Statement{Kind: Rollback}
	case t.take("XA"):
		return parseXA(t)
	case t.take("TRUNCATE TABLE", "TRUNCATE"):
		return Statement{Kind: Truncate, Tables: []Name{t.name(database)}}
	case t.take("RENAME TABLE", "RENAME TABLES"):
		return parseRename(t, database)
	case t.take("REPAIR TABLE", "REPAIR TABLES"):
		return Statement{Kind: Rewrite, Tables: names(t, database), Discards: true}
	case t.take("OPTIMIZE TABLE", "OPTIMIZE TABLES"):
		return Statement{Kind: Define, Tables: names(t, database)}
	case t.take("CREATE"):
		return parseCreate(t, database)
	case t.take("ALTER"):
		return parseAlter(t, database)
	case t.take("DROP"):
		return parseDrop(t, database)
	case t.starts("SAVEPOINT", "RELEASE", "GRANT", "REVOKE", "RENAME USER", "SET PASSWORD", "SET DEFAULT ROLE",
		"FLUSH", "OPTIMIZE", "ANALYZE TABLE", "ANALYZE TABLES", "INSTALL", "UNINSTALL"):
		return Statement{Kind: Harmless}
	}
	return Statement{Kind: Write}
}

// parseXA relies on the server, which spells each XID in one way.
func parseXA(t tokens) Statement {
	kinds := map[string]Kind{"START": XAStart, "END": XAEnd, "COMMIT": XACommit, "ROLLBACK": XARollback}
	s := Statement{Kind: kinds[strings.ToUpper(t.word())]}
	for len(t) > 0 && !t.starts("ONE PHASE") {
		s.XID += strings.ToLower(t.word())
	}
	return s
}

// XID returns the [Statement.XID] of a transaction's three parts.
func XID(global, branch, format string) string {
	return fmt.Sprintf("x%x,x%x,%s", global, branch, format)
}

func names(t tokens, database string) (list []Name) {
	t.take("IF EXISTS")
	for _, part := range t.split() {
		list = append(list, part.name(database))
	}
	return list
}

func parseRename(t tokens, database string) Statement {
	s := Statement{Kind: Rewrite}
	t.take("IF EXISTS")
	for _, pair := range t.split() {
		from := pair.name(database)
		pair.seek("TO")
		to := pair.name(database)
		s.Tables = append(s.Tables, from, to)
		s.Renames = append(s.Renames, Rename{from, to})
	}
	return s
}

func parseCreate(t tokens, database string) Statement {
	replaces := t.take("OR REPLACE")
	switch {
	case t.starts("TABLE", "TEMPORARY TABLE") && t.has("SELECT"):
		// Under binlog_format = ROW the server logs a plain CREATE TABLE, and then the rows.
		return Statement{Kind: Write}
	case t.take("TABLE IF NOT EXISTS", "TABLE"):
		if replaces {
			return Statement{Kind: Rewrite, Tables: []Name{t.name(database)}, Discards: true}
		}
		return Statement{Kind: Define, Tables: []Name{t.name(database)}}
	case t.take("INDEX", "UNIQUE INDEX", "FULLTEXT INDEX", "SPATIAL INDEX", "VECTOR INDEX") && t.seek("ON"):
		return Statement{Kind: Define, Tables: []Name{t.name(database)}, DropsIndex: replaces}
	case replaces && t.take("DATABASE", "SCHEMA"):
		return Statement{Kind: DropDatabase, Tables: []Name{{Database: t.word()}}}
	}
	return Statement{Kind: Harmless}
}

func parseDrop(t tokens, database string) Statement {
	switch {
	case t.take("TABLE", "TABLES"):
		return Statement{Kind: Rewrite, Tables: names(t, database), Discards: true}
	case t.take("INDEX"):
		primary := strings.EqualFold(t.word(), "PRIMARY")
		t.seek("ON")
		if primary {
			return Statement{Kind: Rewrite, Tables: []Name{t.name(database)}}
		}
		return Statement{Kind: Define, Tables: []Name{t.name(database)}, DropsIndex: true}
	case t.take("DATABASE", "SCHEMA"):
		t.take("IF EXISTS")
		return Statement{Kind: DropDatabase, Tables: []Name{{Database: t.word()}}}
	}
	return Statement{Kind: Harmless}
}
