package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// awaitAccepted waits until the server no longer refuses some statements.
func (d *database) awaitAccepted(statements string) {
	d.t.Helper()
	var err error
	if !rig.Eventually(walPatience, func() bool {
		_, err = d.query(statements)
		return err == nil
	}) {
		d.t.Fatal(err)
	}
}

func TestWALFreesTablesWhileReadIsBlocked(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	cases := []struct {
		table, ddl string
		since      int
		healed     bool
	}{
		{"unidentified", "ALTER TABLE @ REPLICA IDENTITY NOTHING", 0, true},
		{"keyless", "ALTER TABLE @ REPLICA IDENTITY DEFAULT, DROP CONSTRAINT @_pkey", 0, false},
		{"parted", "CREATE TABLE @_new PARTITION OF @ DEFAULT; ALTER TABLE @_new REPLICA IDENTITY NOTHING", 0, true},
		{"listed", "CREATE PUBLICATION theirs FOR TABLE @ (id)", 15, false},
		{"virtual", "ALTER TABLE @ ADD g int GENERATED ALWAYS AS (v)", 18, true},
		{"stored", "CREATE PUBLICATION others FOR TABLE @; ALTER TABLE @ ADD g int GENERATED ALWAYS AS (v) STORED", 18, false},
	}
	for _, c := range cases {
		suffix := map[string]string{"parted": " PARTITION BY RANGE (id)"}[c.table]
		d.sql("CREATE TABLE " + c.table + " (id int PRIMARY KEY, v int)" + suffix)
	}
	d.sql(plainTable)
	f := d.walFeed(nil)
	f.read()
	d.sql("INSERT INTO t VALUES (1, 'a')")
	var healed []string
	err := f.source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) error {
		var writes []string
		for _, c := range cases {
			if d.before(c.since) {
				continue
			}
			d.sql(strings.ReplaceAll(c.ddl+"; INSERT INTO @ VALUES (1, 0)", "@", c.table))
			writes = append(writes, "UPDATE "+c.table+" SET v = 1")
			if c.healed {
				healed = append(healed, c.table)
			}
		}
		d.awaitAccepted(strings.Join(writes, "; "))
		return errCrash
	})
	wantError(t, err, "crash")
	f.read()
	for _, table := range healed {
		if !strings.Contains(f.heals(), table) {
			t.Errorf("%s is not healed: %v", table, f.Doubts())
		}
	}
	if f.doubtAbout("keyless") == "" || f.doubtAbout("t") != "" {
		t.Errorf("the doubts are %v", f.Doubts())
	}
	d.sql("UPDATE keyless SET v = 2; UPDATE unidentified SET v = 2")
	f.want("update unidentified 1,2 was 1,1")
	f.stopWAL()
	f.wantLog("table=unidentified")
}

func TestWALFreesALockedTableOnceItsTablesAreListed(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
	f := d.walFeed(nil)
	f.read()
	f.restartWAL(nil)
	d.sql("ALTER TABLE t REPLICA IDENTITY NOTHING")
	builder := d.another()
	builder.sql("BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
	must(t, f.source.(sdk.Scanner).Scan(t.Context(), sdk.Table{}, func(*sdk.Rows) error { return nil }))
	d.awaitAccepted("DELETE FROM t; DELETE FROM u")
	builder.sql("COMMIT")
	f.read()
	f.wantHeals("t u")
	d.sql("INSERT INTO u VALUES (2); DELETE FROM u")
	f.want("insert u 2; delete u 2")
}
