package sqltext

import (
	"slices"
	"strings"
)

// gentle are the clauses of ALTER TABLE that keep every row and value, unless it says IGNORE.
var gentle = []string{
	"ADD INDEX", "ADD KEY", "ADD UNIQUE", "ADD FULLTEXT", "ADD SPATIAL", "ADD FOREIGN KEY", "ADD CHECK", "ADD CONSTRAINT", "DROP CHECK",
	"ALTER", "RENAME INDEX", "RENAME KEY", "ENABLE KEYS", "DISABLE KEYS", "FORCE", "ALGORITHM", "LOCK",
	"ENGINE", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES",
	"ADD PARTITION", "ANALYZE PARTITION", "OPTIMIZE PARTITION", "REBUILD PARTITION", "COALESCE PARTITION",
}

// filling are the words by which a new column may get values other than null.
var filling = []string{"NOT NULL", "AS", "AUTO_INCREMENT", "SERIAL", "KEY", "TIMESTAMP", "SYSTEM VERSIONING", "PERIOD FOR"}

func parseAlter(t tokens, database string) Statement {
	t.take("ONLINE")
	ignores := t.take("IGNORE")
	t.take("ONLINE")
	if !t.take("TABLE IF EXISTS", "TABLE") {
		return Statement{Kind: Harmless}
	}
	s := Statement{Kind: Define, Tables: []Name{t.name(database)}}
	if t.take("WAIT") {
		t.word()
	}
	t.take("NOWAIT")
	for _, clause := range t.split() {
		if ignores || !s.addClause(clause) {
			s.Kind = Rewrite
		}
		switch {
		case clause.starts("DISCARD", "IMPORT", "REPAIR"):
			s.Discards = true
		case clause.starts("RENAME COLUMN", "RENAME INDEX", "RENAME KEY"):
		case clause.take("RENAME TO", "RENAME AS", "RENAME =", "RENAME"):
			to := clause.name(database)
			s.Tables = append(s.Tables, to)
			s.Renames = []Rename{{s.Tables[0], to}}
		case clause.seek("TABLE"):
			// A partition is exchanged with another table, or turned into one.
			s.Tables = append(s.Tables, clause.name(database))
		}
	}
	return s
}

// addClause notes what a clause drops, and reports whether it is known to keep the rows as they were.
func (s *Statement) addClause(clause tokens) bool {
	if engine := clause; engine.seek("ENGINE =", "ENGINE") && !strings.EqualFold(engine.word(), "InnoDB") {
		return false
	}
	switch {
	case len(clause) == 0:
		return true
	case clause.has("PRIMARY KEY", "SYSTEM VERSIONING"):
		return false
	case clause.starts(gentle...):
		return true
	case clause.take("ADD"):
		return addsNulls(clause)
	case clause.take("DROP INDEX", "DROP KEY"):
		s.DropsIndex = true
		return !slices.ContainsFunc(clause, func(t token) bool { return strings.EqualFold(t.text, "PRIMARY") })
	case clause.starts("DROP PARTITION", "DROP FOREIGN KEY", "DROP CONSTRAINT", "DROP PERIOD"):
		// A foreign key that is gone may have cascaded in the part of the log that was just read.
		return false
	case clause.take("DROP COLUMN", "DROP"):
		clause.take("IF EXISTS")
		s.DroppedColumns = append(s.DroppedColumns, clause.word())
		return true
	}
	return false
}

func addsNulls(definition tokens) bool {
	if definition.has(filling...) {
		return false
	}
	for definition.seek("DEFAULT") {
		if !definition.take("NULL") {
			return false
		}
	}
	return true
}
