package dbtest

import (
	"fmt"
	"testing"
)

func TestMySQLIgnoredWritesAreNotSent(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, u varchar(9) UNIQUE, g int, v int, KEY (g)); CREATE TABLE o (id int PRIMARY KEY);
		CREATE TABLE c (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id));
		CREATE TABLE part (id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10));
		CREATE TABLE word (w varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int);
		CREATE TRIGGER early BEFORE UPDATE ON t FOR EACH ROW SET NEW.v = NEW.v + 100;
		INSERT INTO t VALUES (1, 'a', 1, 0), (2, 'b', 2, 0), (3, 'c', 3, 0); INSERT INTO o VALUES (1), (2);
		INSERT INTO c VALUES (1, 1); INSERT INTO part VALUES (1); INSERT INTO word VALUES ('ann', 1)`)
	m := d.mirror(open(t, lite), settings{"create": true})
	for _, ignored := range []string{
		"UPDATE IGNORE t SET u = 'b', v = 9 WHERE id = 1", "UPDATE IGNORE t SET id = 3 WHERE id = 2", "UPDATE IGNORE t SET id = 7 WHERE id = 1",
		"UPDATE IGNORE c SET t = 9", "UPDATE IGNORE part SET id = 50", "UPDATE IGNORE o STRAIGHT_JOIN t ON t.id = o.id SET u = 'c'",
		"DELETE IGNORE FROM t WHERE id = 1", "INSERT IGNORE INTO t VALUES (9, 'a', 9, 9)",
		"INSERT IGNORE INTO t VALUES (1, 'z', 9, 9) ON DUPLICATE KEY UPDATE u = 'b'",
	} {
		d.sql(ignored)
		if got := m.ops(); got != "" {
			t.Errorf("%s gave %s", ignored, got)
		}
	}
	d.sql("CREATE TRIGGER late BEFORE UPDATE ON t FOR EACH ROW SET NEW.g = NEW.g + 1")
	m.follows("t c word",
		"UPDATE IGNORE t SET id = id + 1", "UPDATE IGNORE t SET u = 'z'", "REPLACE INTO t VALUES (2, 'c', 5, 5)",
		"INSERT INTO t VALUES (8, 'c', 0, 0) ON DUPLICATE KEY UPDATE id = 6", "UPDATE t, c SET t.v = 1, c.id = 4",
		"DELETE t, c FROM c STRAIGHT_JOIN t ON t.id = 6",
		"UPDATE word SET w = 'Ann'", "REPLACE INTO word VALUES ('ANN', 2)", "UPDATE word SET w = 'ANN '",
		"INSERT INTO word VALUES ('ann', 3) ON DUPLICATE KEY UPDATE w = 'ann'")
}

func TestMySQLTablesOfOtherKinds(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v int, hidden int INVISIBLE DEFAULT 7, twice int AS (v * 2), kept int AS (v + 1) STORED)")
	periods := map[string]string{}
	if d.runsMariaDB() {
		const versioned = "id int PRIMARY KEY, v int, s %[1]s AS ROW START, e %[1]s AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING"
		periods = map[string]string{
			"plain": "id int PRIMARY KEY, v int) WITH SYSTEM VERSIONING", "timed": fmt.Sprintf(versioned, "timestamp(6)"), "numbered": fmt.Sprintf(versioned, "bigint unsigned"),
		}
		d.sql(`CREATE SEQUENCE counter; CREATE TABLE lease (id int, v int, s date, e date, PERIOD FOR p (s, e), PRIMARY KEY (id, s));
			INSERT INTO lease VALUES (1, 1, '2020-01-01', '2021-01-01')`)
	}
	for name, definition := range periods {
		d.sql("CREATE TABLE " + name + " (" + definition + "; INSERT INTO " + name + " (id, v) VALUES (1, 1), (2, 2), (3, 3)")
	}
	m := d.mirror(open(t, my), settings{"create": true})
	d.sql("INSERT INTO t (id, v) VALUES (1, 1); UPDATE t SET v = 5, hidden = 8")
	m.same("SELECT id, hidden, twice, kept FROM t", "1,8,10,6")
	for name := range periods {
		m.follows(name, "UPDATE "+name+" SET v = 9 WHERE id = 1", "DELETE FROM "+name+" WHERE id = 2", "REPLACE INTO "+name+" (id, v) VALUES (3, 4), (4, 4)",
			"UPDATE "+name+" SET id = 5 WHERE id = 4", "DELETE HISTORY FROM "+name)
	}
	if len(periods) > 0 {
		m.follows("lease", "UPDATE lease FOR PORTION OF p FROM '2020-03-01' TO '2020-04-01' SET v = 2",
			"DELETE FROM lease FOR PORTION OF p FROM '2020-06-01' TO '2020-07-01'")
	}
}

func TestMySQLMembersOfFourBytes(t *testing.T) {
	const script = "CREATE TABLE t (id int PRIMARY KEY, e enum('it''s', '👍', '?', 'a👎'), s set('x', '😀')) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	d, alike := open(t, my), open(t, my)
	alike.sql(script)
	d.sql(script + "; INSERT INTO t VALUES (1, '👍', 'x,😀'), (2, '?', ''), (3, 'a👎', '😀'), (4, 'it''s', 'x')")
	existing := d.copyTo(alike)
	for _, l := range []*loader{existing, d.copyTo(open(t, my))} {
		l.wantAside("")
		l.db.want("SELECT * FROM t ORDER BY id", "1,👍,x,😀 2,?, 3,a👎,😀 4,it's,x")
	}
	existing.write(records("t: id* e", "5,🚀", "6,2")).wantAside("5:e 6:e")
}

const lineage = `CREATE TABLE a (id int PRIMARY KEY, v int);
	CREATE TABLE b (a int, n int, v int NOT NULL, PRIMARY KEY (a, n), FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE c (id int PRIMARY KEY, a int, n int, FOREIGN KEY (a, n) REFERENCES b (a, n) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE loose (id int PRIMARY KEY, a int, c int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE SET NULL ON UPDATE SET NULL,
		FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL);
	CREATE TABLE keeper (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id));
	CREATE TABLE tree (id int PRIMARY KEY, up int, a int, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE,
		FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE)`

func TestMySQLCascadesAreCaptured(t *testing.T) {
	const all = "a b c loose keeper tree"
	statements := []string{
		"DELETE FROM a WHERE id = 1", "UPDATE a SET id = 12 WHERE id = 2", "UPDATE b SET n = 7 WHERE a = 12", "UPDATE a SET v = 1",
		"UPDATE a SET id = 13 WHERE id = 3; UPDATE a SET id = 23 WHERE id = 13", "DELETE IGNORE FROM a WHERE id = 9",
		"INSERT INTO a VALUES (10, 0); UPDATE IGNORE a SET id = 10 WHERE id = 4",
		"REPLACE INTO a VALUES (4, 4)", "DELETE a FROM a JOIN c ON c.a = a.id WHERE c.id = 5", "DELETE FROM tree WHERE id = 103", "DELETE FROM a WHERE id = 6",
		"BEGIN; DELETE FROM a WHERE id = 7; INSERT INTO a VALUES (7, 0); INSERT INTO b VALUES (7, 1, 5); COMMIT",
		"SET foreign_key_checks = 0; UPDATE a SET v = 2 WHERE id = 8; SET foreign_key_checks = 1; LOCK TABLES a WRITE; DELETE FROM a WHERE id = 8; UNLOCK TABLES",
	}
	for name, targetScript := range map[string]string{"no foreign keys": "SELECT 1", "the same foreign keys": lineage} {
		t.Run(name, func(t *testing.T) {
			d, target := open(t, my), open(t, my)
			target.sql(targetScript)
			d.sql(lineage + "; " + series(9, "; ", "INSERT INTO a VALUES (#, 0); INSERT INTO b VALUES (#, 1, 0); INSERT INTO c VALUES (#, #, 1); INSERT INTO loose VALUES (#, #, #)"))
			d.sql("INSERT INTO keeper VALUES (1, 9); INSERT INTO tree VALUES (100, NULL, 6), (99, NULL, 2); " + series(12, "; ", "INSERT INTO tree VALUES (100 + #, 99 + #, NULL)"))
			d.mirror(target, settings{"create": true}).follows(all, statements...)
		})
	}
}

func TestMySQLCascadeFromATableThatIsNotCaptured(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE p (at timestamp PRIMARY KEY); CREATE TABLE c (at timestamp, n int, PRIMARY KEY (at, n), FOREIGN KEY (at) REFERENCES p (at) ON DELETE CASCADE);
		INSERT INTO p VALUES ('2020-01-01'), ('2020-01-02'), ('2020-01-03')`)
	m := &mirror{d.feed(), open(t, my).loader(settings{"create": true})}
	m.restart(settings{"tables": []string{"c"}})
	m.sync()
	// The cascade deletes a row that its transaction's snapshot does not have.
	old := d.another()
	old.sql("SET time_zone = '+08:00'; START TRANSACTION WITH CONSISTENT SNAPSHOT")
	m.follows("c", "INSERT INTO c SELECT at, 1 FROM p")
	old.sql("DELETE FROM p ORDER BY at LIMIT 1; COMMIT")
	m.sync().wantEqual("c", "the cascade")
	old.want("SELECT @@time_zone", "+08:00")

	// The parent can still be written once the child has gone.
	d.sql("DROP TABLE c; DELETE FROM p")
	m.restart(settings{"tables": []string{"p"}})
	m.sync()
	d.want("SELECT count(*) FROM information_schema.triggers WHERE trigger_schema = database()", "3")
}

