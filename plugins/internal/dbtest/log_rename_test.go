package dbtest

import (
	"sync"
	"testing"
)

func TestRenameAmidASurveyIsNotTakenForTheLossOfATable(t *testing.T) {
	t.Parallel()
	d := open(t, my)
	d.sql("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2); CREATE TABLE z (id int PRIMARY KEY)")
	f := d.logged()
	f.read()

	// The survey that this calls for looks at a, and then waits for z.
	other := d.another()
	other.sql("ALTER TABLE z ADD n int; LOCK TABLES z WRITE")
	var migrating sync.WaitGroup
	migrating.Go(func() {
		defer other.sql("UNLOCK TABLES")
		d.await("SELECT 't' FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'")
		d.sql("RENAME TABLE a TO b; DELETE FROM b WHERE id = 1")
	})
	f.read()
	migrating.Wait()
	f.wantSparedOnly("")
	f.wantHeals("b")
}
