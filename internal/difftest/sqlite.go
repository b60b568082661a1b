package difftest

import "fmt"

type sqlite struct{}

func (sqlite) prelude() []string { return nil }

func (sqlite) create(t table) []string {
	id := [...]string{intKey: "integer", compositeKey: "int", textKey: "varchar(20)", caselessKey: "varchar(20) COLLATE NOCASE"}[t.key]
	extra := [...]string{"decimal(10,2)", "datetime", "blob", "varchar(20)", "varchar(20)"}[t.extra]
	rules := constraints(t, "")
	if t.reference.parent != "" {
		clause := t.reference.clause()
		if t.deferrable {
			clause += " DEFERRABLE INITIALLY DEFERRED"
		}
		rules = append(rules, clause)
	}
	create := createTable(t.name, columnDefinitions(t, id, extra), rules)
	if t.withoutRowid {
		create += " WITHOUT ROWID"
	}
	return []string{create}
}

func (sqlite) link(t table) (statements []string) {
	add := func(suffix, when, body string) {
		statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s%s %s ON %s BEGIN %s; END", triggerName(t), suffix, when, t.name, body))
	}
	again := fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE %s", t.name, sameKey(t))
	// A trigger here cannot change NEW, so there is no tripwire.
	switch t.trigger.kind {
	case stamp:
		add("", "AFTER UPDATE", again)
	case amend:
		add("", "AFTER INSERT", again)
	case veto:
		add("", "BEFORE UPDATE", "SELECT RAISE(IGNORE) WHERE OLD.n % 4 = 0")
	case tally:
		add("", "AFTER UPDATE", tallyUpdate(t))
	case audit:
		add("", "AFTER UPDATE", "INSERT INTO audit VALUES (NEW.n)")
	case refuse:
		const body = "SELECT RAISE(ABORT, 'the gate is closed') WHERE " + refused
		add("_insert", "BEFORE INSERT", body)
		add("_update", "BEFORE UPDATE", body)
	}
	return statements
}

func (sqlite) quote(text string) string { return standardQuote(text) }

func (sqlite) bytes(hex string) string { return "x'" + hex + "'" }

func (sqlite) insertIgnoring(_ table, rest string) string { return "INSERT OR IGNORE " + rest }

func (sqlite) dropCapture() string {
	return "SELECT 'DROP TRIGGER ' || name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '{t}' AND name LIKE 'xflow%'"
}

func (sqlite) listTables() string { return "SELECT name FROM sqlite_schema WHERE type = 'table'" }

func (sqlite) selectAll(table string) string { return "SELECT * FROM " + table }

func (sqlite) writings() []writing {
	return []writing{
		{upserts, 5, anyOf(
			"INSERT INTO {t} ({columns}) VALUES {rows} ON CONFLICT ({key}) DO UPDATE SET n = excluded.n, u = excluded.u",
			"INSERT INTO {t} ({columns}) VALUES {row} ON CONFLICT DO UPDATE SET id = excluded.id",
		)},
		{ignores, 5, anyOf(
			"UPDATE OR IGNORE {t} SET {set} WHERE {where}",
			"UPDATE OR IGNORE {t} SET id = {id} WHERE {where}",
			"UPDATE OR FAIL {t} SET {set} WHERE {where}",
			"INSERT OR FAIL INTO {t} ({columns}) VALUES {rows}",
		)},
		{replaces, 7, anyOf(
			"REPLACE INTO {t} ({columns}) VALUES {rows}",
			"UPDATE OR REPLACE {t} SET {set} WHERE {where}",
			"UPDATE OR REPLACE {t} SET id = {id} WHERE {where}",
		)},
		{replaces, 1, anyOf("PRAGMA recursive_triggers = off", "PRAGMA recursive_triggers = on")},
		{nestedWrites, 2, where(hasIntKey, anyOf("UPDATE {t} SET n = two.n FROM (SELECT n FROM t1) two WHERE two.n % 12 = id"))},
		{truncations, 1, anyOf("DELETE FROM {t}")},
	}
}

func (sqlite) alterations() []alteration {
	return []alteration{
		{rewrites, ddl(anyOf("VACUUM", "REINDEX {t}"))},
		// The newest trigger fires first, so one made after xflow's changes the order.
		{sourceTriggers, ddl(func(w writer) []string {
			if w.t.trigger.kind == noTrigger {
				return nil
			}
			return append([]string{"DROP TRIGGER " + triggerName(*w.t)}, w.dialect.link(*w.t)...)
		})},
	}
}
