package difftest

import (
	"fmt"
	"slices"
	"strings"
)

// anyOf makes a writing's function from templates for [writer.sql].
func anyOf(templates ...string) func(writer) []string {
	return func(w writer) []string { return w.sql(pick(w, templates...)) }
}

// where limits a writing's function to the tables that it suits.
func where(suits func(table) bool, statements func(writer) []string) func(writer) []string {
	return func(w writer) []string {
		if !suits(*w.t) {
			return nil
		}
		return statements(w)
	}
}

func hasIntKey(t table) bool     { return t.key == intKey }
func hasTextKey(t table) bool    { return !t.numbered() }
func hasUnique(t table) bool     { return t.unique }
func isPartitioned(t table) bool { return t.partitioned }

// ddl makes an alteration's function from a writing's. It needs nothing at the other end.
func ddl(statements func(writer) []string) func(writer) step {
	return func(w writer) step { return w.step(alter, statements(w)...) }
}

// commonWritings are the same in every dialect.
var commonWritings = []writing{
	{plainWrites, 8, anyOf("INSERT INTO {t} ({columns}) VALUES {row}", "INSERT INTO {t} ({columns}) VALUES {rows}")},
	{plainWrites, 2, writer.fill},
	{plainWrites, 10, anyOf("UPDATE {t} SET {set} WHERE {where}")},
	{plainWrites, 3, anyOf("UPDATE {t} SET {set} WHERE {where}", "UPDATE {t} SET {set}")},
	{plainWrites, 5, anyOf("DELETE FROM {t} WHERE id = {id}", "DELETE FROM {t} WHERE {where}")},
	{plainWrites, 2, anyOf("DELETE FROM {t} WHERE id = {a}; INSERT INTO {t} ({columns}) VALUES ({a}, {rest})")},
	{plainWrites, 3, where(hasUnique, anyOf(
		"UPDATE {t} SET u = u + 1",
		"UPDATE {t} SET u = u - 1",
		"UPDATE {t} SET u = NULL WHERE u = 1; UPDATE {t} SET u = 1 WHERE u = 2; UPDATE {t} SET u = 2 WHERE id = {id}",
		"UPDATE {t} SET u = -1 - u; UPDATE {t} SET u = 12 + u",
	))},
	{bulkWrites, 1, func(w writer) []string {
		ids := w.Perm(150)
		if w.chance(50) {
			ids = slices.DeleteFunc(ids, func(i int) bool { return i < 2*hotKeys })
		}
		return w.insertFree(ids)
	}},
	{keyChanges, 6, anyOf("UPDATE {t} SET id = {a} WHERE id = {b}", "UPDATE {t} SET id = {a}, {set} WHERE id = {b}")},
	{keyChanges, 3, where(table.numbered, anyOf(
		"UPDATE {t} SET id = id + 1 WHERE {where}",
		"UPDATE {t} SET id = id - 1 WHERE id > {id}",
		"UPDATE {t} SET id = CASE id WHEN {a} THEN {b} ELSE {a} END WHERE id IN ({a}, {b})",
		"UPDATE {t} SET id = 0 WHERE id = {a}; UPDATE {t} SET id = {a} WHERE id = {b}; UPDATE {t} SET id = {b} WHERE id = 0",
	))},
	{keyChanges, 4, where(hasTextKey, anyOf(
		"UPDATE {t} SET id = upper(id) WHERE id IN ('a', 'b', 'ab', 'aB')",
		"UPDATE {t} SET id = lower(id) WHERE id = {id}",
		"UPDATE {t} SET id = 'z' WHERE id = {a}; UPDATE {t} SET id = {a} WHERE id = {b}; UPDATE {t} SET id = {b} WHERE id = 'z'",
	))},
	{ignores, 3, func(w writer) []string {
		return w.sql(w.dialect.insertIgnoring(*w.t, "INTO {t} ({columns}) VALUES {rows}"))
	}},
}

var commonAlterations = []alteration{
	{addedColumns, addColumn},
	{readdedColumns, readdColumn},
	{renamedColumns, renameColumn},
	{renamedTables, renameTable},
	{swappedTables, swapTables},
	{rebuiltTables, rebuildTable},
	{droppedTriggers, dropTriggers},
}

