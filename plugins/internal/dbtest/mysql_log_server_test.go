package dbtest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/mysql"
	"github.com/xflow-etl/xflow/sdk"
)

// obey runs the statements that an error asks an administrator for.
func obey(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, "have an administrator run ")
	for _, advice := range strings.Split(err.Error(), "have an administrator run ")[1:] {
		advice, _, _ = strings.Cut(advice, ". Also")
		advice, _, _ = strings.Cut(advice, ", and put")
		must(t, mariaDBServer.Admin(advice))
	}
}

func TestBinlogNamesWhatIsMissingWithItsRemedy(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	reader := d.account("SELECT ON " + d.name() + ".*")
	d.setGlobal("binlog_format", "MIXED", "ROW")
	d.setGlobal("binlog_row_image", "MINIMAL", "FULL")
	d.setGlobal("binlog_row_metadata", "MINIMAL", "FULL")
	d.setGlobal("binlog_expire_logs_seconds", "86400", "DEFAULT")
	if mariaDBServer.IsMySQL {
		d.setGlobal("binlog_order_commits", "OFF", "ON")
	}
	f := reader.logged()
	err := f.try(-1)
	wantError(t, err, "binlog_format is MIXED", "binlog_row_image is MINIMAL", "binlog_row_metadata is MINIMAL",
		flavour("GRANT BINLOG MONITOR, REPLICATION SLAVE", "GRANT REPLICATION CLIENT, REPLICATION SLAVE"), flavour("", "binlog_order_commits is OFF"))
	obey(t, err)
	f.want("insert t 1,a")
	f.wantLog("binlog_expire_logs_seconds = 604800")
	d.sql("UPDATE t SET v = 'b'")
	f.want("update t 1,b was 1,a")
	d.want("SELECT table_name FROM information_schema.tables WHERE table_schema = database()", "t")
}

func TestBinlogThatIsResetIsCopiedAgain(t *testing.T) {
	reset := flavour("RESET MASTER", "RESET BINARY LOGS AND GTIDS")
	for _, c := range []struct {
		running bool
		writes  int
	}{{false, 20}, {true, 1}, {true, 20}} {
		d := open(t, my)
		admin := d.admin()
		d.sql(plainTable)
		// A file is known by the second in which it was made.
		admin.sql("SET timestamp = unix_timestamp() - 60; " + reset + "; SET timestamp = DEFAULT; " + series(5, "; ", "INSERT INTO t VALUES (#, 'a')"))
		f := d.begun(nil)
		if !c.running {
			f.switchTo("log", nil)
		}
		admin.sql(reset + "; " + series(c.writes, "; ", "INSERT INTO t VALUES (-#, 'b')"))
		f.runs = nil
		if err := f.try(-1); err != nil {
			// The server may end a dump that is under way.
			wantError(t, err, "closed the connection")
		}
		f.wantCause("", "was reset")
		if len(f.runs) == 0 || !f.runs[0].First {
			t.Errorf("%+v: it is not copied again", c)
		}
		d.sql("INSERT INTO t VALUES (0, 'c')")
		f.want("insert t 0,c")
		must(t, f.source.(io.Closer).Close())
	}
}

func TestBinlogThatIsPurgedIsHealed(t *testing.T) {
	t.Run("unread", func(t *testing.T) {
		d := open(t, my)
		d.sql(plainTable)
		f := d.begun(nil)
		f.switchTo("log", nil)
		d.sql("INSERT INTO t VALUES (1, 'a')")
		must(t, mariaDBServer.PurgeLog())
		f.want("")
		f.wantCause("*", "purged")
		d.sql("INSERT INTO t VALUES (2, 'c')")
		f.want("insert t 2,c")
	})
	t.Run("read", func(t *testing.T) {
		d := open(t, my)
		d.sql(plainTable)
		f := d.begun(nil)
		d.sql("INSERT INTO t VALUES (1, 'a')")
		f.read()
		f.switchTo("log", nil)
		must(t, mariaDBServer.PurgeLog())
		d.sql("INSERT INTO t VALUES (2, 'b')")
		if !hasGTIDs(t) {
			f.wantCause("*", "purged")
			return
		}
		f.want("insert t 2,b")
		f.wantHeals("")
	})
}

// The server is made to dwell between writing its log and committing.
func TestBinlogStartsAfterWhatIsLoggedHasCommitted(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable)
	dialect, err := mysql.Dialect(sdk.Secret(d.address))
	must(t, err)
	conn, err := dialect.Connect(t.Context())
	must(t, err)
	defer conn.Close()
	end := func() uint64 {
		offset, err := conn.(logfeed.Conn).Log("").End(t.Context())
		must(t, err)
		return offset
	}
	if mariaDBServer.IsMySQL {
		d.setGlobal("sync_binlog", "1", "0")
		d.setGlobal("binlog_group_commit_sync_delay", "1000000", "0")
	} else {
		d.setGlobal("rpl_semi_sync_master_wait_point", "AFTER_SYNC", "DEFAULT")
		d.setGlobal("rpl_semi_sync_master_timeout", "1000", "DEFAULT")
		d.setGlobal("rpl_semi_sync_master_enabled", "ON", "OFF")
	}
	before, done := end(), make(chan error, 1)
	go func() {
		_, err := d.query("INSERT INTO t VALUES (1, 'a')")
		done <- err
	}()
	rig.Eventually(time.Minute, func() bool { return end() > before })
	d.logged().want("insert t 1,a")
	must(t, <-done)
}

