package difftest

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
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
}

// NewLab starts servers in dir, which other users must be able to reach. It
// builds xflow, unless it is given a program.
func NewLab(dir, program string, mode Mode) (*Lab, error) {
	l := &Lab{dir: dir, program: program}
	options := append([]rig.DatabaseOption{rig.Fast}, mode.Servers...)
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
	if err == nil && mode.MySQLPrivileges != "" {
		err = l.grant(mode.MySQLPrivileges)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) grant(privileges string) error {
	config, err := mysqlConfig(l.mariadb.AdminURL())
	if err != nil {
		return err
	}
	return executeOnce("mysql", config.FormatDSN(), fmt.Sprintf("GRANT %s ON *.* TO %s@'127.0.0.1'", privileges, rig.DatabaseUser))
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
		dsn:  address + "&default_query_exec_mode=simple_protocol",
		drop: func() error { return executeOnce("pgx", l.postgres.AdminURL(), drop) },
	}, nil
}

func (l *Lab) newMySQL() (location, error) {
	address, err := l.mariadb.Database()
	if err != nil {
		return location{}, err
	}
	config, err := mysqlConfig(address)
	if err != nil {
		return location{}, err
	}
	return location{
		setting: fmt.Sprintf("url = %q", address),
		driver:  "mysql",
		dsn:     config.FormatDSN(),
		drop:    func() error { return executeOnce("mysql", config.FormatDSN(), "DROP DATABASE "+config.DBName) },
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
	config.DBName = strings.TrimPrefix(parsed.Path, "/")
	return config, nil
}

func executeOnce(driver, dsn, statement string) error {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}
