package dbtest

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/sdk"
)

func TestWALNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(plainTable)
	name := d.sql("SELECT current_database()")
	account := name + "_reader"
	must(t, postgresServer.Admin("CREATE ROLE "+account+" LOGIN PASSWORD '"+rig.DatabasePassword+"'"))
	weak := *d
	weak.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//"+account, 1)
	wantError(t, weak.walFeed(nil).try(-1), "ALTER ROLE "+account+" REPLICATION", "GRANT CREATE ON DATABASE "+name+" TO "+account)

	f := d.walFeed(settings{"log_limit": 3 << 30})
	f.read()
	f.wantLog("ALTER SYSTEM SET max_slot_wal_keep_size = '3072MB'")

	// A slot of another kind that has its name is left alone.
	slot := d.sql("SELECT slot_name" + walSlots)
	f.detachWAL()
	d.sql("SELECT pg_create_physical_replication_slot('" + slot + "')")
	wantError(t, f.try(-1), "was not made by xflow")
	f.detachWAL()
	d.sql("SELECT pg_drop_replication_slot('" + slot + "')")
}

func TestWALDeletesNothingForAnotherDatabase(t *testing.T) {
	t.Parallel()
	d, staging := open(t, pg), open(t, pg)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'only here')")
	staging.sql(plainTable + "; INSERT INTO t VALUES (2, 'b')")
	f := d.walFeed(nil)
	f.read()
	f.db = staging
	f.restartWAL(nil)
	f.wantCopyOnly("insert t 2,b", "another one")
}

// This is what pg_restore --clean does. The database and the slot stay.
func TestWALDeletesNothingAfterADumpIsRestored(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'old'), (2, 'only here')")
	f := d.walFeed(nil)
	f.read()
	f.restartWAL(nil)
	d.sql(strings.ReplaceAll("DROP PUBLICATION @; DROP TABLE t; "+plainTable+"; INSERT INTO t VALUES (1, 'old'); CREATE PUBLICATION @ FOR TABLE t", "@", d.sql(walPublications)))
	f.wantCopyOnly("insert t 1,old", "publication")
}

// wantCopyOnly reads, and wants a fresh copy with a doubt that gives a cause, and no healing.
func (f *feed) wantCopyOnly(rows, cause string) {
	f.db.t.Helper()
	f.want(rows)
	doubts := f.Doubts()
	behind := slices.ContainsFunc(doubts, func(d sdk.Doubt) bool { return d.Behind && strings.Contains(d.Reason, cause) })
	if !behind || slices.ContainsFunc(doubts, func(d sdk.Doubt) bool { return d.Heal }) {
		f.db.t.Errorf("the doubts are %+v; want one about %q that heals nothing", doubts, cause)
	}
}

// A walNotice passes on each line of a log.
type walNotice chan string

func (n walNotice) Write(line []byte) (int, error) {
	n <- string(line)
	return len(line), nil
}

func TestWALSaysWhatItsSlotWaitsFor(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; CREATE TABLE other (n int)")
	slow := d.another()
	slow.sql("BEGIN; INSERT INTO other VALUES (1)")
	lines, done := make(walNotice, 100), make(chan error, 1)
	f := d.walFeed(settings{"tables": []string{"t"}}, func(e *sdk.Env) { e.Log = slog.New(slog.NewTextHandler(lines, nil)) })
	go func() { done <- f.try(-1) }()
	for want, line := "process "+slow.sql("SELECT pg_backend_pid()"), ""; !strings.Contains(line, want); {
		select {
		case line = <-lines:
		case err := <-done:
			t.Fatalf("it did not wait: %v", err)
		}
	}
	slow.sql("INSERT INTO t VALUES (1, 'a'); COMMIT")
	must(t, <-done)
	if got := show(f.runs); got != `int:1 text:"a"` {
		t.Errorf("it read %s", got)
	}
}

func hurryHeartbeats(t *testing.T) {
	usual := watchdog.Interval
	watchdog.Interval = 200 * time.Millisecond
	t.Cleanup(func() { watchdog.Interval = usual })
}

func TestWALStaysAliveUnreadAndNoticesAHang(t *testing.T) {
	hurryHeartbeats(t)
	d := open(t, pg)
	proxy, err := rig.StartProxy(postgresServer.Address)
	must(t, err)
	t.Cleanup(proxy.Close)
	d.address = strings.Replace(d.address, postgresServer.Address, proxy.Address, 1)
	d.sql(plainTable)
	stream := d.walStream()
	const heard = "SELECT count(*) > 0 FROM pg_stat_replication JOIN pg_replication_slots ON active_pid = pid WHERE database = current_database() AND reply_time > "
	d.asSuperuser().await(heard + "'" + d.sql("SELECT now()") + "'")
	proxy.Freeze()
	for err == nil {
		_, err = stream.Next(t.Context())
	}
	wantError(t, err, "has stopped answering")
	must(t, stream.Close())
	d.await("SELECT NOT active" + walSlots)
}

