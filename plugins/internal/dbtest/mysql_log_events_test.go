package dbtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBinlogReadsPartialImagesAgain(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7, b text, j json, k json)")
	m := d.loggedMirror(open(t, lite), settings{"create": true})
	m.db = d.admin()
	for _, setting := range []string{"binlog_row_image = MINIMAL", "binlog_row_image = NOBLOB", flavour("binlog_row_image = FULL", "binlog_row_image = FULL, binlog_row_value_options = PARTIAL_JSON")} {
		m.db.sql("SET " + setting)
		m.follows("t",
			`INSERT INTO t (id, b, j, k) VALUES (1, 'a', '[1]', json_object('x', 1, 'y', 2, 'z', repeat('z', 99))), (2, 'b', NULL, NULL)`,
			"UPDATE t SET n = NULL WHERE id = 1", "UPDATE t SET k = json_set(k, '$.x', 3, '$.y', 4)", "UPDATE t SET id = 3 WHERE id = 1",
			"DELETE FROM t")
	}
}

func TestBinlogHealsWhatItCannotRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows")
	must(t, os.WriteFile(file, []byte("1\tsecret\n"), 0o600))
	const asText = "SET binlog_format = STATEMENT; "
	for name, c := range map[string]struct{ statement, heals, cause string }{
		"a statement":       {asText + "INSERT INTO t VALUES (1, 'secret')", "*", "logged as text"},
		"a trigger":         {asText + "INSERT INTO other.fires VALUES (1)", "*", "logged as text"},
		"a function":        {asText + "USE other; DO writes()", "*", "logged as text"},
		"a file":            {asText + "LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE t", "*", "logged as text"},
		"a long statement":  {asText + "INSERT INTO t VALUES (1, left('" + strings.Repeat("a", 1<<21) + "', 1))", "*", "too long"},
		"a temporary table": {asText + "CREATE TEMPORARY TABLE t (n int); TRUNCATE t; DROP TEMPORARY TABLE t", "t", "without logging"},
		"no key":            {"SET binlog_row_image = MINIMAL; INSERT INTO u (n) VALUES (1)", "u", "without a key"},
		"no names": {
			"SET GLOBAL binlog_row_metadata = MINIMAL; INSERT INTO t VALUES (1, 'a'); SET GLOBAL binlog_row_metadata = FULL",
			"t", "binlog_row_metadata",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, my)
			d.setGlobal("local_infile", "ON", "DEFAULT")
			admin := d.admin()
			apart := strings.NewReplacer("other", d.name()+"_other", "home", d.name())
			admin.sql(apart.Replace(plainTable + `; INSERT INTO t VALUES (0, 'a'); CREATE TABLE u (id int NOT NULL DEFAULT 1 UNIQUE, n int);
				CREATE DATABASE other; CREATE TABLE other.fires (n int); CREATE TRIGGER other.passes AFTER INSERT ON other.fires FOR EACH ROW DELETE FROM home.t;
				CREATE FUNCTION other.writes() RETURNS int DETERMINISTIC BEGIN DELETE FROM home.t; RETURN 1; END`))
			f := d.begun(nil)
			admin.sql(apart.Replace(c.statement))
			f.want("")
			f.wantCause(c.heals, c.cause)
			for _, doubt := range f.Doubts() {
				if strings.Contains(doubt.Reason+f.log.String(), "secret") {
					t.Errorf("a statement is quoted: %s\n%s", doubt.Reason, &f.log)
				}
			}
		})
	}
}

