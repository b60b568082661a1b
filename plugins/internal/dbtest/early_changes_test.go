package dbtest

import (
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// surveyOnly has the source find its tables and copy none, so that a new table's next change is sent before its copy.
func (f *feed) surveyOnly() {
	must(f.db.t, f.source.(sdk.Copier).Copy(f.db.t.Context(), nil, func(*sdk.Batch, []byte) error { return nil }))
}

// earlyChanges returns a migration whose target has made table c of a change, and stopped before the copy.
func earlyChanges(t *testing.T, columns, row string) *migration {
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, pg).follower(settings{"schema": "full"})}}
	m.named("p")
	m.db.sql("CREATE TABLE c (" + columns + ")")
	m.surveyOnly()
	m.db.sql("INSERT INTO c VALUES (" + row + ")")
	before := len(m.runs)
	err := m.source.Read(t.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
		if slices.ContainsFunc(b.Rows, func(run *sdk.Rows) bool { return run.File != nil }) {
			return errCrash
		}
		m.take(b)
		m.Store(c)
		return nil
	})
	wantError(t, err, errCrash.Error())
	for _, run := range m.runs[before:] {
		m.targets[0].write(run)
	}
	m.targets[0].db.want("SELECT count(*) FROM c", "1")
	return m
}

func TestANewTableGetsItsSchemaThoughItsChangesComeBeforeItsCopy(t *testing.T) {
	t.Parallel()
	for name, env := range map[string]func(*sdk.Env){"announced": alters, "unannounced": func(*sdk.Env) {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, target := open(t, my), open(t, pg)
			d.sql(createNamed("first") + "; INSERT INTO first VALUES (1, 'a')")
			f, load := d.logged(env), target.loader(settings{"create": true, "schema": "full"})
			f.read()
			d.sql("CREATE TABLE a (id int AUTO_INCREMENT PRIMARY KEY, n int NOT NULL DEFAULT 7, yes boolean, many boolean, up int, FOREIGN KEY (up) REFERENCES a (id)); " +
				"INSERT INTO a VALUES (1, 1, 1, 5, NULL); " + createNamed("z"))
			f.surveyOnly()
			d.sql("INSERT INTO a VALUES (2, 2, 0, 0, NULL); INSERT INTO a VALUES (3, 2, 0, 0, 1)")
			runs := slices.DeleteFunc(f.read(), func(run *sdk.Rows) bool { return run.File == nil && run.Len() == 0 })
			if runs[0].File != nil {
				t.Fatal("the copy came first")
			}
			load.write(runs[0])
			target.want("SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "0")
			for _, run := range runs[1:] {
				load.write(run)
			}
			target.want("INSERT INTO a (yes) VALUES (true) RETURNING id, n", "4,7")
			load.wantAside("")
			target.want("SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "1")
			target.want("SELECT many FROM a WHERE id = 1 AND yes", "5")
		})
	}
}

func TestANewTablesBooleanIsJudgedByAllItsRows(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, my).logged(alters), targets: []*follower{open(t, pg).follower(settings{"schema": "full"})}}
	m.named("z")
	m.db.sql("CREATE TABLE a (id int PRIMARY KEY, f boolean); SET @n = 0; INSERT INTO a SELECT @n := @n + 1, 1 FROM z a, z b, z c, z d, z e LIMIT 20000; INSERT INTO a VALUES (20002, 2)")
	m.surveyOnly()
	m.do("INSERT INTO a VALUES (20001, 0)")
	m.arrived("SELECT count(*), max(f) FROM a", "20002,2")
}

func TestNoForeignKeyIsBuiltOnAColumnThatIsDroppedBeforeTheCopy(t *testing.T) {
	t.Parallel()
	m := earlyChanges(t, "id int PRIMARY KEY, n int, up int, CONSTRAINT k FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE", "1, 1, 1")
	m.do("ALTER TABLE c DROP FOREIGN KEY k", "ALTER TABLE c DROP up")
	m.do("DELETE FROM p WHERE id = 1")
	m.arrived("SELECT count(*) FROM c", "1")
}

func TestNothingWaitsForTheCopyOfATableThatBothEndsHaveDropped(t *testing.T) {
	t.Parallel()
	m := earlyChanges(t, "id int PRIMARY KEY, n int, KEY (n)", "1, 1")
	m.do("DROP TABLE c", "INSERT INTO p VALUES (70, 'x')")
	if len(m.targets[0].Doubts()) == 0 {
		t.Fatal("a table that lacks its index is in no doubt")
	}
	m.targets[0].db.sql("DROP TABLE c")
	m.do("INSERT INTO p VALUES (71, 'x')")
	m.arrived("SELECT max(id) FROM p", "71")
}
