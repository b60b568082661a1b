package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// wantWaiting asks the source that reads, and an instance that never does.
func (f *feed) wantWaiting(s settings, changes int64) {
	f.db.t.Helper()
	onlooker, err := sdktest.Open[sdk.Backlogger](f.Host, f.db.extract, f.db.settings(s))
	must(f.db.t, err)
	for _, source := range []sdk.Backlogger{f.source.(sdk.Backlogger), onlooker} {
		got, err := source.Backlog(f.db.t.Context())
		if err != nil || got != (sdk.Backlog{Changes: changes}) {
			f.db.t.Fatalf("the backlog is %+v, %v; want %d changes", got, err, changes)
		}
	}
}

func TestTriggersTellTheChangesThatWait(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, n int)")
		f := d.feed()
		f.wantWaiting(nil, 0)
		if own := d.sql(d.by("SELECT count(*) FROM sqlite_schema WHERE name", "SELECT count(*) FROM pg_class WHERE relname",
			"SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name") + " LIKE 'xflow%'"); own != "0" {
			t.Fatalf("asking has made %s tables", own)
		}
		f.read()
		d.sql("INSERT INTO t VALUES (1, 0), (2, 0), (3, 0); UPDATE t SET n = 1 WHERE id < 3; DELETE FROM t WHERE id = 3")
		f.wantWaiting(nil, 6)
		// SQLite keeps what has been sent for as long as its application is busy.
		must(t, f.source.(sdk.Waiter).Wait(t.Context()))
		f.read()
		f.wantWaiting(nil, 0)
		d.sql("DELETE FROM t WHERE id = 1")
		f.wantWaiting(nil, 1)
	})
}

func TestLongBacklogIsEstimatedFromItsNumbers(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (id int PRIMARY KEY)")
	f := d.feed()
	f.read()
	d.sql("WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 25000) INSERT INTO t SELECT id FROM n")
	f.wantWaiting(nil, 25_000)
}

func TestChangesWaitInTheBuffersOfEachTable(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)")
	f := d.feed()
	f.restart(perTable)
	f.read()
	d.sql("INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1)")
	f.wantWaiting(perTable, 3)
}

func TestBacklogOfTriggersKeepsNoSession(t *testing.T) {
	d := open(t, pg)
	f := d.feed()
	const others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
	before := d.sql(others)
	f.wantWaiting(nil, 0)
	d.await("SELECT (" + others + ") <= " + before)
}
