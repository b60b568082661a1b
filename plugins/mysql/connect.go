package mysql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

// setUp makes the server refuse what it cannot store, but for zero dates and an
// id of 0, which it can. Literals rely on its character set and on backslash escapes.
const setUp = `SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
	sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
	sql_safe_updates = 0, sql_select_limit = 18446744073709551615, net_write_timeout = 3600`

// An endpoint is the way to a server.
type endpoint struct {
	config *mysql.Config
	tls    tlsSettings
}

// open returns a session with the server's own settings.
func (e endpoint) open(ctx context.Context) (_ *conn, err error) {
	c := &conn{maxPacket: statementSize}
	config := e.config.Clone()
	if err := e.tls.configure(config); err != nil {
		return nil, err
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.socket = watchdog.Wrap(socket)
		return c.socket, nil
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the address again
	}
	if err != nil {
		return nil, fmt.Errorf("connect to MySQL at %s: %w%s", config.Addr, err, tlsHint(err))
	}
	c.session = opened.(session)
	return c, nil
}

func (e endpoint) connect(ctx context.Context, dog *watchdog.Watchdog) (tables.Conn, error) {
	timely, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c, err := e.open(timely)
	if err != nil {
		return nil, err
	}
	if err := c.setUp(timely); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the session: %w", err), c.Close())
	}
	c.server.Login = e.login
	c.server.Connect = func(ctx context.Context) (tables.Conn, error) { return e.connect(ctx, dog) }
	dog.Watch(c.socket, c.takeName(timely))
	dog.EndAbandoned(ctx)
	return c, nil
}

func (c *conn) setUp(ctx context.Context) error {
	rows, err := tables.Texts(ctx, c, "SELECT version(), @@max_allowed_packet, connection_id() LIMIT 1")
	if err != nil {
		return err
	}
	version := rows[0][0]
	if err := checkVersion(version); err != nil {
		return err
	}
	c.mariaDB = strings.Contains(version, "MariaDB")
	c.server.MariaDB, c.server.Version = c.mariaDB, version
	c.id = rows[0][2]
	if c.maxPacket, err = strconv.Atoi(rows[0][1]); err != nil {
		return err
	}
	// MySQL would give a table's AUTO_INCREMENT as it was up to a day ago.
	settings := setUp + ", information_schema_stats_expiry = 0"
	if c.mariaDB {
		settings = setUp + ", idle_write_transaction_timeout = " + idleWriteSeconds
	}
	// A load must see what has been committed since it began, and take no locks on gaps.
	if err := tables.Run(ctx, c, settings, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	// Older servers cannot set this for a session, and give a TIMESTAMP that they create a default.
	_, _ = c.run(ctx, "SET explicit_defaults_for_timestamp = 1")
	return nil
}

// takeName returns the session's name for [monitor]: its ID, and a lock that shows
// that the ID is still its own, since a server that restarts uses them again.
func (c *conn) takeName(ctx context.Context) string {
	lock := "xflow_" + rand.Text()
	if rows, err := tables.Texts(ctx, c, "SELECT get_lock(?, 0)", lock); err != nil || rows[0][0] != "1" {
		return c.id // Galera has no such locks.
	}
	return c.id + " " + lock
}

// checkVersion refuses servers that lack the collations or the catalog that xflow uses.
func checkVersion(version string) error {
	product, least := "MySQL", []int{8, 0, 17}
	if strings.Contains(version, "MariaDB") {
		product, least = "MariaDB", []int{10, 3, 10}
	}
	// MariaDB may start with "5.5.5-", for old clients.
	number, _, _ := strings.Cut(strings.TrimPrefix(version, "5.5.5-"), "-")
	// A part that is not a number, as in some clouds' versions, is taken to be enough.
	parts := slices.Clone(least)
	_, _ = fmt.Sscanf(number, "%d.%d.%d", &parts[0], &parts[1], &parts[2])
	if slices.Compare(parts, least) >= 0 {
		return nil
	}
	return fmt.Errorf("the server is %s %s, and xflow needs %[1]s %[3]d.%d.%d or later", product, number, least[0], least[1], least[2])
}
