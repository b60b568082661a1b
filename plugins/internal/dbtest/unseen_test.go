package dbtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// wantDoubts wants the tables that are in doubt, in order and with spaces between.
func (f *feed) wantDoubts(want string) {
	f.db.t.Helper()
	var names []string
	for _, d := range f.Doubts() {
		names = append(names, d.Table)
	}
	slices.Sort(names)
	if got := strings.Join(slices.Compact(names), " "); got != want {
		f.db.t.Errorf("%s has %q in doubt, want %q: %v", f.db.kind, got, want, f.Doubts())
	}
}

// copies counts the copies of tables that begin among runs.
func copies(runs []*sdk.Rows) (n int) {
	for _, run := range runs {
		if run.First {
			n++
		}
	}
	return n
}

// asSuperuser returns a session with the same PostgreSQL database.
func (d *database) asSuperuser() *database {
	admin := *d
	admin.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//postgres", 1)
	admin.dial()
	return &admin
}

// ownBuffer returns the name of the one buffer in a PostgreSQL database.
func (d *database) ownBuffer() string {
	return d.sql("SELECT relname FROM pg_class WHERE relname ~ '^xflow_buffer' AND relkind = 'r'")
}

func TestPostgresChangesThatFireNoTrigger(t *testing.T) {
	const (
		plain = plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')"
		parts = plainTable + ` PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 'a'), (11, 'b')`
		top    = "CREATE TABLE top PARTITION OF t FOR VALUES FROM (20) TO (30)"
		attach = "ALTER TABLE t ATTACH PARTITION top FOR VALUES FROM (20) TO (30)"
		enum   = "CREATE TYPE e AS ENUM ('a', 'b'); "
		rename = "ALTER TYPE e RENAME VALUE 'a' TO 'c'"
	)
	typed := func(name, value string) string {
		return "CREATE TABLE t (id int PRIMARY KEY, v " + name + "); INSERT INTO t VALUES (1, " + value + ")"
	}
	// Each step is a transaction, and "sync" lets xflow look. The outcomes are as
	// in buffer.Effect. Unless there is a doubt, the target must equal the source.
	const none, copied, doubted = "none", "copied", "doubted"
	d := open(t, pg)
	for _, c := range []struct{ name, before, steps, outcome string }{
		{"vacuum", plain, "VACUUM FULL t | CLUSTER t USING t_pkey | VACUUM FREEZE t | REINDEX TABLE t", none},
		{"vacuum of the buffer", plain, "DELETE FROM t WHERE id = 1 | VACUUM FULL BUFFER", none},
		{"truncate", plain, "TRUNCATE t | INSERT INTO t VALUES (3, 'c')", none},
		{"harmless alterations", plain, "ALTER TABLE t ALTER v TYPE text, ALTER v SET NOT NULL, ALTER v SET DEFAULT 'x', ADD w int", none},
		{"same type", plain, "ALTER TABLE t ALTER v TYPE varchar(20) USING upper(v)", copied},
		{"key rewritten", plain, "ALTER TABLE t ALTER id TYPE int USING id + 5", doubted},
		{"column added again", plain, "ALTER TABLE t DROP v | ALTER TABLE t ADD v varchar(20)", copied},
		{"column added again later", plain, "ALTER TABLE t DROP v | sync | ALTER TABLE t ADD v varchar(20)", copied},
		{"column added again and renamed", plain + "; ALTER TABLE t ADD w int DEFAULT 7", "ALTER TABLE t DROP w | ALTER TABLE t ADD w int | ALTER TABLE t RENAME w TO x", copied},
		{"default given and dropped", plain, "ALTER TABLE t ADD w int DEFAULT 5; ALTER TABLE t ALTER w DROP DEFAULT", copied},
		{"columns swapped", plain + "; ALTER TABLE t ADD w varchar(20) DEFAULT '7'", "ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w", copied},
		{"label added", enum + typed("e", "'a'"), "ALTER TYPE e ADD VALUE 'c' BEFORE 'a'", none},
		{"label renamed", enum + typed("e", "'a'"), "INSERT INTO t VALUES (2, 'a') | " + rename, copied},
		{"label deep in a type", enum + "CREATE DOMAIN m AS e[]; CREATE TYPE p AS (x m); " + typed("p", "ROW('{a}')"), rename, copied},
		{"label of a key", enum + "CREATE TABLE t (id e PRIMARY KEY, v int); INSERT INTO t VALUES ('a', 1)", rename, doubted},
		{"attribute added", "CREATE TYPE p AS (x int); " + typed("p", "ROW(1)"), "ALTER TYPE p ADD ATTRIBUTE y int", copied},
		{"all triggers off", plain, "ALTER TABLE t DISABLE TRIGGER USER; DELETE FROM t; ALTER TABLE t ENABLE TRIGGER USER", doubted},
		{"trigger put back as it was", plain, "ALTER TABLE t DISABLE TRIGGER TRIGGER1; ALTER TABLE t ENABLE ALWAYS TRIGGER TRIGGER1", doubted},
		{"triggers off on a partition", parts, "ALTER TABLE low DISABLE TRIGGER USER; DELETE FROM low; ALTER TABLE low ENABLE TRIGGER USER", doubted},
		{"buffer truncated", plain, "DELETE FROM t | TRUNCATE BUFFER RESTART IDENTITY", doubted},
		{"table made again later", plain + "; CREATE TABLE u (id int PRIMARY KEY)", "DROP TABLE t | sync | " + plainTable, doubted},
		{"parent given", plain, "CREATE TABLE u (id int PRIMARY KEY); ALTER TABLE t INHERIT u; DELETE FROM u", doubted},
		{"child given", plain, "CREATE TABLE u (PRIMARY KEY (id)) INHERITS (t); INSERT INTO u VALUES (1, 'z'); DELETE FROM t WHERE v = 'z'", copied},
		{"partition made", parts, top + "; INSERT INTO t VALUES (21, 'c')", none},
		{"empty partition attached", parts, "CREATE TABLE top (LIKE t); " + attach, none},
		{"partition attached", parts, "CREATE TABLE top (LIKE t); INSERT INTO top VALUES (21, 'c'); " + attach, copied},
		{"partition detached", parts, "ALTER TABLE t DETACH PARTITION low", doubted},
		{"partition dropped", parts, "DROP TABLE low", doubted},
		{"partitions truncated", parts, "INSERT INTO t VALUES (2, 'c') | TRUNCATE t | INSERT INTO t VALUES (2, 'd')", none},
		{"new partition truncated", parts, top + " | INSERT INTO t VALUES (21, 'c') | TRUNCATE top", none},
		{"new partition dropped", parts, top + " | INSERT INTO t VALUES (21, 'c') | DROP TABLE top", none},
		{"partitions rewritten", parts, "ALTER TABLE t ALTER v TYPE varchar(20) USING upper(v)", copied},
		{"rows no longer hidden", plain, "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY | sync | CREATE POLICY p ON t USING (true)", copied},
	} {
		t.Run(c.name, func(t *testing.T) {
			d.t = t
			d.sql("DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; ALTER ROLE CURRENT_USER IN DATABASE " + d.sql("SELECT current_database()") + " SET search_path = s; SET search_path = s")
			d.sql(c.before)
			target := open(t, lite)
			target.sql("CREATE TABLE t (id PRIMARY KEY, v, w, x)")
			m := d.mirror(target, settings{"create": true})
			names := strings.NewReplacer("BUFFER", d.ownBuffer(), "TRIGGER1", d.sql("SELECT min(tgname::text) FROM pg_trigger WHERE tgrelid = 't'::regclass"))
			for step := range strings.SplitSeq(names.Replace(c.steps), " | ") {
				if step == "sync" {
					m.sync()
				} else {
					d.sql(step)
				}
			}
			runs := m.read()
			must(t, m.send(runs))
			if got := copies(runs) > 0; got != (c.outcome != none) {
				t.Errorf("copied again: %v\n%s", got, &m.log)
			}
			if c.outcome == doubted {
				m.wantDoubts("t")
			} else {
				m.wantDoubts("")
				target.want("SELECT id, v FROM t ORDER BY id", d.sql("SELECT id, v FROM ONLY t UNION SELECT id, v FROM t WHERE tableoid <> coalesce(to_regclass('u'), 0) ORDER BY id"))
			}
			m.restart(nil)
			m.want("")
		})
	}
}

