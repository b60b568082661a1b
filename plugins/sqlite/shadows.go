package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A virtual table keeps its data in shadow tables, named like it with a suffix. A trigger
// on one makes the whole database unreadable to an application in defensive mode. SQLite
// recognises them only for the modules that it was built with, and xflow's lacks FTS3 and FTS4.

var (
	ftsSuffixes = []string{"content", "segments", "segdir", "docsize", "stat"}
	// shadowSuffixes has the modules whose shadow tables are known. Those with
	// none listed have none, or are recognised by SQLite.
	shadowSuffixes = map[string][]string{
		"fts3": ftsSuffixes, "fts4": ftsSuffixes, "spellfix1": {"vocab"},
		"geopoly": {"node", "parent", "rowid"},
		"fts5":    nil, "rtree": nil, "rtree_i32": nil,
		"fts4aux": nil, "fts3tokenize": nil, "fts5vocab": nil, "dbstat": nil, "csv": nil, "zipfile": nil,
	}
	usualSuffixes = slices.Concat(ftsSuffixes, []string{"data", "idx", "index", "config", "info", "node", "parent", "rowid", "rowids", "chunks", "vocab"})
)

const madeSQL = `SELECT name, rootpage = 0, sql FROM sqlite_schema WHERE type = 'table'
	AND EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage = 0)`

// shadows returns, by the name of each shadow table that SQLite may not recognise, that of its virtual table.
func (c *conn) shadows(ctx context.Context) (map[string]string, error) {
	rows, err := tables.Texts(ctx, c, madeSQL)
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for _, virtual := range rows {
		if virtual[1] != "1" {
			continue
		}
		module := strings.ToLower(wordAfter("USING", virtual[2]))
		for _, table := range rows {
			suffix, found := strings.CutPrefix(strings.ToLower(table[0]), strings.ToLower(virtual[0])+"_")
			if found && table[1] != "1" && isShadow(module, suffix, table[2]) {
				owners[table[0]] = virtual[0]
			}
		}
	}
	return owners, nil
}

// isShadow judges a table by its suffix. For an unknown module it also goes by the
// statement that made the table, since a module has to quote a name that it is given.
func isShadow(module, suffix, statement string) bool {
	if known, ok := shadowSuffixes[module]; ok {
		return slices.Contains(known, suffix)
	}
	name := wordAfter("TABLE", statement)
	return slices.Contains(usualSuffixes, suffix) || !slices.Contains(words(statement), name)
}
