package dbtest

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

const pooled = "pgbouncer"

func startPooler(t *testing.T) *rig.PgBouncer {
	b, err := rig.StartPgBouncer(filepath.Join(t.TempDir(), pooled), postgresServer)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

// eachLink gives test a database that the plugins reach through a proxy, and whose
// own client does not. Silences are looked into at once.
func eachLink(t *testing.T, test func(*testing.T, *database, *rig.Proxy)) {
	usual := watchdog.Interval
	watchdog.Interval = 100 * time.Millisecond
	defer func() { watchdog.Interval = usual }()
	for _, name := range []string{pg, pooled, my} {
		t.Run(name, func(t *testing.T) {
			kind, server := pg, postgresServer.Address
			if name == my {
				kind, server = my, mariaDBServer.Address
			}
			d, next := open(t, kind), server
			if name == pooled {
				next = startPooler(t).Address
			}
			proxy, err := rig.StartProxy(next)
			must(t, err)
			t.Cleanup(proxy.Close)
			d.address = strings.Replace(d.address, server, proxy.Address, 1) + d.by("", "", "?tls=false")
			d.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
			test(t, d, proxy)
		})
	}
}

// Each try would wait for the locks of the one before, if its session were left.
func TestALoadThatHangsFailsAndFreesItsLocks(t *testing.T) {
	eachLink(t, func(t *testing.T, d *database, proxy *rig.Proxy) {
		l := d.loader(nil).write(records("t: id* v", "1,a"))
		batch := records("t: id* v", "update 1,b", "2,needle")
		for _, at := range []string{d.by("", `"public"."t"`, "information_schema.columns"), "needle", d.by("", "COMMIT\x00", "\x03COMMIT")} {
			proxy.FreezeAt.Store(&at)
			wantError(t, l.try(batch), "has stopped answering")
		}
		l.write(batch).wantAside("")
		d.want(plainRows, "1,b 2,needle")
	})
}

func TestAHangEndsOnlyItsOwnSessionUnderADefaultRole(t *testing.T) {
	eachLink(t, func(t *testing.T, d *database, proxy *rig.Proxy) {
		if d.kind == pg {
			admin := &database{t: t, kind: pg, address: postgresServer.AdminURL()}
			admin.dial()
			name := d.sql("SELECT current_database()")
			admin.sql(strings.NewReplacer("@", name, "ACCOUNT", rig.DatabaseUser).Replace(
				"CREATE ROLE @_owner ROLE ACCOUNT; ALTER DATABASE @ OWNER TO @_owner; ALTER ROLE ACCOUNT IN DATABASE @ SET role = @_owner"))
			d.sql("GRANT ALL ON t TO PUBLIC")
		}
		l := d.loader(nil).write(records("t: id* v", "1,a"))
		d.sql("BEGIN; INSERT INTO t VALUES (9, 'z')")
		proxy.FreezeAt.Store(new("needle"))
		wantError(t, l.try(records("t: id* v", "2,needle")), "the server is not working on it")
		l.write(records("t: id* v", "2,needle"))
		d.sql("COMMIT")
		d.want(plainRows, "1,a 2,needle 9,z")
	})
}

func TestASourceThatHangsFailsAndGoesOn(t *testing.T) {
	eachLink(t, func(t *testing.T, d *database, proxy *rig.Proxy) {
		d.sql("INSERT INTO t VALUES (1, 'needle')")
		r := d.reader(nil)
		proxy.FreezeAt.Store(new("needle"))
		wantError(t, r.try(-1), "has stopped answering")
		if got := show(r.read()); got != `int:1 text:"needle"` {
			t.Errorf("it then read %s", got)
		}
	})
}

func TestAStatementThatWorksOrWaitsForALockIsLeftAlone(t *testing.T) {
	eachLink(t, func(t *testing.T, d *database, _ *rig.Proxy) {
		if got := show(d.reader(settings{"query": d.by("", "SELECT 0 AS n FROM pg_sleep(0.8)", "SELECT sleep(0.8) AS n")}).read()); got != "int:0" {
			t.Errorf("a slow query gave %s", got)
		}

		l := d.loader(nil).write(records("t: id* v", "1,a"))
		d.sql("BEGIN; UPDATE t SET v = 'held'")
		done := make(chan error, 1)
		go func() { done <- l.try(records("t: id* v", "update 1,b")) }()
		select {
		case err := <-done:
			t.Fatalf("it did not wait for the lock: %v", err)
		case <-time.After(8 * watchdog.Interval):
		}
		d.sql("COMMIT")
		must(t, <-done)
		d.want(plainRows, "1,b")
	})
}

func TestASlowLinkGetsItsBatchThrough(t *testing.T) {
	eachLink(t, func(t *testing.T, d *database, proxy *rig.Proxy) {
		l := d.loader(nil).write(records("t: id* v", "1,a"))
		proxy.Rate.Store(200_000)
		batch := records("t: id* v", "2,"+strings.Repeat("x", 60_000), "3,"+strings.Repeat("x", 60_000))
		for try := 0; l.try(batch) != nil; try++ {
			if try == 6 {
				t.Fatal("every try was taken for a hang")
			}
		}
		d.want("SELECT count(*) FROM t", "3")
	})
}