func TestReplicatedWritesAreCapturedOnce(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable)
	f := d.feed()
	f.read()
	d.asSuperuser().sql("SET session_replication_role = replica; INSERT INTO t VALUES (1, 'a'), (2, 'b'); DELETE FROM t WHERE id = 1")
	// A subscription's worker fires only row triggers, which make an entry for each row.
	d.want("SELECT items FROM "+d.ownBuffer(), "1 1 1")
	d.sql("INSERT INTO t VALUES (3, 'c'), (4, 'd')")
	d.want("SELECT max(items) FROM "+d.ownBuffer(), "2")
	f.want("insert t 1,a; insert t 2,b; delete t 1,a; insert t 3,c; insert t 4,d")
}

func TestUnloggedTableAfterARecovery(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; CREATE UNLOGGED TABLE u (id int PRIMARY KEY)")
	f := d.feed()
	f.read()
	// A recovery does this to the statistics. Before version 15 it takes effect a moment later.
	const since = "SELECT stats_reset FROM pg_stat_archiver"
	before := d.sql(since)
	d.asSuperuser().sql("SELECT pg_stat_reset_shared('archiver')")
	for d.sql(since) == before {
		d.sql("SELECT pg_sleep(0.02)")
	}
	f.restart(nil)
	f.read()
	f.wantDoubts("u")
}

func TestRenamedTableKeepsItsWaitingChanges(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		target := open(t, lite)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		m := d.mirror(target, settings{"create": true})
		d.sql("DELETE FROM t WHERE id = 1; ALTER TABLE t RENAME TO u; UPDATE u SET id = 4 WHERE id = 2")
		wantError(t, m.try(0), "crash")
		d.sql("ALTER TABLE u RENAME TO w")
		target.sql("ALTER TABLE t RENAME TO w")
		m.same("SELECT * FROM w ORDER BY id", "3,c 4,b")
		m.wantLog("no longer captured")
		m.wantDoubts("")
	})
}

func TestSwappedTablesAreInDoubt(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (1, 'b')")
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql("UPDATE t SET v = 'c'; ALTER TABLE t RENAME TO w; ALTER TABLE u RENAME TO t; ALTER TABLE w RENAME TO u")
		m.same("SELECT t.v, u.v FROM t, u", "b,c")
		m.wantDoubts("t u")
	})
}
