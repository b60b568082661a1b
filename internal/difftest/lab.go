package difftest

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"

	mysqldriver "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A Lab is the servers and the program that cases run on. Several may run at once.
type Lab struct {
	// Strict makes a case fail if it ends with a hold or with rows set aside, or
	// has a doubt with no DDL to explain it, so that the cause can be shrunk.
	Strict bool

	dir, program string
	postgres     *rig.Postgres
	mariadb      *rig.MariaDB
	// binlog is shared by the cases that read MySQL's log, and held alone by one that spoils it.
	binlog sync.RWMutex
}

// NewLab starts servers in dir, which other users must be able to reach. It
// builds xflow, unless it is given a program.
func NewLab(dir, program string, modes ...Mode) (*Lab, error) {
	l := &Lab{dir: dir, program: program}
	options := []rig.DatabaseOption{rig.Fast}
	for _, mode := range modes {
		options = append(options, mode.Servers...)
	}
	var failures [3]error
	var starting sync.WaitGroup
	if program == "" {
		l.program = filepath.Join(dir, "xflow")
		starting.Go(func() { failures[0] = rig.Build("cmd/xflow", l.program) })
	}
	starting.Go(func() { l.postgres, failures[1] = rig.StartPostgres(filepath.Join(dir, "postgres"), options...) })
	starting.Go(func() { l.mariadb, failures[2] = rig.StartMariaDB(filepath.Join(dir, "mariadb"), options...) })
	starting.Wait()
	err := errors.Join(failures[:]...)
	if err == nil {
		err = l.prepare(modes)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) prepare(modes []Mode) error {
	for _, mode := range modes {
		if mode.MySQLPrivileges == "" {
			continue
		}
		if err := l.mariadb.Grant(mode.MySQLPrivileges); err != nil {
			return err
		}
	}
	// A transaction of a thousand rows then outgrows the memory of a session that decodes it.
	if err := l.postgres.Admin("ALTER SYSTEM SET logical_decoding_work_mem = '64kB'"); err != nil {
		return err
	}
	return l.postgres.Admin("SELECT pg_reload_conf()")
}

// reserve waits until no case runs that would give this one's reader cause for doubt, or that this one would.
func (l *Lab) reserve(c *Case) (release func()) {
	switch {
	case !c.mode.ReadsLog || c.Pair.Kinds[source] != MySQL:
		return func() {}
	case c.spoilsSharedLog():
		l.binlog.Lock()
		return l.binlog.Unlock
	}
	l.binlog.RLock()
	return l.binlog.RUnlock
}

// Close stops the servers.
func (l *Lab) Close() {
	if l.postgres != nil {
		l.postgres.Close()
	}
	if l.mariadb != nil {
		l.mariadb.Close()
	}
}

// A location is where an empty database is.
type location struct {
	// setting is the line that names it in a block of xflow's.
	setting     string
	driver, dsn string
	drop        func() error
	// loseLog takes from its readers the log that they have yet to read. SQLite has none.
	loseLog func() error
}

// newDatabase makes a database. A SQLite one is the given file.
func (l *Lab) newDatabase(kind Kind, file string) (location, error) {
	switch kind {
	case Postgres:
		return l.newPostgres()
	case MySQL:
		return l.newMySQL()
	}
	return location{
		setting: fmt.Sprintf("path = %q", file),
		driver:  "sqlite",
		dsn:     "file:" + file + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=foreign_keys(1)",
		drop:    func() error { return nil },
	}, nil
}

func (l *Lab) newPostgres() (location, error) {
	address, err := l.postgres.Database()
	if err != nil {
		return location{}, err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return location{}, err
	}
	drop := "DROP DATABASE " + strings.TrimPrefix(parsed.Path, "/") + " WITH (FORCE)"
	return location{
		setting: fmt.Sprintf("url = %q", address),
		driver:  "pgx",
		// A prepared statement would not outlast the DDL.
		dsn:     address + "&default_query_exec_mode=simple_protocol",
		drop:    func() error { return errors.Join(l.postgres.DropSlots(address), l.postgres.Admin(drop)) },
		loseLog: func() error { return l.postgres.DropSlots(address) },
	}, nil
}

func (l *Lab) newMySQL() (location, error) {
	address, err := l.mariadb.Database()
	if err != nil {
		return location{}, err
	}
	// The application may choose how its session is logged, which xflow's account may not.
	config, err := mysqlConfig(l.mariadb.AdminURL())
	if err != nil {
		return location{}, err
	}
	config.DBName = path.Base(address)
	return location{
		setting: fmt.Sprintf("url = %q", address),
		driver:  "mysql",
		dsn:     config.FormatDSN(),
		drop:    func() error { return l.mariadb.Admin("DROP DATABASE " + config.DBName) },
		loseLog: l.mariadb.PurgeLog,
	}, nil
}

func mysqlConfig(address string) (*mysqldriver.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	config := mysqldriver.NewConfig()
	config.Net = "tcp"
	config.Addr = parsed.Host
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	return config, nil
}
