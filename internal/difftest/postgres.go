package difftest

import (
	"fmt"
	"slices"
)

type postgres struct{}

func (postgres) prelude() []string {
	return []string{
		"CREATE EXTENSION citext",
		"CREATE TYPE state AS ENUM ('new', 'open', 'shut')",
		"CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END'",
	}
}

func (postgres) create(t table) []string {
	id := [...]string{intKey: "int", compositeKey: "int", textKey: "varchar(20)", caselessKey: "citext"}[t.key]
	extra := [...]string{"numeric(10,2)", "timestamp(6)", "bytea", "state", "varchar(20)"}[t.extra]
	suffix := ""
	if t.deferrable {
		suffix = " DEFERRABLE"
	}
	if t.inherits != "" {
		return []string{createTable(t.name, constraints(t, suffix)) + " INHERITS (" + t.inherits + ")"}
	}
	create := createTable(t.name, columnDefinitions(t, id, extra), constraints(t, suffix))
	if !t.partitioned {
		return []string{create}
	}
	return []string{
		create + " PARTITION BY RANGE (id)",
		fmt.Sprintf("CREATE TABLE %[1]s_low PARTITION OF %[1]s %[2]s", t.name, lowBounds),
		fmt.Sprintf("CREATE TABLE %[1]s_high PARTITION OF %[1]s FOR VALUES FROM (6) TO (MAXVALUE)", t.name),
	}
}

const lowBounds = "FOR VALUES FROM (MINVALUE) TO (6)"

func (postgres) link(t table) (statements []string) {
	if t.reference.parent != "" {
		add := "ALTER TABLE " + t.name + " ADD " + t.reference.clause()
		if t.deferrable {
			add += " DEFERRABLE INITIALLY DEFERRED"
		}
		statements = append(statements, add)
	}
	var when, body string
	switch t.trigger.kind {
	case noTrigger:
		return statements
	case stamp:
		when, body = "BEFORE UPDATE", "NEW.n = NEW.n + 1"
	case amend:
		when, body = "AFTER INSERT", fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE %s", t.name, sameKey(t))
	case veto:
		when, body = "BEFORE UPDATE OR DELETE", "IF OLD.n % 4 = 0 THEN RETURN NULL; END IF"
	case tally:
		when, body = "AFTER UPDATE", tallyUpdate(t)
	case audit:
		when, body = "AFTER UPDATE", "INSERT INTO audit VALUES (NEW.n)"
	case tripwire:
		when, body = "BEFORE INSERT", fmt.Sprintf("IF EXISTS (SELECT FROM %s WHERE %s) THEN NEW.n = -1; END IF", t.name, sameKey(t))
	case refuse:
		when, body = "BEFORE INSERT OR UPDATE", "IF "+refused+" THEN RAISE 'the gate is closed'; END IF"
	}
	name := triggerName(t)
	return append(statements,
		fmt.Sprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN coalesce(NEW, OLD); END$$", name, body),
		fmt.Sprintf("CREATE TRIGGER %[1]s %[2]s ON %[3]s FOR EACH ROW EXECUTE FUNCTION %[1]s()", name, when, t.name))
}

func (postgres) quote(text string) string { return standardQuote(text) }

func (postgres) bytes(hex string) string { return `'\x` + hex + "'" }

func (postgres) insertIgnoring(t table, rest string) string {
	// A deferrable constraint rules out ON CONFLICT.
	if t.deferrable {
		return "INSERT " + rest
	}
	return "INSERT " + rest + " ON CONFLICT DO NOTHING"
}

func (postgres) dropCapture() string {
	return "SELECT format('DROP TRIGGER %I ON {t}', tgname) FROM pg_trigger WHERE tgrelid = '{t}'::regclass AND tgname LIKE 'xflow%'"
}

func (postgres) listTables() string {
	return "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
}

// selectAll takes in a table's partitions, but not the tables that inherit from it.
func (postgres) selectAll(table string) string {
	return fmt.Sprintf("SELECT * FROM %[1]s WHERE coalesce(pg_partition_root(tableoid), tableoid) = '%[1]s'::regclass", table)
}

