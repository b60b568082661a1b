package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A PgBouncer pools the connections to a [Postgres] by transaction. It gives each
// transaction the server connection that has been idle longest.
type PgBouncer struct {
	// Address is its host and port.
	Address string

	upstream string
	server   *daemon
}

const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
server_round_robin = 1
`

// StartPgBouncer starts a pooler for p, in dir.
func StartPgBouncer(dir string, p *Postgres) (*PgBouncer, error) {
	path, err := program("pgbouncer", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	as, err := unprivileged(dir, path)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(p.Address)
	if err != nil {
		return nil, err
	}
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	if err := os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", DatabaseUser, DatabasePassword), 0o644); err != nil {
		return nil, err
	}
	if err := os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, host, port, ports[0], users), 0o644); err != nil {
		return nil, err
	}
	b := &PgBouncer{Address: loopback(ports[0]), upstream: p.Address}
	output := filepath.Join(dir, "output")
	if b.server, err = startDaemon(output, os.Environ(), append(as, path, config)...); err != nil {
		return nil, err
	}
	err = awaitServer("PgBouncer", output, func() error {
		conn, err := pgconn.Connect(context.Background(), b.URL(p.url(DatabaseUser, "postgres")))
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// URL returns the way through the pooler to one of the server's databases.
func (b *PgBouncer) URL(direct string) string {
	return strings.Replace(direct, b.upstream, b.Address, 1)
}

// Close ends the pooler.
func (b *PgBouncer) Close() { b.server.kill() }
