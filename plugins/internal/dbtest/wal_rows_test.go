package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestWALValuesAreThoseOfACopy(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	extremeTable(d, "int PRIMARY KEY")
	d.sql(`CREATE TYPE pair AS (at timestamptz, price money); CREATE DOMAIN price AS money;
		ALTER TABLE t ADD d date, ADD ts timestamp, ADD f float8, ADD j jsonb, ADD b bool, ADD p pair, ADD r tstzrange, ADD m price, ADD e text;
		UPDATE t SET d = '0044-03-15 BC', ts = 'infinity', f = 0.1::float8 + 0.2, j = '{"a": [1.50]}', b = id > 1, p = (now(), 1.5), r = tstzrange(now(), NULL), m = -0.05, e = '';
		CREATE TABLE kept AS SELECT * FROM t; DELETE FROM t`)
	for _, setting := range []string{"extra_float_digits = 0", "bytea_output = escape", "IntervalStyle = sql_standard", "DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Shanghai'", "client_encoding = LATIN1"} {
		d.sql("ALTER DATABASE " + d.sql("SELECT current_database()") + " SET " + setting)
	}
	only := settings{"tables": []string{"t"}}
	f := d.walFeed(only)
	f.read()
	d.sql("INSERT INTO t SELECT * FROM kept ORDER BY id")
	want := show(d.reader(only).read())
	// Rows that have gone cannot be read again, so these values are the log's.
	d.sql("DELETE FROM t")
	if got := show(f.read()); got != want+"\n"+want || want == "" {
		t.Errorf("the log gives\n%.3000s\nand a copy\n%.3000s", got, want)
	}
}

func TestWALInOtherEncodings(t *testing.T) {
	t.Parallel()
	for encoding, text := range map[string]string{"WIN1252": "é€", "EUC_JP": "日本ｱ丂", "EUC_TW": "數乂", "SQL_ASCII": "数"} {
		d := open(t, pg).encoded(encoding)
		d.sql("SET client_encoding = 'UTF8'")
		d.sql(fmt.Sprintf(`CREATE TABLE t (id text PRIMARY KEY, "%s" text)`, text))
		f := d.walFeed(nil)
		f.read()
		d.sql(fmt.Sprintf("INSERT INTO t VALUES ('%s', 'a%[1]sb'); DELETE FROM t", text))
		f.want(fmt.Sprintf("insert t %s,a%[1]sb; delete t %[1]s,a%[1]sb", text))
		if encoding != "WIN1252" {
			continue
		}
		d.sql("INSERT INTO t VALUES ('5', 'c'), ('6', chr(157)), ('7', 'd')")
		f.want("insert t 5,c; insert t 7,d")
		if len(f.Aside) != 1 || f.Aside[0].Row.Values[0].String() != "6" {
			t.Errorf("it set aside %v", f.Aside)
		}
	}
}

func TestWALGivesWholeRows(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 9000)
	for identity, want := range map[string]string{
		"full": "update t 1,LARGE,2,4 was 1,LARGE,1,GENERATED; update t 2,LARGE,2,4 was 1,LARGE,2,GENERATED",
		"keep": "update t 1,LARGE,2,4; update t 2,LARGE,2,4 was 1,?,?,?",
	} {
		d := open(t, pg)
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, body text, n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
			ALTER TABLE t ALTER body SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, '` + large + "', 1)")
		f := d.walFeed(settings{"replica_identity": identity})
		f.read()
		d.sql("UPDATE t SET n = 2")
		got := f.ops()
		d.sql("UPDATE t SET id = 2")
		got += "; " + f.ops()
		for _, generated := range []string{"2", "4"} {
			if d.before(18) {
				generated = "?"
			}
			want = strings.Replace(want, "GENERATED", generated, 1)
		}
		if got = strings.ReplaceAll(got, large, "LARGE"); got != want {
			t.Errorf("with %s it captured\n %s\nwant\n %s", identity, got, want)
		}
	}
}