func TestMySQLCascadeFromAStatementOnTheChild(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE p (id int PRIMARY KEY, n int); CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TRIGGER tally AFTER INSERT ON c FOR EACH ROW UPDATE p SET n = n + 1 WHERE id = NEW.p;
		CREATE TRIGGER tidy AFTER DELETE ON c FOR EACH ROW DELETE FROM p WHERE id = OLD.p + 1;
		INSERT INTO p VALUES (1, 0), (2, 0), (3, 0), (4, 0)`)
	d.mirror(open(t, lite), settings{"create": true}).follows("p c", "INSERT INTO c VALUES (1, 1), (2, 2), (3, 3), (4, 4)", "DELETE FROM c WHERE id = 1",
		"UPDATE p SET id = 9, n = (SELECT count(*) FROM c) WHERE id = 3", "DELETE FROM p WHERE id IN (SELECT p FROM c WHERE id = 4)")
}

func TestMySQLCascadeToKeysSpelledAnotherWay(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE p (k varchar(5) PRIMARY KEY) COLLATE utf8mb4_general_ci;
		CREATE TABLE c (k varchar(5), n int, PRIMARY KEY (k, n), FOREIGN KEY (k) REFERENCES p (k) ON UPDATE CASCADE ON DELETE CASCADE) COLLATE utf8mb4_general_ci;
		INSERT INTO p VALUES ('a'), ('b'); INSERT INTO c VALUES ('a', 1), ('A', 2), ('B', 1)`)
	d.mirror(open(t, lite), settings{"create": true}).follows("p c", "UPDATE p SET k = 'x' WHERE k = 'a'", "UPDATE p SET k = 'X' WHERE k = 'x'", "DELETE FROM p WHERE k = 'b'")
}

