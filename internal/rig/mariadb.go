package rig

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
)

// A MariaDB is a private MariaDB, or MySQL where that is what is installed.
type MariaDB struct {
	// Address is its host and port.
	Address string
	// Authority signs its certificate and its clients', if it is [Secure].
	Authority *Authority
	// IsMySQL is set if it is MySQL.
	IsMySQL bool

	dir       string
	argv      []string
	server    *daemon
	admin     *sql.DB
	databases atomic.Int32
}

// StartMariaDB starts a server in dir. XFLOW_TEST_MYSQL may name the folder of
// another version's programs, or of MySQL's.
func StartMariaDB(dir string, options ...DatabaseOption) (*MariaDB, error) {
	server, err := mariaDBServer()
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	m := &MariaDB{Address: fmt.Sprintf("127.0.0.1:%d", ports[0])}
	if m.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	version, err := exec.Command(server, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --version: %w", server, err)
	}
	m.IsMySQL = !strings.Contains(string(version), "MariaDB")
	common := []string{"--no-defaults", "--datadir=" + m.path("data"), "--tmpdir=" + m.dir}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if slices.Contains(options, Fast) {
		common = append(common, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--sync-binlog=0", "--loose-debug-no-sync")
		// MySQL could not exchange a partition, which has its own file, with a table that has none.
		if filepath.Base(server) == "mariadbd" {
			common = append(common, "--innodb-file-per-table=0")
		}
	}
	if err := m.initialise(server, common); err != nil {
		return nil, err
	}
	// The socket's path is relative, as a whole one may be too long.
	m.argv = slices.Concat([]string{server}, common, []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(ports[0]), "--socket=socket", "--loose-mysqlx=0",
		// A server that keeps a binary log, as MySQL always does, lets no ordinary account make a trigger.
		"--loose-log-bin-trust-function-creators=1",
		"--pid-file=" + m.path("pid"), "--init-file=" + m.path("accounts.sql"),
	})
	if slices.Contains(options, Logical) {
		m.argv = append(m.argv, m.binlogArguments(options)...)
	}
	if slices.Contains(options, Secure) {
		if err := m.secure(); err != nil {
			return nil, err
		}
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", m.Address, "admin", DatabasePassword
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m.admin = sql.OpenDB(connector)
	err = m.Start()
	if err == nil && slices.Contains(options, Logical) {
		err = m.Grant("REPLICATION SLAVE, REPLICATION CLIENT")
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *MariaDB) secure() (err error) {
	if m.Authority, err = NewAuthority(m.path("tls")); err != nil {
		return err
	}
	cert, key, err := m.Authority.Issue("server")
	m.argv = append(m.argv, "--ssl-ca="+m.Authority.File, "--ssl-cert="+cert, "--ssl-key="+key)
	return err
}

func mariaDBServer() (string, error) {
	if other := os.Getenv("XFLOW_TEST_MYSQL"); other != "" {
		return exec.LookPath(filepath.Join(other, "mysqld"))
	}
	server, err := program("mariadbd", "/usr/sbin")
	if err != nil {
		return program("mysqld", "/usr/sbin")
	}
	return server, nil
}

func (m *MariaDB) path(name string) string { return filepath.Join(m.dir, name) }

func (m *MariaDB) initialise(server string, common []string) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	// The server runs this file without reading accounts, unless it is told to.
	accounts := fmt.Sprintf("FLUSH PRIVILEGES;\nCREATE USER IF NOT EXISTS %[1]s@'127.0.0.1' IDENTIFIED BY '%[2]s';\n"+
		"CREATE USER IF NOT EXISTS admin@'127.0.0.1' IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n",
		DatabaseUser, DatabasePassword)
	if err := os.WriteFile(m.path("accounts.sql"), []byte(accounts), 0o600); err != nil {
		return err
	}
	if m.IsMySQL {
		return runIn(m.dir, slices.Concat([]string{server}, common, []string{"--initialize-insecure"}))
	}
	prefix := filepath.Dir(filepath.Dir(server))
	install, err := program("mariadb-install-db", filepath.Join(prefix, "bin"), filepath.Join(prefix, "scripts"))
	if err != nil {
		return err
	}
	return runIn(m.dir, slices.Concat([]string{install}, common, []string{"--basedir=" + prefix, "--skip-test-db"}))
}

// AdminURL is the way in for an account that has every privilege.
func (m *MariaDB) AdminURL() string { return m.url("admin", "mysql") }

func (m *MariaDB) url(user, database string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", user, DatabasePassword, m.Address, database)
}

// Admin runs a statement with every privilege.
func (m *MariaDB) Admin(statement string) error {
	_, err := m.admin.Exec(statement)
	return err
}

// Grant gives [DatabaseUser] global privileges, as GRANT lists them. Sessions that are open do not gain them.
func (m *MariaDB) Grant(privileges string) error {
	return m.Admin(fmt.Sprintf("GRANT %s ON *.* TO %s@'127.0.0.1'", privileges, DatabaseUser))
}

// Database makes an empty database on which [DatabaseUser] has every privilege,
// and returns its URL.
func (m *MariaDB) Database() (string, error) {
	name := fmt.Sprintf("db%d", m.databases.Add(1))
	_, err := m.admin.Exec("CREATE DATABASE " + name + " CHARACTER SET utf8mb4")
	if err == nil {
		_, err = m.admin.Exec(fmt.Sprintf("GRANT ALL ON %s.* TO %s@'127.0.0.1'", name, DatabaseUser))
	}
	return m.url(DatabaseUser, name), err
}

// Start starts the server again after Kill, and waits until it serves.
func (m *MariaDB) Start() (err error) {
	// MySQL does not start while this names a process that exists, as a killed one does until it is reaped.
	_ = os.Remove(m.path("data/socket.lock"))
	if m.server, err = startDaemon(m.path("output"), os.Environ(), m.argv...); err != nil {
		return err
	}
	return awaitServer("MariaDB", m.path("output"), m.admin.Ping)
}

// Kill ends the server as a crash would. With [Fast] it loses its last commits.
func (m *MariaDB) Kill() {
	m.server.kill()
	m.server = nil
	awaitClosed(m.Address)
}

// Close ends the server for good.
func (m *MariaDB) Close() {
	_ = m.admin.Close()
	m.Kill()
}