func TestBinlogHealsAfterStatementsThatChangeRowsUnlogged(t *testing.T) {
	cases := map[string]string{
		"ALTER TABLE t ADD INDEX (v), COMMENT 'DROP PARTITION'; CREATE INDEX i ON t (n); OPTIMIZE TABLE t; ALTER TABLE t ADD w int; DROP INDEX i ON t": "",
		"CREATE VIEW w AS SELECT * FROM t; CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1; ANALYZE TABLE t, p; DROP VIEW w":            "",
		"ALTER TABLE p DROP PARTITION low":                                                              "p",
		"/* ours */ ALTER TABLE p /*!50500 TRUNCATE PARTITION low */":                                   "p",
		"ALTER TABLE p EXCHANGE PARTITION low WITH TABLE t":                                             "p t",
		"ALTER TABLE t MODIFY v varchar(1); ALTER TABLE t MODIFY v varchar(9)":                          "t",
		"ALTER TABLE t DROP n; ALTER TABLE t ADD n int":                                                 "t",
		"CREATE TABLE _t_gho LIKE t; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del":          "t",
		flavour("CREATE OR REPLACE TABLE t LIKE p", "DROP TABLE t; CREATE TABLE t LIKE p"):              "t",
		flavour("ALTER IGNORE TABLE t ADD UNIQUE (v)", "ALTER TABLE t ENGINE = MyISAM; REPAIR TABLE t"): "t",
	}
	for statements, heals := range cases {
		d := open(t, my)
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n int); CREATE TABLE p (id int PRIMARY KEY, v varchar(9), n int)
			PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (9), PARTITION high VALUES LESS THAN MAXVALUE);
			INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 2); INSERT INTO p VALUES (3, 'c', 3)`)
		f := d.begun(nil)
		d.sql(statements)
		f.read()
		if got := f.heals(); got != heals {
			t.Errorf("after %s it heals %q; want %q\n%v", statements, got, heals, f.Doubts())
		}
	}
}

// No doubt that lets healing delete may stand beside one that forbids it, since the user may dismiss that one.
func TestBinlogAsksForNoDeletesAfterARestore(t *testing.T) {
	const parent, child = "CREATE TABLE p (id int PRIMARY KEY);", "CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);"
	for statements, heals := range map[string]string{
		"SET foreign_key_checks = 0; DROP TABLE IF EXISTS c;" + child + "DROP TABLE IF EXISTS p;" + parent: "c p",
		"CREATE TABLE spare LIKE t; RENAME TABLE t TO old, spare TO t":                                     "t",
		"REPAIR TABLE plain": "plain",
	} {
		d := open(t, my)
		d.sql(parent + child + plainTable + "; CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM")
		f := d.begun(settings{"tables": strings.Fields(heals)})
		d.sql(statements)
		f.read()
		f.wantHeals(heals)
		for _, doubt := range f.Doubts() {
			if !doubt.Behind {
				t.Errorf("after %s rows may be deleted: %+v", statements, doubt)
			}
		}
	}
}

func TestBinlogHealsATableWhoseNameIsLoggedOddly(t *testing.T) {
	if mariaDBServer.IsMySQL {
		return
	}
	for _, c := range []struct{ setting, statement, heals string }{
		// The server writes this statement anew, in UTF-8.
		{"NAMES latin1", "CREATE OR REPLACE TABLE `\xe9` (id int PRIMARY KEY) SELECT 2 AS id", "é"},
		{"sql_mode = 'MSSQL'", "TRUNCATE [é]", "*"},
	} {
		d := open(t, my)
		d.sql("CREATE TABLE é (id int PRIMARY KEY); INSERT INTO é VALUES (1)")
		f := d.begun(nil)
		d.sql("SET " + c.setting)
		d.sql(c.statement)
		f.read()
		f.wantHeals(c.heals)
	}
}

func TestBinlogKnowsATruncatedTableByAnySpelling(t *testing.T) {
	d, other := open(t, my), open(t, my)
	d.sql("CREATE TABLE `乗 a` (id int PRIMARY KEY)")
	other.sql("CREATE TABLE `乗 a` (id int PRIMARY KEY)")
	f := d.begun(nil)
	other.sql("TRUNCATE `乗 a`")
	f.want("")
	other.sql(`truncate /* x */ table ` + d.name() + ` . "乗 a"`)
	d.sql("SET NAMES gbk")
	d.sql("TRUNCATE `\x81\x5c a`")
	f.want("truncate 乗 a ?; truncate 乗 a ?")
	f.wantHeals("")
}

func TestBinlogSendsNoRowThatWasRolledBack(t *testing.T) {
	if mariaDBServer.IsMySQL && hasGTIDs(t) {
		// It then lets no transaction write to a MyISAM table, and so logs no row that is rolled back.
		return
	}
	d := open(t, my)
	d.sql(plainTable + "; CREATE TABLE plain (id int PRIMARY KEY, v text, FULLTEXT (v)) ENGINE = MyISAM; INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO plain VALUES (0, 'z')")
	m := d.loggedMirror(open(t, lite), settings{"create": true})
	const undone = "INSERT INTO t VALUES (9, 'phantom'); DELETE FROM t WHERE id = 1; UPDATE t SET id = 8, v = 'phantom' WHERE id = 2"
	m.follows("t plain",
		"BEGIN; INSERT INTO t VALUES (3, 'c'); SAVEPOINT s; INSERT INTO plain VALUES (1, 'a'); "+undone+"; ROLLBACK TO s; INSERT INTO t VALUES (4, 'd'); COMMIT",
		"BEGIN; "+undone+"; INSERT INTO plain VALUES (2, 'b'); ROLLBACK",
		"BEGIN; UPDATE t SET v = 'C' WHERE id = 3; SAVEPOINT s; "+undone+"; ROLLBACK TO s; COMMIT")
	if sent := show(m.runs); strings.Contains(sent, "phantom") {
		t.Errorf("it sent\n%s", sent)
	}

	d.sql("CREATE TABLE large (id int PRIMARY KEY, v longtext)")
	m.read()
	d.sql("BEGIN; INSERT INTO large VALUES (1, 'a'); SAVEPOINT s; INSERT INTO plain VALUES (3, 'c'); INSERT INTO large VALUES (2, repeat('a', 9000000)); ROLLBACK TO s; COMMIT")
	if mariaDBServer.IsMySQL {
		// It takes these rows out of the log.
		m.want("insert plain 3,c; insert large 1,a")
		return
	}
	m.wantCause("large", "savepoint")
}

func TestBinlogSendsXATransactionsWhenTheyCommit(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v longtext)")
	prepare := func(xid, statement string) *database {
		session := d.admin()
		session.sql("XA START " + xid + "; " + statement + "; XA END " + xid + "; XA PREPARE " + xid)
		return session
	}
	early := prepare("'early'", "INSERT INTO t VALUES (0, 'early')")
	f := d.begun(nil)
	kept, undone, late := prepare("'a', 'b', 3", "INSERT INTO t VALUES (1, 'kept')"), prepare("'a'", "INSERT INTO t VALUES (2, 'undone')"), prepare("'c'", "INSERT INTO t VALUES (3, 'late')")
	d.sql("INSERT INTO t VALUES (4, 'plain'); XA START 'd'; INSERT INTO t VALUES (5, 'at once'); XA END 'd'; XA COMMIT 'd' ONE PHASE")
	f.want("insert t 4,plain; insert t 5,at once")
	undone.sql("XA ROLLBACK 'a'")
	kept.sql("XA COMMIT 'a', 'b', 3")
	f.want("insert t 1,kept")

	late.admin().sql("FLUSH BINARY LOGS")
	f.switchTo("log", nil)
	f.want("")
	late.sql("XA COMMIT 'c'")
	f.want("insert t 3,late")

	prepare("'large'", "INSERT INTO t VALUES (6, repeat('a', 9000000)), (7, 'b')").sql("XA COMMIT 'large'")
	if got := f.ops(); got != "insert t 6,"+strings.Repeat("a", 9000000)+"; insert t 7,b" {
		t.Errorf("a large one gives %d bytes: %.40s", len(got), got)
	}
	f.wantHeals("")
	early.sql("XA COMMIT 'early'")
	f.wantCause("*", "XA transaction")
}

func TestBinlogReadsCompressedAndLongEvents(t *testing.T) {
	d := open(t, my)
	d.setGlobal("max_allowed_packet", "67108864", "DEFAULT")
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v longtext); CREATE TABLE apart (id int PRIMARY KEY, v longtext)")
	f := d.begun(settings{"tables": []string{"t"}})
	admin := d.admin()
	// A packet of the protocol has at most 16 MiB.
	admin.sql("INSERT INTO apart VALUES (1, repeat('a', 17000000)); INSERT INTO t VALUES (1, repeat('b', 17000000))")
	if got := f.ops(); got != "insert t 1,"+strings.Repeat("b", 17000000) {
		t.Errorf("a long row gives %d bytes: %.40s", len(got), got)
	}

	d.setGlobal(flavour("log_bin_compress", "binlog_transaction_compression"), "ON", "OFF")
	long := strings.Repeat("c", 2000000)
	d.admin().sql("TRUNCATE /* " + long[:500] + " */ t; BEGIN; INSERT INTO t VALUES (2, repeat('c', 500)); INSERT INTO apart VALUES (2, repeat('c', 2000000)); " +
		"UPDATE t SET v = repeat('c', 2000000); DELETE FROM t; COMMIT; INSERT INTO t VALUES (3, 'd')")
	if got := f.ops(); got != "truncate t ?,?; insert t 2,"+long[:500]+"; update t 2,"+long+" was 2,"+long[:500]+"; delete t 2,"+long+"; insert t 3,d" {
		t.Errorf("compressed events give %s", strings.ReplaceAll(got, long[:100], "…"))
	}
	f.wantHeals("")
}

func TestBinlogPassesOverOtherDatabases(t *testing.T) {
	d, other := open(t, my), open(t, my).admin()
	d.sql(plainTable)
	other.sql(plainTable)
	f := d.begun(nil)
	other.sql("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t MODIFY id bigint; TRUNCATE t; RENAME TABLE t TO u")
	if mariaDBServer.IsMySQL {
		other.sql("SET binlog_format = STATEMENT; INSERT INTO u VALUES (1, 'a')")
	}
	if mariaDBServer.IsMySQL && hasGTIDs(t) {
		other.sql("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO u VALUES (2, 'a')")
	}
	f.want("")
	f.switchTo("log", nil)
	d.sql("INSERT INTO t VALUES (1, 'b')")
	f.want("insert t 1,b")
	f.wantCause("", "[]")
}
