package dbtest

import (
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func TestAlterCarriesEachChangeInItsPlaceAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	eachMigration(t, len(kinds), func(_ *testing.T, m *migration) {
		d := m.db
		m.do("CREATE TABLE t (id int PRIMARY KEY, name varchar(5) NOT NULL, n smallint NOT NULL)", "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)",
			"INSERT INTO t VALUES "+series(9, ", ", "(10#, 'n#', #)"))

		m.do("INSERT INTO t VALUES (3, 'c', 3)", "ALTER TABLE t ADD COLUMN note varchar(9)", "UPDATE t SET note = 'x' WHERE id = 1",
			"ALTER TABLE t ADD COLUMN unit varchar(9) NOT NULL DEFAULT 'it''s'")
		m.arrived("SELECT id, note, unit FROM t WHERE id < 100 ORDER BY id", "1,x,it's 2,NULL,it's 3,NULL,it's")
		for _, f := range m.targets {
			f.db.sql("INSERT INTO t (id, name, n) VALUES (99, 'own', 0)")
		}
		m.arrived("SELECT unit FROM t WHERE id = 99", "it's")

		m.do("UPDATE t SET name = 'old' WHERE id = 1", "ALTER TABLE t RENAME COLUMN name TO title", "UPDATE t SET title = 'new' WHERE id = 2")
		m.arrived("SELECT title FROM t WHERE id < 100 ORDER BY id", "old new c own")

		m.do(d.by(rebuild("t", "id int PRIMARY KEY, title varchar(30) NOT NULL, n bigint, note varchar(9), unit varchar(9) NOT NULL DEFAULT 'it''s'", "*"),
			"ALTER TABLE t ALTER title TYPE varchar(30), ALTER n TYPE bigint, ALTER n DROP NOT NULL",
			"ALTER TABLE t MODIFY title varchar(30) NOT NULL, MODIFY n bigint"),
			"INSERT INTO t (id, title, n) VALUES (4, 'a much longer title', 5000000000), (5, 'e', NULL)")
		m.arrived("SELECT title, n FROM t WHERE id IN (4, 5) ORDER BY id", "a much longer title,5000000000 e,NULL")

		m.do("DELETE FROM t WHERE id = 5", "ALTER TABLE t RENAME TO items", "UPDATE items SET n = 7 WHERE id = 1",
			"CREATE TABLE fresh (id int PRIMARY KEY)", "INSERT INTO fresh VALUES (1)")
		m.arrived("SELECT n FROM items WHERE id IN (1, 99) ORDER BY id", "7 0")
		m.arrived("SELECT * FROM fresh", "1")
		m.wantColumns("items", "id title n note unit")
		m.wantColumns("t", "")

		m.do("ALTER TABLE items RENAME COLUMN id TO code", "INSERT INTO items (code, title) VALUES (6, 'f')")
		m.arrived("SELECT title FROM items WHERE code IN (1, 6) ORDER BY code", "old f")
	})
}

func TestAlterCarriesNothingThatLosesData(t *testing.T) {
	t.Parallel()
	eachMigration(t, 1, func(t *testing.T, m *migration) {
		d := m.db
		m.do("CREATE TABLE t (id int PRIMARY KEY, a varchar(20), b varchar(9) NOT NULL, c varchar(9))", "CREATE TABLE gone (id int PRIMARY KEY)",
			"INSERT INTO t VALUES (1, 'a1', 'b1', 'c1'), (2, 'a2', 'b2', 'c2')", "INSERT INTO gone VALUES (1)")
		m.do(d.by(rebuild("t", "id int PRIMARY KEY, a varchar(3), c varchar(9)", "id, a, c"),
			"ALTER TABLE t ALTER a TYPE varchar(3), DROP b", "ALTER TABLE t MODIFY a varchar(3), DROP b"),
			"DROP TABLE gone", "INSERT INTO t VALUES (3, 'a3', 'c3')")
		for _, f := range m.targets {
			f.db.sql("INSERT INTO t (id, a) VALUES (99, 'as wide as before')")
		}
		m.arrived("SELECT b FROM t WHERE id < 99 ORDER BY id", "b1 b2 NULL")
		m.arrived("SELECT * FROM gone", "1")

		// The dropped column makes way, and keeps its values.
		m.do("ALTER TABLE t RENAME COLUMN c TO b")
		m.arrived("SELECT b FROM t WHERE id < 99 ORDER BY id", "c1 c2 c3")
		for _, f := range m.targets {
			columns := strings.Fields(f.db.columns("t"))
			if len(columns) != 4 || !strings.HasPrefix(columns[2], "b_dropped_") {
				t.Fatalf("%s has %q", f.db.kind, columns)
			}
			f.db.want("SELECT "+columns[2]+" FROM t WHERE id = 1", "b1")
		}
	})
}