// The server's process is blocked in a write, as it is while the outbox is full.
func TestWALIsRemovedUnderAStreamThatIsNotRead(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
	d.walStream()
	const blocked = "SELECT lower(wait_event) = 'walsenderwritedata' FROM pg_stat_activity JOIN pg_replication_slots ON active_pid = pid WHERE database = current_database()"
	// These values are far more than the sockets hold.
	d.sql("INSERT INTO t SELECT n, repeat('x', 16 << 20) FROM generate_series(1, 3) n")
	d.await(blocked)
	must(t, d.walConn().Log(walBareName).Remove(t.Context()))
	d.want("SELECT slot_name"+walSlots, "")
}

const walBareName = "xflow_bare"

func (d *database) walConn() logfeed.Conn {
	dialect, err := postgres.Dialect(sdk.Secret(d.address))
	must(d.t, err)
	conn, err := dialect.Connect(d.t.Context())
	must(d.t, err)
	d.t.Cleanup(func() { _ = conn.Close() })
	return conn.(logfeed.Conn)
}

// walStream opens a stream of the table t, with no feed to read it.
func (d *database) walStream() logfeed.Stream {
	ctx := d.t.Context()
	conn := d.walConn()
	table, err := conn.Describe(ctx, tables.Ref{Name: "t", SQL: "t"})
	must(d.t, err)
	log, list := conn.Log(walBareName), []*tables.Table{table}
	must(d.t, log.Publish(ctx, list))
	place, err := log.Start(ctx)
	must(d.t, err)
	stream, err := log.Stream(ctx, place.Position, list)
	must(d.t, err)
	d.t.Cleanup(func() { _ = stream.Close() })
	return stream
}

// TestWALOnAServerOfItsOwn has the cases that stop the server or change its settings.
func TestWALOnAServerOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	server, err := rig.StartPostgres(filepath.Join(dir, "primary"), rig.Fast, rig.Logical, rig.Secure)
	must(t, err)
	t.Cleanup(server.Close)
	own := ownServer{Postgres: server, dir: dir}
	t.Run("many messages over TLS", own.testManyRecords)
	t.Run("a commit that waits for a standby", own.testInvisibleCommit)
	t.Run("the server's own limit", own.testInvalidation)
	t.Run("files that are put back", own.testRestoredFiles)
	t.Run("a slot that is lost around a restart", own.testSlotLostAroundARestart)
	t.Run("a shutdown", own.testShutdown)
	t.Run("a failover", own.testFailover)
}

type ownServer struct {
	*rig.Postgres
	dir string
}

func (s ownServer) open(t *testing.T) *database {
	address, err := s.Database()
	must(t, err)
	d := &database{t: t, kind: pg, address: address, extract: postgres.Extract()}
	d.dial()
	d.sql(plainTable)
	return d
}

// set changes a setting, and waits until a session has it.
func (s ownServer) set(d *database, name, value string) {
	must(d.t, s.Admin("ALTER SYSTEM SET "+name+" = '"+value+"'"))
	must(d.t, s.Admin("SELECT pg_reload_conf()"))
	d.await("SELECT current_setting('" + name + "') = '" + value + "'")
}

// Each message is a record of its own. A reader that paused after each would need minutes.
func (s ownServer) testManyRecords(t *testing.T) {
	const rows = 100_000
	d := s.open(t)
	stream := d.walStream()
	d.sql("INSERT INTO t SELECT generate_series(1, " + strconv.Itoa(rows) + ")")
	ctx, cancel := context.WithTimeout(t.Context(), walPatience)
	defer cancel()
	for read := 0; read < rows; {
		e, err := stream.Next(ctx)
		if err != nil {
			t.Fatalf("after %d rows: %v", read, err)
		}
		if e.Kind == logfeed.Change {
			read++
		}
	}
	d.want("SELECT ssl FROM pg_stat_ssl JOIN pg_replication_slots ON pid = active_pid", "t")
}

func (s ownServer) testInvisibleCommit(t *testing.T) {
	d := s.open(t)
	stream := d.walStream()
	s.set(d, "synchronous_standby_names", "absent")
	writer, err := pgconn.Connect(t.Context(), d.address)
	must(t, err)
	defer writer.Close(t.Context())
	done := make(chan error, 1)
	// The checkpointer must have heard of the setting before a commit waits.
	for waits := false; !waits; {
		go func() { done <- writer.Exec(t.Context(), "INSERT INTO t SELECT count(*), 'a' FROM t").Close() }()
		for e := new(logfeed.Event); e.Kind != logfeed.Commit; {
			e, err = stream.Next(t.Context())
			must(t, err)
		}
		rig.Eventually(walPatience, func() bool {
			waits = d.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'") != ""
			return waits || len(done) > 0
		})
		if !waits {
			must(t, <-done)
		}
	}
	before := d.sql("SELECT count(*) FROM t")
	visible := make(chan error, 1)
	go func() { visible <- stream.Visible(t.Context()) }()
	d.await("SELECT count(*) > 0 FROM pg_stat_activity WHERE query = 'SELECT pg_current_snapshot()' AND state = 'idle'")
	if len(visible) > 0 {
		t.Errorf("it took the commit for visible: %v", <-visible)
	}
	s.set(d, "synchronous_standby_names", "")
	must(t, <-visible)
	d.want("SELECT count(*) - 1 FROM t", before)
	must(t, <-done)
}

