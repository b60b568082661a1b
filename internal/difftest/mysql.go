package difftest

import (
	"fmt"
	"strings"
)

// mysql serves MariaDB too.
type mysql struct{}

func (mysql) prelude() []string { return nil }

func (mysql) create(t table) []string {
	id := [...]string{
		intKey: "int", compositeKey: "int",
		textKey: "varchar(20) COLLATE utf8mb4_bin", caselessKey: "varchar(20) COLLATE utf8mb4_general_ci",
	}[t.key]
	extra := [...]string{"decimal(10,2)", "datetime(6)", "varbinary(20)", "enum('new', 'open', 'shut')", "varchar(20)"}[t.extra]
	create := createTable(t.name, columnDefinitions(t, id, extra), constraints(t, ""))
	if t.partitioned {
		create += " PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (6), PARTITION high VALUES LESS THAN MAXVALUE)"
	}
	return []string{create}
}

func (mysql) link(t table) (statements []string) {
	if t.reference.parent != "" {
		statements = append(statements, "ALTER TABLE "+t.name+" ADD "+t.reference.clause())
	}
	add := func(suffix, when, body string) {
		statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s%s %s ON %s FOR EACH ROW %s", triggerName(t), suffix, when, t.name, body))
	}
	// A trigger here can neither write to its own table nor skip a row, so amend and veto do the nearest thing.
	switch t.trigger.kind {
	case stamp:
		add("", "BEFORE UPDATE", "SET NEW.n = NEW.n + 1")
	case amend:
		add("", "BEFORE INSERT", "SET NEW.n = NEW.n + 1")
	case veto:
		add("", "BEFORE UPDATE", "IF OLD.n % 4 = 0 THEN SET NEW.id = OLD.id, NEW.n = OLD.n; END IF")
	case tally:
		add("", "AFTER UPDATE", tallyUpdate(t))
	case audit:
		add("", "AFTER UPDATE", "INSERT INTO audit VALUES (NEW.n)")
	case tripwire:
		add("", "BEFORE INSERT", fmt.Sprintf("IF EXISTS (SELECT 1 FROM %s WHERE %s) THEN SET NEW.n = -1; END IF", t.name, sameKey(t)))
	case refuse:
		const body = "IF " + refused + " THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the gate is closed'; END IF"
		add("_insert", "BEFORE INSERT", body)
		add("_update", "BEFORE UPDATE", body)
	}
	return statements
}

func (mysql) quote(text string) string { return standardQuote(strings.ReplaceAll(text, `\`, `\\`)) }

func (mysql) bytes(hex string) string { return "x'" + hex + "'" }

func (mysql) insertIgnoring(_ table, rest string) string { return "INSERT IGNORE " + rest }

func (mysql) dropCapture() string {
	return "SELECT concat('DROP TRIGGER ', trigger_name) FROM information_schema.triggers " +
		"WHERE trigger_schema = database() AND event_object_table = '{t}' AND trigger_name LIKE 'xflow%'"
}

func (mysql) listTables() string { return "SHOW TABLES" }

func (mysql) selectAll(table string) string { return "SELECT * FROM " + table }

func (mysql) writings() []writing {
	return []writing{
		{upserts, 5, anyOf(
			"INSERT INTO {t} ({columns}) VALUES {rows} ON DUPLICATE KEY UPDATE n = VALUES(n), u = VALUES(u)",
			"INSERT INTO {t} ({columns}) VALUES {row} ON DUPLICATE KEY UPDATE id = VALUES(id)",
		)},
		{ignores, 5, anyOf(
			"UPDATE IGNORE {t} SET {set} WHERE {where}",
			"UPDATE IGNORE {t} SET id = {id} WHERE {where}",
			"DELETE IGNORE FROM {t} WHERE {where}",
			"INSERT IGNORE INTO {t} ({columns}) VALUES {rows} ON DUPLICATE KEY UPDATE u = VALUES(u), ref = VALUES(ref)",
		)},
		{replaces, 5, anyOf("REPLACE INTO {t} ({columns}) VALUES {rows}")},
		{keyChanges, 2, where(table.numbered, anyOf("UPDATE {t} SET id = id + 1 WHERE id > {id} ORDER BY id DESC"))},
		{uniqueIndexes, 2, where(hasUnique, anyOf("UPDATE {t} SET u = u + 1 ORDER BY u DESC"))},
		{nestedWrites, 3, where(hasIntKey, anyOf(
			"UPDATE {t} one JOIN t1 two ON two.n % 12 = one.id SET one.n = {n}, two.u = NULL",
			"DELETE one FROM {t} one JOIN t1 two ON two.n % 12 = one.id WHERE one.id < {id}",
		))},
	}
}

func (mysql) alterations() []alteration {
	return []alteration{
		// TRUNCATE commits, so it is no part of a transaction.
		{truncations, ddl(anyOf("TRUNCATE {t}"))},
		{rewrites, ddl(anyOf("ALTER TABLE {t} FORCE", "ALTER TABLE {t} MODIFY {s} varchar(60)", "ALTER TABLE {t} MODIFY n int AFTER u"))},
		{typeChanges, ddl(func(w writer) []string {
			return w.sql([...]string{
				decimalExtra:   "ALTER TABLE {t} MODIFY x decimal(10,1)",
				timestampExtra: "ALTER TABLE {t} MODIFY x datetime(0)",
				bytesExtra:     "ALTER TABLE {t} MODIFY x binary(4)",
				enumExtra:      "ALTER TABLE {t} MODIFY x enum('shut', 'open', 'new')",
			}[w.t.extra])
		})},
		{partitionSwaps, ddl(where(isPartitioned, anyOf("ALTER TABLE {t} TRUNCATE PARTITION low", "ALTER TABLE {t} DROP PARTITION low")))},
	}
}

func (mysql) largeText() string { return "repeat(concat('é', {n}), 1500)" }

func (mysql) twoPhase(name string) twoPhase {
	return twoPhase{
		begin: []string{"XA START " + name}, prepare: []string{"XA END " + name, "XA PREPARE " + name},
		end: "XA COMMIT " + name, undo: "XA ROLLBACK " + name,
	}
}

func (mysql) logSteps() []alteration {
	setting := func(name, value, usual string) func(writer) step {
		return rarely(inSession(evade, "SET SESSION "+name+" = "+value, "SET SESSION "+name+" = "+usual))
	}
	return []alteration{
		{statementFormat, setting("binlog_format", "STATEMENT", "ROW")},
		{statementFormat, setting("binlog_format", "MIXED", "ROW")},
		{partialImages, setting("binlog_row_image", "MINIMAL", "FULL")},
		{partialImages, setting("binlog_row_image", "NOBLOB", "FULL")},
		// MySQL has the first setting, and MariaDB the second.
		{compression, inSession(write,
			"SET SESSION binlog_transaction_compression = ON; SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10",
			"SET SESSION binlog_transaction_compression = OFF; SET GLOBAL log_bin_compress = OFF",
		)},
		{twoPhaseCommits, func(w writer) step {
			transaction := w.twoPhase()
			s := w.step(write, w.write()...)
			s.before = transaction.begin
			s.after = []string{transaction.prepare[0], strings.Replace(transaction.undo, "ROLLBACK", "COMMIT", 1) + " ONE PHASE"}
			return s
		}},
	}
}

func (mysql) listLitter() string {
	return "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database() AND trigger_name LIKE 'xflow%' " +
		"UNION SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'xflow%'"
}