func TestMySQLCascadeTooTangledToFollow(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, l int, r int, FOREIGN KEY (l) REFERENCES t (id) ON DELETE CASCADE, FOREIGN KEY (r) REFERENCES t (id) ON DELETE CASCADE);
		INSERT INTO t VALUES (0, NULL, NULL); ` + series(13, "; ", "INSERT INTO t VALUES (#, IF(# % 2, # - 1, NULL), IF(# % 2, NULL, # - 1))"))
	m := d.mirror(open(t, lite), settings{"create": true})
	m.follows("t", "DELETE FROM t WHERE id = 10")
	d.sql("DELETE FROM t WHERE id = 0")
	if got := m.sync().tablesInDoubt(); got != "t" {
		t.Errorf("the tables in doubt are %q", got)
	}
}

func TestMySQLUpdateThatChangesNothingKeepsItsTime(t *testing.T) {
	d := open(t, my)
	const stamp = "at datetime(6) DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP(6)"
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, v int, ` + stamp + `, day date AS (date(at)) VIRTUAL);
		CREATE TABLE keyed (id int PRIMARY KEY, v int, ` + stamp + `, KEY (at));
		INSERT INTO t (id, v) VALUES (1, 1), (2, NULL); INSERT INTO keyed (id, v) VALUES (1, 1)`)
	m := d.mirror(open(t, my), settings{"create": true})
	for _, statement := range []string{
		"UPDATE %s SET v = v", "INSERT INTO %s (id, v) VALUES (1, 1) ON DUPLICATE KEY UPDATE v = 1",
		"UPDATE %s SET v = 1", "UPDATE %s SET at = '2002-02-02'", "UPDATE %s a JOIN (SELECT 1) b SET a.v = 1",
	} {
		m.follows("t keyed", fmt.Sprintf(statement, "t"), fmt.Sprintf(statement, "keyed"))
	}
}
