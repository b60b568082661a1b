package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// asAdmin returns the database as an account with every privilege has it.
func (d *database) asAdmin() *database {
	admin := *d
	admin.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//admin", 1)
	return &admin
}

// An alteration is done to a table of its own, which "@" stands for.
type alteration struct {
	// columns are those after the key, and rows what is inserted.
	columns, rows, statement string
}

// alter makes each table, mirrors them all, and then alters them all.
func alter(t *testing.T, d *database, alterations map[string]alteration) *mirror {
	for name, a := range alterations {
		d.sql(strings.ReplaceAll("CREATE TABLE `@` (id int PRIMARY KEY, "+a.columns+"; INSERT INTO `@` VALUES "+a.rows, "@", name))
	}
	m := d.mirror(open(t, lite), settings{"create": true})
	for name, a := range alterations {
		d.sql(strings.ReplaceAll(a.statement, "@", name))
	}
	return m.sync()
}

func TestMySQLAlterationsThatRewriteValues(t *testing.T) {
	alterations := map[string]alteration{
		"added_again": {"v int)", "(1, 1), (2, 2)", "ALTER TABLE @ DROP v; ALTER TABLE @ ADD v int"},
		"swapped":     {"a int, b int)", "(1, 1, 2)", "ALTER TABLE @ RENAME COLUMN a TO b, RENAME COLUMN b TO a; ALTER TABLE @ MODIFY a int AFTER id"},
		"rounded":     {"v datetime(3))", "(1, '2020-01-01 00:00:00.25')", "ALTER TABLE @ MODIFY v datetime; ALTER TABLE @ MODIFY v datetime(3)"},
		"trimmed":     {"v varchar(5))", "(1, 'a  ')", "ALTER TABLE @ MODIFY v char(5)"},
		"relabelled":  {"v enum('a', 'b'))", "(1, 'a'), (2, 'b')", "ALTER TABLE @ MODIFY v enum('A', 'b')"},
		"recoded":     {"v varchar(5) UNIQUE) CHARSET latin1", "(1, 'Ã©')", "ALTER TABLE @ MODIFY v varbinary(5); ALTER TABLE @ MODIFY v varchar(5) CHARSET utf8mb4"},
		"converted":   {"v varchar(5) UNIQUE) CHARSET latin1", "(1, 'é')", "ALTER TABLE @ CONVERT TO CHARACTER SET utf8mb4"},
		"computed":    {"v int, w int AS (v + 1))", "(1, 1, DEFAULT)", "ALTER TABLE @ MODIFY w int AS (v + 2)"},
		"widened":     {"v int)", "(1, 1)", "ALTER TABLE @ MODIFY id bigint, ADD INDEX (v)"},
	}
	m := alter(t, open(t, my), alterations)
	for name := range alterations {
		if name != "rounded" {
			m.wantEqual(name, name)
		}
	}
	m.to.db.want("SELECT count(*) FROM rounded WHERE +v LIKE '%.25%'", "0")
}

func TestMySQLRowsThatGoUnseenAreInDoubt(t *testing.T) {
	const ranges = "v int) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20), PARTITION z VALUES LESS THAN MAXVALUE)"
	const three = "(1, 1), (11, 1), (21, 1)"
	d := open(t, my).asAdmin()
	alterations := map[string]alteration{
		"a_truncated": {"v int)", three, "TRUNCATE @; INSERT INTO @ VALUES (5, 5)"},
		"b-é数":        {"v int)", three, "TRUNCATE `@`"},
		"c_dropped":   {ranges, three, "ALTER TABLE @ DROP PARTITION b"},
		"d_emptied":   {ranges, three, "ALTER TABLE @ TRUNCATE PARTITION b; ALTER TABLE @ COMMENT 'x'"},
		"e_swapped":   {"v int)", three, "CREATE TABLE ghost LIKE @; RENAME TABLE @ TO gone, ghost TO @; DROP TABLE gone"},
		"f_child": {"v int)", "(1, 1)", `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
			ALTER TABLE @ ADD FOREIGN KEY (v) REFERENCES parent (id) ON DELETE CASCADE; DELETE FROM parent`},

		"sound_split":   {ranges, three, "ALTER TABLE @ REORGANIZE PARTITION z INTO (PARTITION c VALUES LESS THAN (30), PARTITION z VALUES LESS THAN MAXVALUE)"},
		"sound_rebuilt": {"v int)", three, "OPTIMIZE TABLE @"},
		"sound_unique":  {"v int)", "(1, 1)", "ALTER TABLE @ ADD UNIQUE (v)"},
	}
	want := "a_truncated b-é数 c_dropped d_emptied e_swapped f_child"
	if d.runsMariaDB() {
		// MySQL exchanges no partition with a table in the shared tablespace, which the tests use.
		alterations["g_exchanged"] = alteration{ranges, three, "CREATE TABLE other (id int PRIMARY KEY, v int); ALTER TABLE @ EXCHANGE PARTITION b WITH TABLE other; DROP TABLE other"}
		alterations["h_ignored"] = alteration{"v int)", three, "ALTER IGNORE TABLE @ ADD UNIQUE (v)"}
		alterations["i_checked"] = alteration{"v int)", three, "ALTER IGNORE TABLE @ ADD CHECK (id <> 11)"}
		want += " g_exchanged h_ignored i_checked"
	}
	m := alter(t, d, alterations)
	if got := m.tablesInDoubt(); got != want {
		t.Errorf("the tables in doubt are\n%s, want\n%s", got, want)
	}
	m.to.db.want("SELECT v FROM a_truncated WHERE id = 5", "5")
}

func TestMySQLTriggersMadeAgainAreAGap(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	m := d.mirror(open(t, lite), settings{"create": true})
	rows, err := d.query("SELECT trigger_name, action_statement FROM information_schema.triggers WHERE trigger_schema = database() AND event_manipulation = 'UPDATE'")
	must(t, err)
	// The catalog has their times in hundredths of a second.
	d.sql("DROP TRIGGER " + rows[0][0] + "; UPDATE t SET v = 'b'; DO sleep(0.02)")
	d.sql("CREATE TRIGGER " + rows[0][0] + " AFTER UPDATE ON t FOR EACH ROW " + rows[0][1])
	m.same(plainRows, "1,b")
	if got := m.tablesInDoubt(); got != "t" {
		t.Errorf("the tables in doubt are %q", got)
	}
}

func TestMySQLUpkeepCopiesNothing(t *testing.T) {
	server, err := rig.StartMariaDB(t.TempDir())
	must(t, err)
	defer server.Close()
	shared := mariaDBServer
	mariaDBServer = server
	defer func() { mariaDBServer = shared }()

	d := open(t, my).asAdmin()
	d.sql(lineage + "; INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1, 1); CREATE TABLE part (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2; INSERT INTO part VALUES (1)")
	f := d.feed()
	f.read()
	d.sql("ANALYZE TABLE a, b, part; CREATE TRIGGER own AFTER INSERT ON a FOR EACH ROW DO 1")
	d.feed(func(e *sdk.Env) { e.Pipeline = "another" }).read()
	server.Kill()
	must(t, server.Start())
	f.restart(nil)
	f.want("")
	if got := f.tablesInDoubt(); got != "" {
		t.Errorf("the tables in doubt are %q", got)
	}
}