func (s ownServer) testInvalidation(t *testing.T) {
	d := s.open(t)
	f := d.walFeed(nil)
	f.read()
	f.restartWAL(nil)
	s.set(d, "max_slot_wal_keep_size", "1MB")
	for d.sql("SELECT wal_status"+walSlots) != "lost" {
		must(t, s.Admin("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal(); CHECKPOINT"))
	}
	s.set(d, "max_slot_wal_keep_size", "-1")
	f.read()
	f.wantHealing("invalidated")
	d.sql("INSERT INTO t VALUES (1, 'a')")
	f.want("insert t 1,a")
}

// A copy of the server's files has its identity and its slots, and then another history that is as long.
func (s ownServer) testRestoredFiles(t *testing.T) {
	d := s.open(t)
	f := d.walFeed(nil)
	f.read()
	f.restartWAL(nil)
	data, backup := filepath.Join(s.dir, "primary", "data"), filepath.Join(s.dir, "backup")
	must(t, s.Admin("CHECKPOINT"))
	s.Kill()
	must(t, exec.Command("cp", "-a", data, backup).Run())
	must(t, s.Start())
	d.dial()
	d.sql("INSERT INTO t VALUES (1, 'lost')")
	f.want("insert t 1,lost")

	f.restartWAL(nil)
	s.Kill()
	must(t, os.RemoveAll(data))
	must(t, os.Rename(backup, data))
	must(t, s.Start())
	d.dial()
	d.sql("INSERT INTO t VALUES (2, 'missed')")
	must(t, s.Admin("SELECT pg_logical_emit_message(true, '', repeat('x', 2000000))"))
	f.wantCopyOnly(`insert t 2,missed`, "gone back")
}

// The server waits for each stream to catch up before it shuts down.
func (s ownServer) testShutdown(t *testing.T) {
	hurryHeartbeats(t)
	d := s.open(t)
	d.walStream()
	d.sql("INSERT INTO t VALUES (1, 'never read')")
	lock := filepath.Join(s.dir, "primary", "data", "postmaster.pid")
	text, err := os.ReadFile(lock)
	must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	must(t, err)
	postmaster, err := os.FindProcess(pid)
	must(t, err)
	must(t, postmaster.Signal(os.Interrupt))
	if !rig.Eventually(walPatience, func() bool {
		_, err := os.Stat(lock)
		return err != nil
	}) {
		t.Error("the server has not shut down")
	}
	s.Kill()
	must(t, s.Start())
}

func (s ownServer) testFailover(t *testing.T) {
	d := s.open(t)
	f := d.walFeed(nil)
	f.read()
	standby, err := rig.StartStandby(filepath.Join(s.dir, "standby"), s.Postgres)
	must(t, err)
	t.Cleanup(standby.Close)
	replica := *d
	replica.address = standby.URL(d.address)
	wantError(t, replica.walFeed(nil).try(-1), "standby")

	// The standby never gets the row that the other block reads, and then writes past its position.
	ahead := d.walFeed(nil, func(e *sdk.Env) { e.Pipeline = "ahead" })
	ahead.read()
	must(t, standby.CatchUp())
	must(t, standby.Promote())
	d.sql("INSERT INTO t VALUES (2, 'lost')")
	ahead.want("insert t 2,lost")
	must(t, standby.Admin("SELECT pg_logical_emit_message(true, '', repeat('x', 2000000))"))

	f.db, ahead.db = &replica, &replica
	replica.dial()
	ahead.restartWAL(nil)
	ahead.wantCopyOnly("", "lacks some of the log")
	f.restartWAL(nil)
	f.read()
	f.wantHealing("timeline")
	replica.sql("INSERT INTO t VALUES (1, 'a')")
	f.want("insert t 1,a")
}

// Only newer poolers pass a replication connection on.
func TestWALBehindAPoolerWorksOrAltersNothing(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable)
	behind := *d
	behind.address = startPooler(t).URL(d.address)
	f := behind.walFeed(nil)
	if err := f.try(-1); err != nil {
		wantError(t, err, "a pooler seems to be in the way")
		d.wantIdentities("t,d")
		return
	}
	d.sql("INSERT INTO t VALUES (1, 'a')")
	f.want("insert t 1,a")
}