// carriedAlterations make changes of schema common where xflow carries them.
var carriedAlterations = []alteration{
	{addedColumns, addColumn},
	{addedColumns, widenColumn},
	{addedColumns, widenColumn},
	{renamedColumns, renameColumn},
}

// widenColumn widens the column that was added last, and gives it values that need the room.
func widenColumn(w writer) step {
	if len(w.t.added) == 0 {
		return addColumn(w)
	}
	widen := map[Kind]string{Postgres: "ALTER TABLE {t} ALTER %[1]s TYPE bigint; ", MySQL: "ALTER TABLE {t} MODIFY %[1]s bigint; "}[w.c.Pair.Kinds[w.end]]
	return w.step(alter, w.sql(fmt.Sprintf(widen+"UPDATE {t} SET %[1]s = 5000000000 + {n} WHERE {where}", w.t.added[len(w.t.added)-1]))...)
}

func addColumn(w writer) step {
	if w.inFamily(*w.t) {
		return step{}
	}
	column := fmt.Sprint("c", w.next())
	w.t.added = append(slices.Clip(w.t.added), column)
	add := "ALTER TABLE {t} ADD COLUMN " + column + " int"
	s := w.step(alter, w.sql(add+pick(w, "", " DEFAULT {n}"))...)
	s.mirror = w.sql(add)
	return s
}

func readdColumn(w writer) step {
	if w.t.inherits != "" {
		return step{}
	}
	length := 40
	if w.c.Pair.Kinds[w.end] == SQLite {
		// A last column that comes back alike leaves no trace there, as the manual says. SQLite enforces no length.
		// The first time the column moves to the end, which must be noticed by itself.
		longer := length + w.next()
		if w.t.readded {
			length = longer
		}
	}
	w.t.readded = true
	readd := fmt.Sprintf("ALTER TABLE {t} DROP COLUMN {s}; ALTER TABLE {t} ADD COLUMN {s} varchar(%d)", length)
	s := w.step(alter, w.sql(readd+pick(w, "", " DEFAULT 'again'"))...)
	// A target that xflow made between the two statements would lack the column.
	s.drained = w.c.create && !w.c.alters
	return s
}

func renameColumn(w writer) step {
	if w.inFamily(*w.t) {
		return step{}
	}
	name := renamed(w.t.text)
	s := w.step(alter, w.sql("ALTER TABLE {t} RENAME COLUMN {s} TO "+name)...)
	s.mirror = s.statements
	s.drained = !w.c.alters
	w.t.text = name
	return s
}

func renameTable(w writer) step {
	if !w.standsAlone(*w.t) || isTwin(*w.t) {
		return step{}
	}
	name := renamed(w.t.name)
	s := w.step(alter, w.sql("ALTER TABLE {t} RENAME TO "+name)...)
	s.mirror = s.statements
	s.drained = !w.c.alters
	w.t.name = name
	return s
}

// renamed adds the suffix to a name, or takes it away again.
func renamed(name string) string {
	if first, ok := strings.CutSuffix(name, renamedSuffix); ok {
		return first
	}
	return name + renamedSuffix
}

func isTwin(t table) bool { return t.name == "blue" || t.name == "green" }

// swapTables exchanges the names of two tables of one shape, at the source alone.
func swapTables(w writer) step {
	blue, green := w.tables[len(w.tables)-2], w.tables[len(w.tables)-1]
	if blue.text != green.text || len(blue.added)+len(green.added) > 0 {
		return step{}
	}
	s := w.step(alter, w.sql("ALTER TABLE blue RENAME TO spare; ALTER TABLE green RENAME TO blue; ALTER TABLE spare RENAME TO green")...)
	s.table = blue.name
	s.drained = true
	return s
}

// rebuildTable replaces a table with a copy of some of its rows, as migration tools do.
func rebuildTable(w writer) step {
	if !w.standsAlone(*w.t) {
		return step{}
	}
	spare := w.t.at(w.end, w.c.Pair)
	spare.name = "spare"
	fill := w.sql("INSERT INTO spare ({columns}) SELECT {columns} FROM {t} WHERE NOT ({where}); DROP TABLE {t}; ALTER TABLE spare RENAME TO {t}")
	s := w.step(alter, slices.Concat(w.dialect.create(spare), fill)...)
	s.drained = true
	return s
}

func dropTriggers(w writer) step {
	return w.step(evade, slices.Concat(w.sql(w.dialect.dropCapture()+eachRow), w.write())...)
}