func TestAlterEndsRightWhereARenameIsHardToTell(t *testing.T) {
	t.Parallel()
	eachMigration(t, 1, func(_ *testing.T, m *migration) {
		d := m.db
		m.do("CREATE TABLE t (id int PRIMARY KEY, a varchar(9), b varchar(9), c varchar(9))", "INSERT INTO t VALUES (1, 'a1', 'b1', 'c1'), (2, 'a2', 'b2', 'c2')")

		// This is no rename, although it leaves the same catalogue as one.
		m.do(d.by(rebuild("t", "id int PRIMARY KEY, a varchar(9), b varchar(9), d varchar(9)", "id, a, b, NULL"),
			"ALTER TABLE t DROP c, ADD d varchar(9)", "ALTER TABLE t DROP c, ADD d varchar(9)"))
		m.arrived("SELECT c, d FROM t ORDER BY id", "c1,NULL c2,NULL")

		// This is one, although no value is as it was.
		m.do("UPDATE t SET d = a", "ALTER TABLE t RENAME COLUMN d TO e")
		m.arrived("SELECT e FROM t ORDER BY id", "a1 a2")

		m.do("ALTER TABLE t RENAME COLUMN a TO x", "ALTER TABLE t RENAME COLUMN b TO a", "ALTER TABLE t RENAME COLUMN x TO b")
		// MySQL's log shows only that the table was altered, and it is healed.
		if !strings.HasSuffix(d.t.Name(), my+"-log") {
			m.arrived("SELECT a, b FROM t ORDER BY id", "b1,a1 b2,a2")
		} else if m.heals() != "t" {
			d.t.Errorf("the table is not in doubt")
		}

		m.do("ALTER TABLE t RENAME COLUMN a TO former", "ALTER TABLE t ADD COLUMN a varchar(9)")
		// A load that has lost its note finds both names, and may be in doubt.
		m.targets[0].db.want("SELECT former, a FROM t ORDER BY id", "b1,NULL b2,NULL")
	})
}

func TestAlterAddsTheLabelsOfAnEnumeration(t *testing.T) {
	t.Parallel()
	eachLogged(t, func(t *testing.T, d *database) {
		m := &migration{feed: d.feed(alters)}
		for _, kind := range kinds {
			m.targets = append(m.targets, open(t, kind).follower(settings{"schema": "full"}))
		}
		m.do(d.by("", "CREATE TYPE state AS ENUM ('new'); CREATE TABLE t (id int PRIMARY KEY, s state)", "CREATE TABLE t (id int PRIMARY KEY, s enum('new'))"),
			"INSERT INTO t VALUES (1, 'new')")
		m.do(d.by("", "ALTER TYPE state ADD VALUE 'it''s shut'", "ALTER TABLE t MODIFY s enum('new', 'it''s shut')"), "INSERT INTO t VALUES (2, 'it''s shut')")
		m.arrived("SELECT s FROM t ORDER BY id", "new it's shut")
	})
}

