package dbtest

import (
	"slices"
	"sync"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// amidSurvey runs statements once the next survey has looked at every table but z. It returns what waits for that.
func (d *database) amidSurvey(statements string) (done func()) {
	other := d.another()
	other.sql("LOCK TABLES z WRITE")
	var migrating sync.WaitGroup
	migrating.Go(func() {
		defer other.sql("UNLOCK TABLES")
		d.await("SELECT 't' FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'")
		d.sql(statements)
	})
	return migrating.Wait
}

func TestRenameAmidASurveyIsNotTakenForTheLossOfATable(t *testing.T) {
	t.Parallel()
	d := open(t, my)
	d.sql("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2); CREATE TABLE z (id int PRIMARY KEY)")
	f := d.logged()
	f.read()

	d.sql("ALTER TABLE z ADD n int")
	done := d.amidSurvey("RENAME TABLE a TO b; DELETE FROM b WHERE id = 1")
	f.read()
	done()
	f.wantSparedOnly("")
	f.wantHeals("b")
}

// named makes some tables of nine rows, each of which has its table's name.
func (m *migration) named(names ...string) {
	m.db.t.Helper()
	for _, name := range names {
		m.db.sql(createNamed(name) + "; INSERT INTO " + name + " VALUES " + series(9, ", ", "(#, '"+name+"#')"))
	}
	m.do()
}

func createNamed(name string) string {
	return "CREATE TABLE " + name + " (id int PRIMARY KEY, " + name[:1] + " varchar(12))"
}

// A table's rows may say nothing of its rename.
func TestAlterTakesTheLogsWordForWhichTablesAreRenamed(t *testing.T) {
	t.Parallel()
	eachLogged(t, func(t *testing.T, d *database) {
		m := &migration{feed: d.logged(alters), targets: []*follower{open(t, lite).follower(nil)}}
		m.named("busy", "emptied")
		m.do("UPDATE busy SET b = 'other'", "ALTER TABLE busy RENAME TO passing", "ALTER TABLE passing RENAME TO busier",
			"DELETE FROM emptied", "ALTER TABLE emptied RENAME TO refilled", "INSERT INTO refilled VALUES (20, 'new')")
		m.wantColumns("busy", "")
		m.wantColumns("emptied", "")
		m.arrived("SELECT count(*), max(b) FROM busier", "9,other")
		m.arrived("SELECT e FROM refilled WHERE id = 20", "new")
		m.wantSparedOnly("")
	})
}

func TestBinlogDeletesNothingForATableThatOnlySeemsRenamed(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, lite).follower(nil)}}
	m.named("early", "late", "whole", "swapped", "again", "travelled")
	abroad := open(t, my).sql("SELECT database()") + ".travelled"
	m.do("RENAME TABLE again TO archive", createNamed("again"), "INSERT INTO again SELECT * FROM archive")
	part := func(name, of string) string {
		return "CREATE TABLE " + name + " LIKE " + of + "; INSERT INTO " + name + " SELECT * FROM " + of + " WHERE id < 6"
	}
	before := len(m.Doubts())
	m.do(part("keep", "early"), "DROP TABLE early", part("early", "keep"), "DROP TABLE keep", "RENAME TABLE early TO early2",
		"RENAME TABLE late TO late2", part("keep", "late2"), "DROP TABLE late2", part("late2", "keep"), "DROP TABLE keep",
		part("whole2", "whole"), "DROP TABLE whole",
		part("again2", "again"), "DROP TABLE again",
		"RENAME TABLE travelled TO "+abroad, part(abroad+"_part", abroad), "DROP TABLE "+abroad,
		part(abroad, abroad+"_part"), "RENAME TABLE "+abroad+" TO travelled2",
		part("spare", "swapped"), "RENAME TABLE swapped TO old, spare TO swapped", "DROP TABLE old", "RENAME TABLE swapped TO swapped2")
	for _, name := range []string{"early2", "late2", "whole2", "again2", "swapped2", "travelled2"} {
		m.arrived("SELECT count(*) FROM "+name, "9")
		m.wantSparedSince(before, name)
	}
}

// wantSparedSince fails unless a doubt after the first so many keeps healing from deleting a table's rows.
func (m *migration) wantSparedSince(doubts int, table string) {
	m.db.t.Helper()
	if !slices.ContainsFunc(m.Doubts()[doubts:], func(d sdk.Doubt) bool { return d.Table == table && d.Behind }) {
		m.db.t.Errorf("healing may delete rows of table %q: %v", table, m.Doubts())
	}
}

func TestBinlogTakesARenamedCopyForItselfAndNotForItsOriginal(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, lite).follower(nil)}}
	m.named("whole")
	m.do("CREATE TABLE part LIKE whole", "INSERT INTO part SELECT * FROM whole WHERE id < 6")
	m.do("DROP TABLE whole", "RENAME TABLE part TO kept", "CREATE VIEW part AS SELECT * FROM kept")
	m.arrived("SELECT (SELECT count(*) FROM whole), (SELECT count(*) FROM kept)", "9,5")
}

func TestAlterFollowsARenameThatLeavesAViewBehind(t *testing.T) {
	t.Parallel()
	eachMigration(t, 1, func(_ *testing.T, m *migration) {
		m.named("customers")
		m.do("ALTER TABLE customers RENAME TO clients", "CREATE VIEW customers AS SELECT * FROM clients", "INSERT INTO clients VALUES (20, 'new')")
		m.wantColumns("customers", "")
		m.arrived("SELECT count(*) FROM clients", "10")
	})
}

