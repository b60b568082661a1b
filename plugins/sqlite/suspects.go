package sqlite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// REPLACE deletes the rows that are in a new one's way, and fires no trigger for them.
// So a trigger before each write notes such suspects, in a table of this suffix, and the
// one after it reports those that have gone. A suspect's values are its key, its rowid,
// and the time of its statement.
const suspectsSuffix = "_suspects"

// keptSuspects is how many of a statement's earlier suspects a write leaves in place. They
// may be those of a write that is still under way, from whose triggers this one comes.
const keptSuspects = 8

func (e *evictions) table() string { return quote(e.Buffer.Name + suspectsSuffix) }

// width is how many values a suspect has.
func (e *evictions) width() int { return len(e.Table.Key()) + 2 }

// sameKey returns the condition that a suspect has a row's key, byte for byte.
func (e *evictions) sameKey(row string) string {
	key := e.Table.Key()
	return tables.Join(key, " AND ", func(c *tables.Column) string {
		return fmt.Sprintf("%s.v%d COLLATE BINARY IS +%s.%s", e.table(), slices.Index(key, c)+1, row, c.SQL)
	})
}

// present returns the condition that a suspect is still in its table.
func (e *evictions) present() string {
	key := e.Table.Key()
	lookUp := tables.Join(key, " AND ", func(c *tables.Column) string {
		return "t." + c.SQL + " IS " + e.table() + ".v" + strconv.Itoa(slices.Index(key, c)+1)
	})
	if e.rowid != nil {
		// This way needs no collation, which the writer may lack.
		lookUp = fmt.Sprintf("t.%s = %s.v%d", e.rowid[0], e.table(), len(key)+1)
	}
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s t WHERE %s AND %s)", e.Table.SQL, lookUp, e.sameKey("t"))
}

// note returns the statements that run before a write.
func (e *evictions) note(op sdk.Op) string {
	key, rowid := e.Table.Key(), "NULL"
	if e.rowid != nil {
		rowid = e.rowid[0]
	}
	// A write that was ignored has left its suspects behind.
	statements := fmt.Sprintf("DELETE FROM %s WHERE tbl = '%s' AND (v%d IS NOT julianday('now') OR rowid <= (SELECT max(rowid) FROM %[1]s) - %[4]d);",
		e.table(), e.Tag, e.width(), keptSuspects)
	other := ""
	if op == sdk.OpUpdate {
		other = " AND NOT (" + tables.Join(key, " AND ", func(c *tables.Column) string { return c.SQL + " COLLATE BINARY IS OLD." + c.SQL }) + ")"
	}
	for _, rival := range e.rivals {
		statements += fmt.Sprintf("\nINSERT INTO %s (tbl, %s) SELECT '%s', %s, %s, julianday('now') FROM %s WHERE %s%s;",
			e.table(), valueColumns(e.width()), e.Tag, tables.List(key), rowid, e.Table.SQL, rival, other)
	}
	if op == sdk.OpUpdate && e.computed() {
		// SQLite computes NEW's generated columns from just those others that a trigger names.
		statements += "\nSELECT " + tables.Join(e.Table.Columns, ", ", func(c *tables.Column) string { return "NEW." + c.SQL }) + ";"
	}
	return statements
}

// report returns the statements that run after a write, before its own entry is made.
// That entry accounts for the written row's keys.
func (e *evictions) report(op sdk.Op) string {
	written := []string{e.sameKey("NEW")}
	if op == sdk.OpUpdate {
		written = append(written, e.sameKey("OLD"))
	}
	own := "(" + strings.Join(written, " OR ") + ")"
	return fmt.Sprintf("INSERT INTO %[1]s (tbl, op, clock, trail, size, whole, %[2]s) SELECT DISTINCT tbl, %[3]d, %[4]s, 100, 0, %[2]s FROM %[5]s "+
		"WHERE tbl = '%[6]s' AND v%[9]d = julianday('now') AND NOT %[7]s AND NOT %[8]s;\n"+
		"DELETE FROM %[5]s WHERE tbl = '%[6]s' AND (%[7]s OR NOT %[8]s);\n",
		e.Buffer.SQL, valueColumns(len(e.Table.Key())), sdk.OpDelete, entrySQL, e.table(), e.Tag, own, e.present(), e.width())
}
