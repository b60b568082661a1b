package dbtest

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestRepeatedMark(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE t (n int)")
		for range 2 {
			d.loader(nil).write(records("t: n", "1", "x"), records("t: n", "y", "2")).wantAside("x:n y:n")
			d.want("SELECT n FROM t ORDER BY n", "1 2")
		}
		other := d.loader(nil)
		other.Env.Block = "second"
		other.write(records("t: n", "3"))
		d.want("SELECT count(*) FROM t", "3")
	})
}

func TestDifferentPastsAreLost(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (n int)")
		l := d.loader(nil).write(records("t: n", "1")).write().write(part("a", 2, 2))
		for _, m := range []sdk.Mark{
			{Stream: "s", Epoch: 1, Seq: 5}, {Stream: "s", Epoch: 2, Seq: 4}, {Stream: "new", Epoch: 1, Seq: 2},
			{Stream: "s", Epoch: 1, Seq: 2}, {Stream: "s", Epoch: 1, Seq: 3},
		} {
			l.mark = m
			if err := l.try(part("b", 9, 9)); !errors.Is(err, sdk.ErrLost) {
				t.Errorf("%+v gave %v", m, err)
			}
		}
		l.mark = sdk.Mark{Stream: "s", Epoch: 2, Seq: 1}
		l.write(records("t: n", "3"))
		d.want("SELECT n FROM t ORDER BY n", "1 2 3")
	})
}

func TestReplacedSQLiteFile(t *testing.T) {
	d := open(t, lite)
	l := d.loader(settings{"create": true}).write(part("a", 1, 1))
	backup, err := os.ReadFile(d.address)
	must(t, err)
	l.write(part("a", 2, 2))
	must(t, errors.Join(os.WriteFile(d.address+"~", backup, 0o600), os.Rename(d.address+"~", d.address)))
	if err := l.try(part("a", 3, 3)); !errors.Is(err, sdk.ErrLost) {
		t.Errorf("a restored file gave %v", err)
	}
}

func TestRowsWithNoKeyComeOnce(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		const total = "SELECT count(*), count(DISTINCT n) FROM t"
		d.sql("CREATE TABLE t (n int)")
		l := d.loader(nil).write(part("a", 1, 10)).write(part("a", 11, 20))
		// A replay gives a later part before the fresh copy starts again.
		l.mark = sdk.Mark{Stream: "s", Epoch: 2, Seq: 1}
		l.write(part("a", 41, 50)).write(part("a", 1, 25), part("a", 26, 45)).write(part("a", 46, 60))
		d.want(total, "60,60")
		l.write(part("b", 1, 5))
		d.want(total, "65,60")

		retried := part("a", 1, 1)
		retried.Retried = true
		for _, epoch := range []uint64{7, 7, 8} {
			l.mark = sdk.Mark{Stream: "s/retry", Epoch: epoch, Seq: 1}
			l.write(retried)
		}
		d.want(total, "67,60")

		d.sql("DELETE FROM t")
		l.mark = sdk.Mark{Stream: "s", Epoch: 3, Seq: 1}
		l.write(part("a", 1, 30)).write(part("a", 31, 60))
		d.want(total, "60,60")
	})
}

func TestFaultsHoldUntilMended(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE first (n int)")
		l := d.loader(nil)
		batch := []*sdk.Rows{records("first: n", "1", "x"), records("t: a b", "1,2"), records("unwanted: a")}
		for _, step := range [][2]string{
			{`table "t" does not exist`, "CREATE TABLE t (a int, c int NOT NULL)"},
			{`table "t": it has no column "b"`, "ALTER TABLE t ADD b int"},
			{`column "c" needs a value`, "ALTER TABLE t DROP COLUMN c"},
		} {
			err := l.try(batch...)
			if wantError(t, err, step[0]); errors.Is(err, sdk.ErrBad) || errors.Is(err, sdk.ErrInvalid) || errors.Is(err, sdk.ErrLost) {
				t.Errorf("%v is not a plain error", err)
			}
			l.wantAside("")
			d.sql(step[1])
		}
		l.write(batch...).wantAside("x:n")
		d.want("SELECT * FROM first, t", "1,1,2")
	})
}

func TestFailedBatchLeavesNothing(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE a (n int); CREATE TABLE b (n int); REVOKE INSERT ON b FROM xflow")
	l := d.loader(nil)
	wantError(t, l.try(records("a: n", "1"), records("b: n", "1")), `table "b"`, "permission denied")
	d.want("SELECT count(*) FROM a", "0")
	d.sql("GRANT INSERT ON b TO xflow")
	l.write(records("a: n", "1"), records("b: n", "1"))
	d.want("SELECT * FROM a, b", "1,1")
}

func TestTableWithoutTransactions(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (n int) ENGINE = MyISAM")
	wantError(t, d.loader(nil).try(part("a", 1, 1)), "MyISAM", "ENGINE = InnoDB")
}

func TestDeadServer(t *testing.T) {
	for kind, address := range map[string]string{pg: postgresServer.Address, my: mariaDBServer.Address} {
		proxy, err := rig.StartProxy(address)
		must(t, err)
		t.Cleanup(proxy.Close)
		d := open(t, kind)
		d.address = strings.Replace(d.address, address, proxy.Address, 1)
		l := d.loader(settings{"create": true}).write(part("a", 1, 1))
		proxy.Cut()
		err = l.try(part("a", 2, 2))
		if wantError(t, err, proxy.Address); strings.Contains(err.Error(), rig.DatabasePassword) {
			t.Errorf("%v shows the password", err)
		}
		proxy.Mend()
		l.write(part("a", 2, 2))
		// A connection that was dropped while idle is no fault.
		proxy.Cut()
		proxy.Mend()
		l.write(part("a", 3, 3))
		d.want("SELECT n FROM t ORDER BY n", "1 2 3")
	}
}

func TestWrongSettings(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		refused := func(s sdk.Service, given settings, want string) {
			_, err := sdktest.Open[any](sdktest.NewHost(t), s, d.settings(given))
			if wantError(t, err, want); !errors.Is(err, sdk.ErrInvalid) || strings.Contains(err.Error(), "hunter") {
				t.Errorf("%v gave %v", given, err)
			}
		}
		refused(d.extract, settings{"every": time.Hour}, `mode = "copy"`)
		refused(d.extract, settings{"query": "SELECT 1", "tables": []string{"t"}}, "tables:")
		refused(d.load, settings{"table": "xflow_names_v1"}, "table:")
		refused(d.load, settings{"zone": "Mars"}, "zone:")
		if d.kind != lite {
			refused(d.load, settings{"url": d.kind + "://me:hunter%zz/2@127.0.0.1:x/db"}, "url:")
		}
	})
}