func TestBinlogThatFallsSilentFails(t *testing.T) {
	usual := watchdog.Interval
	watchdog.Interval = 100 * time.Millisecond
	defer func() { watchdog.Interval = usual }()
	proxy, err := rig.StartProxy(mariaDBServer.Address)
	must(t, err)
	t.Cleanup(proxy.Close)
	// A feed's session would fall silent too, and be given up first.
	dialect, err := mysql.Dialect(sdk.Secret(strings.Replace(open(t, my).address, mariaDBServer.Address, proxy.Address, 1)))
	must(t, err)
	conn, err := dialect.Connect(t.Context())
	must(t, err)
	defer conn.Close()
	log := conn.(logfeed.Conn).Log("")
	place, err := log.Start(t.Context())
	must(t, err)
	stream, err := log.Stream(t.Context(), place.Position, nil)
	must(t, err)
	defer stream.Close()
	proxy.Freeze()
	for err == nil {
		_, err = stream.Next(t.Context())
	}
	wantError(t, err, "has stopped answering", "heartbeat")
}

// A spareServer is one that a test may crash, and start with other options.
type spareServer struct {
	*rig.MariaDB
	db *database
	// admin is a session in db.
	admin *database
}

func startSpareServer(t *testing.T) *spareServer {
	server, err := rig.StartMariaDB(filepath.Join(t.TempDir(), my), rig.Fast, rig.Logical)
	must(t, err)
	t.Cleanup(server.Close)
	s := &spareServer{MariaDB: server, db: open(t, my)}
	s.db.address, err = server.Database()
	must(t, err)
	s.admin = s.db.adminAt(server)
	return s
}

func (s *spareServer) start(options ...string) {
	s.db.t.Helper()
	must(s.db.t, s.StartWith(options...))
	s.admin = s.db.adminAt(s.MariaDB)
}

func (s *spareServer) restart(options ...string) {
	s.db.t.Helper()
	must(s.db.t, s.Stop())
	s.start(options...)
}

func TestBinlogFollowsAServerThroughRestarts(t *testing.T) {
	s := startSpareServer(t)
	must(t, s.Grant("PROCESS"))
	s.wantStrangerCopied()
	s.admin.sql(plainTable + "; CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM; INSERT INTO plain VALUES (1)")
	durable := []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"}
	f := s.db.begun(nil)
	s.admin.sql("INSERT INTO t VALUES (1, 'a')")
	s.restart(durable...)
	s.admin.sql("INSERT INTO t VALUES (2, 'b')")
	f.want("insert t 1,a; insert t 2,b")
	f.wantHeals("")

	s.Kill()
	s.start(durable...)
	f.wantCause("plain", "crashed")
	f.wantSpared("plain")
	s.Kill()
	s.start()
	f.wantCause("plain t", "sync_binlog")
	f.wantSpared("t")

	f = s.db.begun(nil)
	// MySQL knows itself by what this file holds.
	must(t, os.RemoveAll(s.admin.sql("SELECT @@datadir")+"auto.cnf"))
	s.restart("--server-id=2", "--binlog-ignore-db=mysql", "--log-slave-updates=0", flavour("--lower-case-table-names=1", "--replica-preserve-commit-order=0"))
	f.wantCause("*", "failed over")

	f = s.db.begun(nil)
	f.wantLog("binlog-ignore-db")
	s.admin.sql(flavour("TRUNCATE PLAIN", "TRUNCATE plain"))
	if got := f.ops(); !strings.Contains(got, "truncate plain") {
		t.Errorf("a truncation gives %q", got)
	}
	f = s.db.begun(settings{"tables": []string{"t"}})
	s.admin.sql("USE mysql; TRUNCATE " + s.db.name() + ".t")
	f.wantCause("t", "truncated")

	host, port, _ := strings.Cut(mariaDBServer.Address, ":")
	s.admin.sql(fmt.Sprintf(flavour(
		"CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'admin', MASTER_PASSWORD = '%s'; SET GLOBAL gtid_slave_pos = '0-1-1'; START SLAVE SQL_THREAD",
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'admin', SOURCE_PASSWORD = '%s'"), host, port, rig.DatabasePassword))
	wantError(t, f.try(-1), "the server is a replica", flavour("log_slave_updates = ON", "log_replica_updates = ON"))
	if !s.IsMySQL {
		s.admin.sql("STOP SLAVE")
		f.wantCause("* t", "as a replica")
	}

	s.restart("--binlog-do-db=mysql")
	wantError(t, f.try(-1), "add binlog-do-db = "+s.db.name())
}

// wantStrangerCopied points a feed at the shared server. That has the same ID, and a log whose files have all higher numbers.
func (s *spareServer) wantStrangerCopied() {
	t := s.db.t
	stranger := open(t, my)
	must(t, s.Admin("CREATE DATABASE "+stranger.name()))
	first := *s.db
	first.address = strings.TrimSuffix(s.AdminURL(), "mysql") + stranger.name()
	first.adminAt(s.MariaDB).sql(plainTable)
	f := first.begun(nil)
	stranger.sql(plainTable + "; " + series(30, "; ", "INSERT INTO t VALUES (#, 'a')"))
	must(t, mariaDBServer.PurgeLog())
	f.db = stranger
	f.switchTo("log", nil)
	f.wantCopied("t")
	f.wantCause("", flavour("restored or replaced", "another server"))
}