func TestWALFollowsPartitions(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE high (v text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)`)
	f := d.walFeed(nil)
	f.read()
	d.wantIdentities("high,f low,f")
	d.sql("INSERT INTO t VALUES (1, 'a'), (11, 'b'); UPDATE t SET id = 12 WHERE id = 1")
	f.want("insert t 1,a; insert t 11,b; delete t 1,a; insert t 12,a")

	// A new partition is followed from its first row, with no copy.
	d.sql("CREATE TABLE top PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21, 'c'); UPDATE t SET v = 'd' WHERE id = 21")
	f.want("insert t 21,c; update t 21,d")
	d.wantIdentities("high,f low,f top,f")
	d.sql("TRUNCATE t")
	f.want("truncate t ?,?")
	d.sql("CREATE TABLE more (id int PRIMARY KEY, v text); INSERT INTO more VALUES (31, 'e'); ALTER TABLE t ATTACH PARTITION more FOR VALUES FROM (30) TO (40)")
	f.restartWAL(nil)
	f.want("insert t 31,e")
	if doubts := f.Doubts(); len(doubts) > 0 {
		t.Fatalf("there are doubts: %v", doubts)
	}

	d.sql("TRUNCATE more")
	f.read()
	f.wantHealing("partitions was truncated")
	d.sql("ALTER TABLE t DETACH PARTITION low")
	f.restartWAL(settings{"tables": []string{"t"}})
	f.read()
	f.wantHealing("detached")
	d.wantIdentities("high,f low,d more,f top,f")
}

// The stream knows nothing of the partition, and another table's row has the batch sent.
func TestWALReadsAPartitionThatIsNewerThanItsStream(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE u (id int PRIMARY KEY)")
	f := d.walFeed(nil)
	f.read()
	for _, c := range []struct{ change, want string }{
		{"CREATE TABLE one PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1)", "insert u 1; insert t 1"},
		{"ALTER TABLE t ADD v text; CREATE TABLE two PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (2, 'b')", "insert u 2; insert t 2,b"},
	} {
		d.sql("INSERT INTO u SELECT count(*) + 1 FROM u; " + c.change)
		// A read that follows a wait does not look at the catalog first.
		f.wakes(walPatience)
		f.want(c.want)
	}
	f.wantHeals("")
}

// While it has no key, a table may lose one of two rows that have the same one.
func TestWALHealsATableThatLackedItsKeyForAWhile(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id varchar(5) PRIMARY KEY, v text); CREATE TABLE u (id int NOT NULL); CREATE UNIQUE INDEX k ON u (id)")
	f := d.walFeed(nil)
	f.read()
	for _, harmless := range []string{"ALTER TABLE t ALTER id TYPE varchar(9)", "VACUUM FULL t, u", "REINDEX TABLE CONCURRENTLY t", "TRUNCATE t, u"} {
		d.sql(harmless)
		f.read()
		f.wantHeals("")
	}
	d.sql(`ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES ('1', 'a'), ('1', 'b'); DELETE FROM t WHERE v = 'a'; ALTER TABLE t ADD PRIMARY KEY (id);
		DROP INDEX k; CREATE UNIQUE INDEX k ON u (id)`)
	f.read()
	f.wantHeals("t u")
}

func TestWALFollowsPartitionsThatHaveNoPrimaryKey(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int NOT NULL UNIQUE, v text) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)")
	f := d.walFeed(nil)
	f.read()
	d.sql("CREATE TABLE two PARTITION OF t FOR VALUES IN (2)")
	f.restartWAL(nil)
	f.read()
	d.sql("INSERT INTO t VALUES (2, 'a'); UPDATE t SET v = 'b'")
	f.want("insert t 2,a; update t 2,b was 2,a")
	if doubts := f.Doubts(); len(doubts) > 0 {
		t.Fatalf("there are doubts: %v", doubts)
	}
	d.sql("CREATE TABLE three PARTITION OF t FOR VALUES IN (3); INSERT INTO t VALUES (3, 'a'); UPDATE three SET v = 'c'")
	f.restartWAL(nil)
	f.read()
	f.wantHealing("before it could be published")
}

func TestWALKeepsHeirsAndDeferredKeysRight(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(`CREATE TABLE p (id int PRIMARY KEY, v text); CREATE TABLE c (extra int, PRIMARY KEY (id)) INHERITS (p);
		CREATE TABLE d (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text); CREATE TABLE k (id int PRIMARY KEY DEFERRABLE)`)
	m := (&mirror{d.walFeed(nil), open(t, pg).loader(settings{"create": true})}).sync()
	m.follows("c d k", "INSERT INTO p VALUES (1, 'a'); INSERT INTO c VALUES (1, 'b', 7); UPDATE p SET v = v || '!'",
		"INSERT INTO d VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO k VALUES (1), (2), (3)",
		"UPDATE d SET id = id + 1; UPDATE k SET id = id + 1",
		"INSERT INTO d VALUES (2, 'new'); DELETE FROM d WHERE v = 'a'")
	m.to.db.want("SELECT * FROM p", "1,a!")
}

func TestWALResumesWithinALargeTransaction(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY)")
	d.sql("ALTER DATABASE " + d.sql("SELECT current_database()") + " SET logical_decoding_work_mem = '64kB'")
	f := d.walFeed(nil, func(e *sdk.Env) { e.Batch.Rows = 1000 })
	f.read()
	d.sql(`BEGIN; INSERT INTO t SELECT generate_series(1, 5000); SAVEPOINT s; INSERT INTO t SELECT generate_series(5001, 9000); ROLLBACK TO s;
		SET LOCAL synchronous_commit = off; COMMIT`)
	wantError(t, f.try(2), "crash")
	f.restartWAL(nil)
	f.read()
	if got, want := show(f.runs), series(5000, "\n", "int:#"); got != want {
		t.Errorf("it gave %d rows, which are not 1 to 5000", len(rowsOf(f.runs)))
	}
}
