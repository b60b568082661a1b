package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// leastVersion is the oldest server whose catalog xflow can read.
const leastVersion = 12

// pinnedSettings fix all that the text of a value depends on.
var pinnedSettings = []string{
	"DateStyle = 'ISO, YMD'", "IntervalStyle = 'postgres'", "TimeZone = 'UTC'",
	"extra_float_digits = 3", "bytea_output = 'hex'", "jit = off",
}

// keepAlives make the server end, in two minutes, a session whose client has vanished.
var keepAlives = []string{"tcp_keepalives_idle = 60", "tcp_keepalives_interval = 10", "tcp_keepalives_count = 6"}

// punctuation finds what a name may not have if it is to stand in quotes as it is.
var punctuation = regexp.MustCompile(`[^\w.-]`)

const factsSQL = `SELECT current_setting('server_version_num'), pg_backend_pid(), current_setting('synchronous_commit'), scale(0::money::numeric),
	current_setting('server_encoding')`

// An origin is where sessions come from.
type origin struct {
	config *pgconn.Config
	dog    *watchdog.Watchdog
}

func (o origin) connect(ctx context.Context) (tables.Conn, error) {
	config, dog := o.config, o.dog
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, connectError(config, err)
	}
	c := newConn(pg)
	c.origin = o
	session, err := c.setUp(ctx, config.RuntimeParams["application_name"])
	if err != nil {
		return nil, errors.Join(fmt.Errorf("set up the session: %w", err), c.Close())
	}
	dog.Watch(c.socket, session)
	dog.EndAbandoned(ctx)
	return c, nil
}

// watchable makes config's connections [watchdog.Conn]s.
func watchable(config *pgconn.Config) {
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchdog.Wrap(socket), nil
	}
}

func socketOf(pg *pgconn.PgConn) *watchdog.Conn {
	socket := pg.Conn()
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	return socket.(*watchdog.Conn)
}

// setUp pins the session's settings, makes its commits durable, and returns its name for [monitor].
func (c *conn) setUp(ctx context.Context, application string) (session string, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	facts, err := firstRow(ctx, c.pg, factsSQL)
	if err != nil {
		return "", err
	}
	if err := checkVersion(facts[0]); err != nil {
		return "", err
	}
	if c.moneyScale, err = strconv.Atoi(facts[3]); err != nil {
		return "", err
	}
	// A database with no encoding would refuse to send a whole result for one byte that is not UTF-8.
	c.unencoded = facts[4] == "SQL_ASCII"
	encoding := "client_encoding = 'UTF8'"
	if c.unencoded {
		encoding = "client_encoding = 'SQL_ASCII'"
	}
	settings := append([]string{encoding}, pinnedSettings...)
	if facts[2] == "off" {
		settings = append(settings, "synchronous_commit = on")
	}
	// A pooler gives its clients process IDs of its own making. Its server sessions are
	// shared, so each transaction pins the settings, and bears a name to be found by.
	if facts[1] != strconv.FormatUint(uint64(c.pg.PID()), 10) {
		session = fmt.Sprintf("%.30s %s", punctuation.ReplaceAllString(application, "_"), rand.Text())
		settings = append(settings, "application_name = '"+session+"'")
		c.pin = "SET LOCAL " + strings.Join(settings, "; SET LOCAL ") + "; "
		return session, nil
	}
	settings = append(settings, keepAlives...)
	nameSession := pgsql.AsAccount + "; SELECT " + sessionSQL + " FROM pg_stat_get_activity(pg_backend_pid())"
	row, err := firstRow(ctx, c.pg, "SET "+strings.Join(settings, "; SET ")+"; "+nameSession)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// firstRow returns the first row of a script's last statement.
func firstRow(ctx context.Context, pg *pgconn.PgConn, script string) (row []string, err error) {
	results, err := pg.Exec(ctx, script).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, field := range results[len(results)-1].Rows[0] {
		row = append(row, string(field))
	}
	return row, nil
}

// checkVersion takes a server_version_num, such as 110022.
func checkVersion(number string) error {
	n, err := strconv.Atoi(number)
	if err != nil || n/10000 >= leastVersion {
		return err
	}
	return fmt.Errorf("the server is PostgreSQL %d, and xflow needs PostgreSQL %d or later", n/10000, leastVersion)
}

// connectError gives each cause once. The driver tries every address with TLS and
// without, and reports each try on a line that names the address again.
func connectError(config *pgconn.Config, err error) error {
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	tries := []error{cmp.Or(errors.Unwrap(err), err)}
	if joined, ok := tries[0].(interface{ Unwrap() []error }); ok {
		tries = joined.Unwrap()
	}
	oneHost := !slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port })
	var causes []string
	for _, try := range tries {
		if refusal, ok := errors.AsType[*pgconn.PgError](try); ok && oneHost {
			try = refusal
		} else if op, ok := errors.AsType[*net.OpError](try); ok && oneHost {
			try = op.Err
		} else if oneHost {
			try = cmp.Or(errors.Unwrap(try), try)
		}
		for cause := range strings.SplitSeq(try.Error(), "\n") {
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if !oneHost {
		return fmt.Errorf("connect to PostgreSQL: %s", strings.Join(causes, "; "))
	}
	return fmt.Errorf("connect to PostgreSQL at %s: %s", address, strings.Join(causes, "; "))
}