func (postgres) writings() []writing {
	const merge = "MERGE INTO {t} USING (VALUES ({a}), ({b})) v (key) ON id = key "
	return []writing{
		{upserts, 5, anyOf(
			"INSERT INTO {t} ({columns}) VALUES {rows} ON CONFLICT ({key}) DO UPDATE SET n = excluded.n, u = excluded.u",
			"INSERT INTO {t} ({columns}) VALUES {rows} ON CONFLICT ({key}) DO UPDATE SET n = excluded.n WHERE {t}.n < excluded.n",
		)},
		{upserts, 2, where(hasUnique, anyOf("INSERT INTO {t} ({columns}) VALUES {row} ON CONFLICT (u) DO UPDATE SET id = excluded.id"))},
		// A server before version 15 refuses these.
		{merges, 5, anyOf(
			merge+"WHEN MATCHED THEN UPDATE SET {set} WHEN NOT MATCHED THEN INSERT ({columns}) VALUES (key, {rest})",
			merge+"WHEN MATCHED AND n < 50 THEN DELETE WHEN MATCHED THEN UPDATE SET {set}",
			merge+"WHEN MATCHED AND id = {a} THEN DELETE WHEN MATCHED THEN UPDATE SET id = {a}",
			merge+"WHEN MATCHED THEN UPDATE SET id = {b} WHEN NOT MATCHED THEN INSERT ({columns}) VALUES ({a}, {rest})",
		)},
		{nestedWrites, 6, anyOf(
			"WITH gone AS (DELETE FROM {t} WHERE {where} RETURNING *) INSERT INTO {t} ({columns}) SELECT {columns} FROM gone",
			"WITH gone AS (DELETE FROM {t} WHERE id = {a} RETURNING id) UPDATE {t} SET id = {a} WHERE id = {b} AND EXISTS (TABLE gone)",
			"WITH moved AS (UPDATE {t} SET id = {b} WHERE id = {a} RETURNING id) INSERT INTO {t} ({columns}) SELECT {a}, {rest} FROM moved",
			"WITH one AS (UPDATE {t} SET {set} WHERE id = {a}) DELETE FROM {t} WHERE id = {b}",
			"WITH made AS (INSERT INTO {t} ({columns}) VALUES ({a}, {rest}) RETURNING id) SELECT run($$UPDATE {t} SET {set} WHERE id = {a}$$) FROM made",
			"WITH one AS (UPDATE {t} SET {set} WHERE id = {a} RETURNING id) SELECT run($$UPDATE {t} SET {set} WHERE id = {a}$$) FROM one",
			"WITH one AS (UPDATE {t} SET {set} WHERE id = {a} RETURNING id) SELECT run($$DELETE FROM {t} WHERE id = {a}$$) FROM one",
		)},
		{partitions, 4, where(isPartitioned, anyOf("UPDATE {t}_low SET {set} WHERE {where}", "DELETE FROM {t}_high WHERE {where}"))},
		{inheritance, 6, where(func(t table) bool { return t.name == "base" }, anyOf(
			"UPDATE ONLY {t} SET {set} WHERE {where}",
			"DELETE FROM ONLY {t} WHERE {where}",
			"WITH gone AS (DELETE FROM ONLY {t} WHERE {where} RETURNING *) INSERT INTO heir SELECT * FROM gone",
		))},
		{truncations, 1, anyOf("TRUNCATE {t}", "TRUNCATE ONLY {t}", "TRUNCATE {t} CASCADE", "TRUNCATE {t}_low")},
	}
}

func (postgres) alterations() []alteration {
	return []alteration{
		{rewrites, ddl(anyOf("VACUUM FULL {t}", "ALTER TABLE {t} ALTER {s} TYPE varchar(60)", "CREATE INDEX ON {t} (n)", "REINDEX TABLE {t}"))},
		{typeChanges, ddl(anyOf(
			"ALTER TABLE {t} ALTER n TYPE bigint USING n + 1",
			"ALTER TABLE {t} ALTER n TYPE int USING n + 1",
			"ALTER TABLE {t} ALTER {s} TYPE text USING upper({s})",
		))},
		{typeChanges, ddl(func(w writer) []string {
			return w.sql([...]string{
				decimalExtra:   "ALTER TABLE {t} ALTER x TYPE numeric(10,1)",
				timestampExtra: "ALTER TABLE {t} ALTER x TYPE timestamp(0)",
				bytesExtra:     "ALTER TABLE {t} ALTER x TYPE bytea USING substr(x, 2)",
				enumExtra:      "ALTER TYPE state RENAME VALUE 'shut' TO 'closed'",
			}[w.t.extra])
		})},
		{partitionSwaps, ddl(where(isPartitioned, anyOf(
			"BEGIN; DROP TABLE {t}_low; CREATE TABLE {t}_low PARTITION OF {t} "+lowBounds+"; COMMIT",
			"BEGIN; ALTER TABLE {t} DETACH PARTITION {t}_low; UPDATE {t}_low SET n = {n}; DELETE FROM {t}_low WHERE {where}; "+
				"ALTER TABLE {t} ATTACH PARTITION {t}_low "+lowBounds+"; COMMIT",
		)))},
		{disabledTriggers, func(w writer) step {
			off := w.sql("ALTER TABLE {t} DISABLE TRIGGER USER")
			on := w.sql("ALTER TABLE {t} ENABLE TRIGGER USER")
			return w.step(evade, slices.Concat(off, w.write(), on)...)
		}},
	}
}

// largeText does not compress, so that the server stores it apart from its row (TOAST).
func (postgres) largeText() string {
	return "(SELECT string_agg(md5(concat(i, ' ', {n})), '') FROM generate_series(1, 150) i)"
}

func (postgres) twoPhase(name string) twoPhase {
	return twoPhase{
		begin: []string{begin}, prepare: []string{"PREPARE TRANSACTION " + name},
		end: "COMMIT PREPARED " + name, undo: "ROLLBACK PREPARED " + name,
	}
}

func (postgres) logSteps() []alteration {
	return []alteration{
		{partialImages, rarely(func(w writer) step {
			// The application would break its own updates, as a deferrable key identifies no row.
			if w.t.deferrable {
				return step{}
			}
			return w.step(evade, slices.Concat(w.sql("ALTER TABLE {t} REPLICA IDENTITY DEFAULT"), w.write())...)
		})},
		{lostPublications, rarely(func(w writer) step {
			drop := pick(w, "DROP PUBLICATION %I", "ALTER PUBLICATION %I DROP TABLE {t}")
			s := w.step(evade, w.write()...)
			s.before = w.sql("SELECT format('" + drop + "', pubname) FROM pg_publication" + eachRow)
			return s
		})},
	}
}

func (postgres) listLitter() string {
	return "SELECT tgname FROM pg_trigger WHERE tgname LIKE 'xflow%' UNION SELECT tablename FROM pg_tables WHERE tablename LIKE 'xflow%'"
}