func TestAlterFollowsAnEnumerationWhereverItIsUsed(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{open(t, pg).follower(settings{"schema": "full"})}}
	m.do("CREATE TYPE a AS ENUM ('old'); CREATE TYPE b AS ENUM ('x'); CREATE TYPE c AS ENUM ('x'); CREATE DOMAIN d AS c",
		"CREATE TABLE t (id int PRIMARY KEY, a a, b b[], d d); INSERT INTO t VALUES (1, 'old', '{x}', 'x')")
	m.do("ALTER TYPE b ADD VALUE 'y'; ALTER TYPE c ADD VALUE 'y'", "INSERT INTO t VALUES (2, 'old', '{y}', 'y')")
	m.do("ALTER TYPE a RENAME VALUE 'old' TO 'new'")
	m.arrived("SELECT a, b, d FROM t ORDER BY id", "new,{x},x new,{y},y")
}

// A running source is woken by a row, and reads it before its next look at the whole catalogue is due.
func TestAlterAddsALabelBeforeTheRowThatWakesTheSource(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"changes", "log"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{open(t, pg).follower(settings{"schema": "full"})}}
			m.switchTo(mode, nil)
			m.do("CREATE TYPE state AS ENUM ('new'); CREATE TABLE t (id int PRIMARY KEY, s state)")
			for _, statement := range []string{"INSERT INTO t VALUES (1, 'new')", "INSERT INTO t VALUES (2, 'new')", "INSERT INTO t VALUES (3, 'shut')"} {
				if strings.Contains(statement, "shut") {
					m.db.sql("ALTER TYPE state ADD VALUE 'shut'")
				}
				m.db.sql(statement)
				m.wakes(time.Minute)
				m.do()
			}
			m.arrived("SELECT s FROM t ORDER BY id", "new new shut")
		})
	}
}

func TestAlterWidensABooleanThatBecomesANumber(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).feed(alters)}
	for _, kind := range kinds {
		m.targets = append(m.targets, open(t, kind).follower(settings{"schema": "full"}))
	}
	m.do("CREATE TABLE t (id int PRIMARY KEY, a tinyint(1) NOT NULL DEFAULT 1, b tinyint(1))", "INSERT INTO t VALUES (1, 1, 0), (2, 0, NULL)")
	m.do("ALTER TABLE t MODIFY a int NOT NULL DEFAULT 1, MODIFY b tinyint", "INSERT INTO t VALUES (3, 5000, -2)")
	for _, f := range m.targets {
		f.db.sql("INSERT INTO t (id) VALUES (4)")
	}
	m.arrived("SELECT a, b FROM t ORDER BY id", "1,0 0,NULL 5000,-2 1,NULL")
}

func TestAlterSendsNoExcludedColumnUnderANewName(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, secret varchar(9)); CREATE TABLE u (id int PRIMARY KEY, secret varchar(9)); INSERT INTO t VALUES (1, 'hush')")
		m := &migration{feed: d.feed(alters), targets: []*follower{open(t, lite).follower(nil)}}
		m.switchTo("changes", settings{"exclude_columns": []string{"*.secret"}})
		m.do()
		d.sql("ALTER TABLE t RENAME COLUMN secret TO plain")
		wantError(t, m.try(-1), `column "plain"`, "may be the excluded")
		m.switchTo("changes", settings{"exclude_columns": []string{"*.secret", "t.plain"}})
		m.do("UPDATE t SET id = 2")
		m.arrived("SELECT * FROM t", "2")
	})
}

func TestAlterDoubtsAColumnWhoseEarlierValuesWillNotCome(t *testing.T) {
	t.Parallel()
	d, f := open(t, lite), open(t, lite).follower(nil)
	m := &migration{feed: d.feed(alters), targets: []*follower{f}}
	m.do("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)")
	f.db.sql("ALTER TABLE t DROP COLUMN v")
	d.sql("INSERT INTO t VALUES (2, 2)")
	runs := m.read()
	if f.try(runs...) != nil {
		f.write(runs...)
	}
	f.db.want("SELECT * FROM t ORDER BY id", "1,NULL 2,2")
	if doubts := f.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Reason, `column "v" was missing`) {
		t.Errorf("the doubts are %v", doubts)
	}
}

