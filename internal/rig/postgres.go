package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The ordinary account that owns each fresh database.
const (
	DatabaseUser     = "xflow"
	DatabasePassword = "rig-Pa55word"
)

// A DatabaseOption changes how a database server runs.
type DatabaseOption int

const (
	// Fast gives up surviving a crash of the machine, for tests that do not time the disk.
	Fast DatabaseOption = iota + 1
	// Logical has the server keep a log of the rows that change, and lets [DatabaseUser] read it.
	Logical
	// Secure has the server offer TLS. MariaDB's certificate is from its Authority, and PostgreSQL's URLs require TLS.
	Secure
	// WithoutGTIDs leaves MySQL's GTIDs off, which [Logical] turns on. MariaDB always has its own.
	WithoutGTIDs
)

// A Postgres is a private PostgreSQL.
type Postgres struct {
	// Address is its host and port.
	Address string

	dir, bin string
	// as starts a command line that must not run as root.
	as        []string
	settings  []string
	secure    bool
	server    *daemon
	databases atomic.Int32
}

// StartPostgres starts a server in dir. XFLOW_TEST_POSTGRES may name the folder
// of another version's programs.
func StartPostgres(dir string, options ...DatabaseOption) (*Postgres, error) {
	dirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(dirs)
	if other := os.Getenv("XFLOW_TEST_POSTGRES"); other != "" {
		dirs = []string{other}
	}
	initdb, err := program("initdb", dirs...)
	if err != nil {
		return nil, err
	}
	p, err := newPostgres(dir, filepath.Dir(initdb))
	if err != nil {
		return nil, err
	}
	if err := p.initialise(); err != nil {
		return nil, err
	}
	if slices.Contains(options, Secure) {
		if err := p.offerTLS(); err != nil {
			return nil, err
		}
	}
	role := fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", DatabaseUser, DatabasePassword)
	if slices.Contains(options, Fast) {
		p.settings = append(p.settings, "fsync=off", "full_page_writes=off")
	}
	if slices.Contains(options, Logical) {
		p.settings = append(p.settings, "wal_level=logical", "max_replication_slots=64", "max_wal_senders=64", "max_prepared_transactions=16")
		role += " REPLICATION"
	}
	if err = p.Start(); err == nil {
		err = p.Admin(role)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// newPostgres chooses a port and makes dir, for a server that has no data yet.
func newPostgres(dir, bin string) (*Postgres, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Address: loopback(ports[0]), bin: bin}
	if p.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	p.as, err = unprivileged(p.dir, p.Program("initdb"))
	return p, err
}

func (p *Postgres) path(name string) string { return filepath.Join(p.dir, name) }

// Program returns the path of one of the server's programs, such as "psql".
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

func (p *Postgres) command(name string, args ...string) []string {
	return slices.Concat(p.as, []string{p.Program(name)}, args)
}

func (p *Postgres) initialise() error {
	if err := os.WriteFile(p.path("password"), []byte(DatabasePassword), 0o644); err != nil {
		return err
	}
	return runIn(p.dir, p.command("initdb", "-D", p.path("data"), "-U", "postgres", "--pwfile", p.path("password"),
		"-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync"))
}

// offerTLS puts a certificate in the data folder. The server takes only a key that is its own.
func (p *Postgres) offerTLS() error {
	authority, err := NewAuthority(p.path("tls"))
	if err != nil {
		return err
	}
	cert, key, err := authority.Issue("server")
	if err != nil {
		return err
	}
	for name, path := range map[string]string{"server.crt": cert, "server.key": key} {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(p.path(name), text, 0o644); err != nil {
			return err
		}
		if err := runIn(p.dir, slices.Concat(p.as, []string{"install", "-m", "600", name, "data"})); err != nil {
			return err
		}
	}
	p.settings = append(p.settings, "ssl=on")
	p.secure = true
	return nil
}

func (p *Postgres) url(user, database string) string {
	mode := "disable"
	if p.secure {
		mode = "require"
	}
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=%s", user, DatabasePassword, p.Address, database, mode)
}

// AdminURL is the superuser's way into the database "postgres".
func (p *Postgres) AdminURL() string { return p.url("postgres", "postgres") }

// Admin runs statements as the superuser, in the database "postgres".
func (p *Postgres) Admin(statements string) error {
	_, err := p.ask(statements)
	return err
}

// ask is Admin, and returns the first value of the last statement's result, or "" if it has none.
func (p *Postgres) ask(statements string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.AdminURL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	rows := results[len(results)-1].Rows
	if len(rows) == 0 || len(rows[0]) == 0 {
		return "", nil
	}
	return string(rows[0][0]), nil
}

// Database makes an empty database that [DatabaseUser] owns, and returns its URL.
func (p *Postgres) Database() (string, error) {
	name := fmt.Sprintf("db%d", p.databases.Add(1))
	return p.url(DatabaseUser, name), p.Admin(fmt.Sprintf("CREATE DATABASE %s OWNER %s", name, DatabaseUser))
}

// Start starts the server again after Kill, and waits until it serves.
func (p *Postgres) Start() error {
	host, port, err := net.SplitHostPort(p.Address)
	if err != nil {
		return err
	}
	argv := p.command("postgres", "-D", p.path("data"), "-h", host, "-p", port, "-c", "unix_socket_directories=")
	for _, setting := range p.settings {
		argv = append(argv, "-c", setting)
	}
	if p.server, err = startDaemon(p.path("output"), os.Environ(), argv...); err != nil {
		return err
	}
	return awaitServer("PostgreSQL", p.path("output"), func() error { return p.Admin("SELECT 1") })
}

// Close ends the server for good.
func (p *Postgres) Close() { p.Kill() }

// Kill ends the server with no checkpoint, as a crash would.
func (p *Postgres) Kill() {
	if p.server == nil {
		return
	}
	// A server that is only killed leaves its shared memory behind.
	_ = runIn(p.dir, p.command("pg_ctl", "stop", "-D", p.path("data"), "-m", "immediate", "-t", "60"))
	p.server.kill()
	p.server = nil
}

func runIn(dir string, argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", argv, err, output)
	}
	return nil
}

// awaitServer waits until ping succeeds, and otherwise reports the end of the server's log.
func awaitServer(name, logFile string, ping func() error) error {
	var err error
	if Eventually(time.Minute, func() bool {
		if err = ping(); err != nil {
			time.Sleep(50 * time.Millisecond)
		}
		return err == nil
	}) {
		return nil
	}
	output, _ := os.ReadFile(logFile)
	return fmt.Errorf("%s did not start: %w\n%s", name, err, output[max(0, len(output)-4000):])
}
