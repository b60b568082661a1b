package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestSQLiteTriggersMadeAgainAreAGap(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"a load without them": "UPDATE t SET v = v || '+'",
		"a rebuild":           "CREATE TABLE n (id int PRIMARY KEY, v varchar(20)); INSERT INTO n SELECT id, v || '+' FROM t; DROP TABLE t; ALTER TABLE n RENAME TO t",
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, lite)
			d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
			m := d.mirror(open(t, lite), settings{"create": true})
			for _, want := range []string{"1,a+", "1,a++"} {
				triggers, err := d.query("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 't'")
				must(t, err)
				for _, trigger := range triggers {
					d.sql("DROP TRIGGER " + trigger[0])
				}
				d.sql(meanwhile)
				for _, trigger := range triggers {
					d.sql(trigger[1])
				}
				d.sql("VACUUM")
				m.same(plainRows, want)
			}
			if got := m.tablesInDoubt(); got != "t" {
				t.Errorf("the tables in doubt are %q", got)
			}
			m.want("")
		})
	}
}

func TestSQLiteColumnsThatTakeAnothersName(t *testing.T) {
	for name, statement := range map[string]string{
		"swapped":            "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
		"added again":        "ALTER TABLE t DROP a; ALTER TABLE t ADD a int",
		"with a new default": "ALTER TABLE t DROP b; ALTER TABLE t ADD b int DEFAULT 7",
		"renamed over":       "ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; ALTER TABLE t ADD b int; ALTER TABLE t DROP b",
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, lite)
			d.sql("CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3)")
			m := &mirror{d.feed(), open(t, lite).loader(settings{"create": true})}
			m.restart(settings{"keys_only": true})
			m.sync().db.sql(statement)
			query := "SELECT " + d.sql("SELECT group_concat(name) FROM pragma_table_info('t')") + " FROM t"
			m.same(query, d.sql(query))
		})
	}
}

func TestSQLiteUpkeepCopiesNothing(t *testing.T) {
	d := open(t, lite)
	d.sql(`CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE REFERENCES first (id));
		CREATE TRIGGER own AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END; INSERT INTO t VALUES (1, 'a')`)
	f := d.feed()
	f.read()
	d.feed(func(e *sdk.Env) { e.Pipeline = "another" }).read()
	for _, statement := range []string{"ANALYZE", "VACUUM; VACUUM", "CREATE INDEX i ON t (v, id); REINDEX", "ALTER TABLE first RENAME id TO n", "VACUUM"} {
		d.sql(statement)
		f.want("")
	}
	if got := f.tablesInDoubt(); got != "" {
		t.Errorf("the tables in doubt are %q", got)
	}
}

func TestSQLiteNullKeyThatCannotBeReadAgain(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (k TEXT PRIMARY KEY, v int)")
	f := d.feed()
	f.restart(settings{"keys_only": true})
	f.read()
	d.sql("INSERT INTO t VALUES (NULL, 1)")
	if got := show(f.read()); got != "null int:1" || f.tablesInDoubt() != "t" {
		t.Errorf("it sent %q, and doubts %q", got, f.tablesInDoubt())
	}
}