func TestWithoutAlterATableHoldsOnlyItselfAndItsDependants(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, target *database) {
		const schema = "CREATE TABLE t (id int PRIMARY KEY, name varchar(9)); CREATE TABLE other (id int PRIMARY KEY); " +
			"CREATE TABLE child (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id))"
		d := open(t, lite)
		d.sql(schema)
		target.sql(schema)
		m := d.mirror(target, nil)
		d.sql("ALTER TABLE t RENAME COLUMN name TO title; INSERT INTO t VALUES (1, 'a'); INSERT INTO child VALUES (1, 1); INSERT INTO other VALUES (1)")
		runs := m.read()
		for _, run := range runs {
			if run.Len() == 0 {
				t.Errorf("an empty run is sent for %s, of which an earlier release may make a file", run.Table.Name)
			}
		}
		wantError(t, m.send(runs), `no column "title"`)
		holds, err := m.to.sink.(sdk.Screener).Screen(t.Context(), &sdk.Batch{Rows: runs, Origin: m.Env.Node}, sdk.Screening{})
		must(t, err)
		if len(holds) != 2 || holds[0].Table != "t" || holds[1] != (sdk.TableHold{Table: "child"}) {
			t.Fatalf("the holds are %v", holds)
		}
		// The reason has the statement that mends it.
		_, advice, _ := strings.Cut(holds[0].Reason, "; run ")
		statement, _, _ := strings.Cut(advice, ", set alter")
		target.sql(statement)
		must(t, m.send(runs))
		target.want("SELECT * FROM t", "1,a")
	})
}

func TestANewTableUnderAFormerNameIsNotTheRenamedOne(t *testing.T) {
	t.Parallel()
	const rename, remake = "ALTER TABLE t RENAME TO former; ", "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2); "
	for name, steps := range map[string][]string{
		"at once": {rename + remake}, "later": {rename, remake}, "after a drop": {rename, "DROP TABLE former", remake},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, lite).follower(nil)
			m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{f}}
			// Records that have waited are the likeliest to be taken for earlier ones.
			f.mark.Replay = true
			m.do("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
			for _, step := range steps {
				m.do(step)
			}
			m.arrived("SELECT former.id, t.id FROM former, t", "1,2")
		})
	}
}

func TestAlterWidensATableThatAWorkingOneHasReplaced(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, d *database) {
		m := &migration{feed: d.feed(alters), targets: []*follower{open(t, pg).follower(nil)}}
		m.do("CREATE TABLE t (id int PRIMARY KEY, v varchar(1) NOT NULL); INSERT INTO t VALUES (1, 'a')")
		m.do("CREATE TABLE spare (id int PRIMARY KEY, v varchar(9)); INSERT INTO spare SELECT * FROM t")
		m.do("DROP TABLE t; ALTER TABLE spare RENAME TO t; INSERT INTO t VALUES (2, 'longer'), (3, NULL)")
		m.arrived("SELECT v FROM t ORDER BY id", "a longer NULL")
	})
}

func TestAlterDoubtsARenameWhoseNameIsTaken(t *testing.T) {
	t.Parallel()
	for name, renames := range map[string]string{
		"alone":      "ALTER TABLE t RENAME b TO own",
		"in a chain": "ALTER TABLE t RENAME b TO own; ALTER TABLE t RENAME a TO b",
		"added anew": "ALTER TABLE t RENAME b TO own; ALTER TABLE t ADD b int",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, lite).follower(nil)
			m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{f}}
			m.do("CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3)")
			f.db.sql("ALTER TABLE t ADD COLUMN own int")
			m.do(renames)
			if doubts := f.Doubts(); len(doubts) == 0 || !strings.Contains(doubts[0].Reason, `"own" is here too`) {
				t.Errorf("the doubts are %v", doubts)
			}
		})
	}
}