func TestAlterFollowsATableThatIsRenamedAgainAmidASurvey(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, lite).follower(nil)}}
	m.named("a")
	m.db.sql("UPDATE a SET a = 'other'; RENAME TABLE a TO b; " + createNamed("z"))
	done := m.db.amidSurvey("RENAME TABLE b TO c")
	wantError(t, m.try(-1), `"b"`)
	done()
	m.do()
	m.wantColumns("a", "")
	m.arrived("SELECT count(*) FROM c", "9")
}

func TestBinlogDoubtsATableThatReturnsUnderAnotherName(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, lite).follower(nil)}}
	m.named("a", "c", "z")
	m.do("ALTER TABLE a DROP PRIMARY KEY", "ALTER TABLE c DROP PRIMARY KEY")
	m.do("DELETE FROM a WHERE id > 5", "DELETE FROM c WHERE id > 5", "RENAME TABLE a TO b, c TO d")
	m.do("ALTER TABLE b ADD PRIMARY KEY (id)", "ALTER TABLE d ADD PRIMARY KEY (id)", createNamed("c"))
	m.wantSparedSince(0, "b")
	m.wantSparedSince(0, "d")
}

func TestARenamedTableWhoseKeyCannotBeFollowedWaitsUnderItsOldName(t *testing.T) {
	t.Parallel()
	f := open(t, lite).follower(nil)
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{f}}
	m.named("a")
	m.db.sql("UPDATE a SET id = id + 100; ALTER TABLE a RENAME TO b, RENAME COLUMN id TO code")
	announcement := m.read()[0]
	wantError(t, f.try(announcement), `it is still named "a" here, and has no column "code"`)
	f.db.sql("ALTER TABLE a RENAME id TO code")
	f.write(announcement)
	m.arrived("SELECT count(code) FROM b", "9")
}

func TestAKeyThatChangesWithinABatchHoldsTheTable(t *testing.T) {
	t.Parallel()
	f := open(t, pg).follower(nil)
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{f}}
	m.do("CREATE TABLE c (id int PRIMARY KEY, k int NOT NULL)", "INSERT INTO c VALUES (1, 1)")
	m.db.sql("INSERT INTO c VALUES (2, 1)")
	runs := m.read()
	m.db.sql("ALTER TABLE c DROP PRIMARY KEY, ADD PRIMARY KEY (id, k); INSERT INTO c VALUES (1, 2)")
	runs = append(runs, m.read()...)
	wantError(t, f.try(runs...), `no column "k" in its primary key`)
	f.db.sql("ALTER TABLE c DROP CONSTRAINT c_pkey, ADD PRIMARY KEY (id, k)")
	f.write(runs...)
	m.arrived("SELECT count(*) FROM c", "3")
}

func TestATableWhoseKeyGainsAColumnWaitsUntilItIsMendedAtTheTarget(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, rename, key string }{{"c", "", "id, k"}, {"d", "RENAME TO d,", "id, k"}, {"c", "", "k"}} {
		f := open(t, pg).follower(nil)
		m := &migration{feed: open(t, my).logged(alters), targets: []*follower{f}}
		m.do("CREATE TABLE c (id int PRIMARY KEY, k int NOT NULL)", "INSERT INTO c VALUES (1, 1)")
		m.db.sql("ALTER TABLE c " + c.rename + " DROP PRIMARY KEY, ADD PRIMARY KEY (" + c.key + "); INSERT INTO " + c.name + " VALUES (1, 2)")
		runs := m.read()
		wantError(t, f.try(runs[0]), `no column "k" in its primary key`)
		f.db.sql("ALTER TABLE c DROP CONSTRAINT c_pkey, ADD PRIMARY KEY (" + c.key + ")")
		for _, run := range runs {
			f.write(run)
		}
		m.arrived("SELECT count(*) FROM "+c.name, "2")
	}
}

func TestBinlogSparesATableThatIsRenamedBeforeItsNewDateIsExplained(t *testing.T) {
	t.Parallel()
	d := open(t, my)
	m := &migration{feed: d.logged(alters)}
	m.named("a", "z")
	d.awaitNextDate()
	d.admin().sql("SET sql_log_bin = 0; DROP TABLE a; " + createNamed("a") + "; INSERT INTO a VALUES (1, 'a1')")
	// More than a batch, so that the survey is stored before the log has been read to the restore.
	d.sql("SET @n = 100; INSERT INTO z SELECT @n := @n + 1, 'x' FROM z a, z b, z c, z d, z e LIMIT 30000")
	d.sql("INSERT INTO z VALUES (51, 'x')")
	m.switchTo("log", nil)
	wantError(t, m.try(1), errCrash.Error())
	m.switchTo("log", nil)
	d.sql("RENAME TABLE a TO b")
	m.do()
	m.wantSparedSince(0, "b")
}

func TestBinlogThatIsLostSparesTablesThroughASurveyThatFails(t *testing.T) {
	d := open(t, my)
	m := &migration{feed: d.logged(alters)}
	m.named("a", "moved", "restored", "z")
	d.awaitNextDate()
	m.switchTo("log", nil)
	d.sql("DROP TABLE restored; " + createNamed("restored") + "; RENAME TABLE moved TO moved2")
	must(t, mariaDBServer.PurgeLog())

	done := d.amidSurvey("DROP TABLE a")
	wantError(t, m.try(-1), `"a"`)
	done()
	m.do()
	m.wantSparedOnly("moved2 restored")
}
