package sqlite

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// The order in which triggers and views were made is the one thing that SQLite records
// of their past, and it survives VACUUM. Triggers fire in the reverse of it.

// sealSuffix ends the name of an empty view that is made after a table's triggers. One that is
// newer than its seal has been dropped and made again by someone else, as when a table is rebuilt.
const sealSuffix = "_seal"

func seal(w *buffer.Watch) []string {
	name := quote(w.Prefix + w.Tag + sealSuffix)
	return []string{"DROP VIEW IF EXISTS " + name, "CREATE VIEW " + name + " AS SELECT 1 AS sealed"}
}

const ownSQL = `SELECT type, name, tbl_name FROM sqlite_schema WHERE type IN ('trigger', 'view') AND instr(name, ?) = 1 ORDER BY rowid`

// Triggers reports those that are newer than their seals as disabled, which they were for a while.
func (c *conn) Triggers(ctx context.Context, prefix string) (list []buffer.Installed, err error) {
	rows, err := tables.Texts(ctx, c, ownSQL, prefix)
	sealed := map[string]bool{}
	for _, row := range rows {
		name := row[1]
		tag, _, _ := strings.Cut(name[len(prefix):], "_")
		if row[0] == "view" {
			sealed[tag] = true
			continue
		}
		list = append(list, buffer.Installed{Name: name, On: quote(row[2]), Drop: "DROP TRIGGER IF EXISTS " + quote(name), Disabled: sealed[tag]})
	}
	return list, err
}

// dropSeals returns the statements that remove those of a buffer's block.
func (c *conn) dropSeals(ctx context.Context, r tables.Ref) (statements []string, err error) {
	rows, err := tables.Texts(ctx, c, ownSQL, tables.OwnPrefix+strings.TrimPrefix(r.Name, tables.BufferPrefix)+"_")
	for _, row := range rows {
		if row[0] == "view" {
			statements = append(statements, "DROP VIEW "+quote(row[1]))
		}
	}
	return statements, err
}

// A neighbour is one of the application's triggers on a captured table.
type neighbour struct {
	// place is its rowid in the schema.
	place int64
	words []string
	// ahead is set if it is newer than one of xflow's, and so fires before it.
	ahead bool
}

const neighboursSQL = `SELECT rowid, name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE ORDER BY rowid`

func (c *conn) neighbours(ctx context.Context, w *buffer.Watch) (list []neighbour, err error) {
	rows, err := tables.Texts(ctx, c, neighboursSQL, w.Table.Name)
	ahead := false
	for _, row := range rows {
		if strings.HasPrefix(row[1], tables.OwnPrefix) {
			ahead = ahead || strings.HasPrefix(row[1], w.Prefix)
			continue
		}
		place, _ := strconv.ParseInt(row[0], 10, 64)
		list = append(list, neighbour{place: place, words: words(row[2]), ahead: ahead})
	}
	return list, err
}

// after reports whether n runs once its row has been written.
func (n neighbour) after() bool {
	header := n.words[:max(0, n.find("ON"))]
	return slices.ContainsFunc(header, func(word string) bool { return strings.EqualFold(word, "AFTER") })
}

// skips reports whether n can keep a write, and yet stop the triggers that should follow it.
func (n neighbour) skips() bool {
	return n.after() && (n.find("RAISE", "(", "IGNORE") >= 0 || n.find("FAIL") >= 0)
}

// writes reports whether n's statements name a table as one that they write.
func (n neighbour) writes(table string) bool {
	for i := max(1, n.find("BEGIN")); i < len(n.words); i++ {
		before := strings.ToUpper(n.words[i-1])
		deleted := i > 1 && before == "FROM" && strings.EqualFold(n.words[i-2], "DELETE")
		written := deleted || before == "UPDATE" || before == "INTO" || (i > 1 && strings.EqualFold(n.words[i-2], "OR"))
		if written && strings.EqualFold(unquote(n.words[i]), table) {
			return true
		}
	}
	return false
}

// find returns where some keywords first stand together, or -1.
func (n neighbour) find(keywords ...string) int {
	for i := 0; i+len(keywords) <= len(n.words); i++ {
		if slices.EqualFunc(n.words[i:i+len(keywords)], keywords, strings.EqualFold) {
			return i
		}
	}
	return -1
}

// newestAfter returns text that changes when the application makes an AFTER trigger.
// As part of their names, it has xflow's triggers made again, so that they fire first.
func newestAfter(neighbours []neighbour) string {
	var newest int64
	for _, n := range neighbours {
		if n.after() {
			newest = n.place
		}
	}
	return strconv.FormatInt(newest, 10)
}
