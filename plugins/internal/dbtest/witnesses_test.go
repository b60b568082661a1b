package dbtest

import "testing"

// The tests' account lacks PROCESS, and so sees no mark of these in the catalog.
func TestMySQLWitnessesShowTruncation(t *testing.T) {
	const ranges = "v int) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10), PARTITION z VALUES LESS THAN MAXVALUE)"
	const rows = "(1, 1), (2, 1), (11, 1), (12, 1), (13, 1)"
	d := open(t, my)
	d.sql("CREATE TABLE a_empty (id int PRIMARY KEY)")
	m := alter(t, d, map[string]alteration{
		"b_truncated": {"v int)", rows, "TRUNCATE @; INSERT INTO a_empty VALUES (1); TRUNCATE a_empty"},
		"c_reloaded":  {"v int)", rows, "TRUNCATE @; INSERT INTO @ VALUES (1, 2), (2, 2), (12, 2), (13, 2)"},
		"d_altered":   {"v int)", rows, "DELETE FROM @ WHERE id = 1; TRUNCATE @; ALTER TABLE @ COMMENT 'x'"},
		"e_partition": {ranges, rows, "ALTER TABLE @ TRUNCATE PARTITION a"},

		"sound_deleted": {"v int)", rows, "DELETE FROM @; INSERT INTO @ VALUES (1, 2); REPLACE INTO @ VALUES (1, 3)"},
		"sound_moved":   {"v int)", rows, "UPDATE @ SET id = id + 20; INSERT INTO @ VALUES (2, 2); ALTER TABLE @ MODIFY id bigint"},
	})
	const want = "a_empty b_truncated c_reloaded d_altered e_partition"
	if got := m.sync().tablesInDoubt(); got != want {
		t.Errorf("the tables in doubt are\n%s, want\n%s", got, want)
	}
	m.restart(nil)
	m.want("")
}

func TestMySQLWitnessesOutliveRestarts(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE t (a varchar(9), b datetime(3), c decimal(4, 2), d float, e bit(3), f varbinary(3), g timestamp, PRIMARY KEY (g, f, e, d, c, b, a));
		INSERT INTO t VALUES ('é ', '2020-01-01 00:00:00.5', 1.5, 0.1, 5, x'00ff', '2020-01-01')`)
	f := d.feed()
	f.read()
	for _, statement := range []string{"DO 1", "UPDATE t SET a = 'É'", "DELETE FROM t", "INSERT INTO t VALUES ('', '2020-01-01', 0, 0.3, 0, '', '2020-01-01')", "DO 1", "TRUNCATE t"} {
		if got := f.tablesInDoubt(); got != "" {
			t.Fatalf("%s is in doubt before %s", got, statement)
		}
		d.sql(statement)
		f.restart(nil)
		f.read()
	}
	if got := f.tablesInDoubt(); got != "t" {
		t.Errorf("the tables in doubt are %q", got)
	}
}

func TestMySQLWitnessesFollowTheEndsOfATable(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, e enum('a', 'b')) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (6), PARTITION high VALUES LESS THAN MAXVALUE);
		INSERT INTO t (id) VALUES (7), (8), (9), (10)`)
	m := d.mirror(open(t, lite), settings{"create": true})
	m.follows("t", "INSERT INTO t (id) VALUES (1), (3), (4)", "ALTER TABLE t MODIFY e enum('b', 'a')")
	d.sql("UPDATE t SET e = 'a' WHERE id > 1; ALTER TABLE t TRUNCATE PARTITION low")
	if got := m.sync().tablesInDoubt(); got != "t" {
		t.Errorf("the tables in doubt are %q", got)
	}
}
