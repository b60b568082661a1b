package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	driver "github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// The numbers of the server's errors.
const (
	databaseDenied  = 1044
	accessDenied    = 1045
	noSuchDatabase  = 1049
	tableDenied     = 1142
	columnDenied    = 1143
	noSuchTable     = 1146
	privilegeNeeded = 1227
)

// number returns that of a server's error, or 0.
func number(err error) uint16 {
	if e, ok := errors.AsType[*driver.MySQLError](err); ok {
		return e.Number
	}
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		return e.Code
	}
	return 0
}

func denied(err error) bool {
	return slices.Contains([]uint16{databaseDenied, accessDenied, tableDenied, columnDenied, privilegeNeeded}, number(err))
}

func damaged(err error) bool {
	return errors.Is(err, dump.ErrMalformed) || errors.Is(err, replication.ErrChecksumMismatch)
}

// A session asks a server about its log, in that server's own words.
type session struct {
	tables.Session
	mariaDB bool
	// oldWords is set if the server says MASTER and SLAVE.
	oldWords bool
}

func (s Server) session(conn tables.Session) session {
	return session{Session: conn, mariaDB: s.MariaDB, oldWords: s.MariaDB || strings.HasPrefix(s.Version, "8.0.") || strings.HasPrefix(s.Version, "8.1.")}
}

// pairs runs a query for names and values, and gives the names in lower case.
func (s session) pairs(ctx context.Context, query string) (map[string]string, error) {
	rows, err := tables.Texts(ctx, s, query)
	values := map[string]string{}
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[1]
	}
	return values, err
}

// value runs a query for one field.
func (s session) value(ctx context.Context, query string, args ...string) (string, error) {
	rows, err := tables.Texts(ctx, s, query, args...)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// variables are those of the server's that matter, and under "database" the session's. One that it lacks is "".
type variables map[string]string

const variablesSQL = `SHOW GLOBAL VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata',
	'binlog_order_commits', 'binlog_row_value_options', 'log_slave_updates', 'log_replica_updates', 'wsrep_on', 'gtid_slave_pos', 'gtid_mode', 'server_id', 'server_uuid',
	'hostname', 'datadir', 'lower_case_table_names', 'sync_binlog', 'innodb_flush_log_at_trx_commit', 'binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_expire_logs_auto_purge')`

func (s session) variables(ctx context.Context) (variables, error) {
	v, err := s.pairs(ctx, variablesSQL)
	if err != nil {
		return nil, err
	}
	v["database"], err = s.value(ctx, "SELECT database()")
	return v, err
}

// identity is a [logfeed.Place.Identity]: the product, the server and the database.
func (v variables) identity() string {
	if v["server_uuid"] == "" {
		return "mariadb " + v["server_id"] + " " + v["database"]
	}
	return "mysql " + v["server_uuid"] + " " + v["database"]
}

// host tells apart MariaDB servers that have the same ID, as many do. It is no part of the identity, since it changes with a container.
func (v variables) host() string {
	if v["server_uuid"] != "" {
		return ""
	}
	return tables.ID(v["hostname"], v["datadir"])[:8]
}

// logsUpdates reports whether what the server receives as a replica is in its log.
func (v variables) logsUpdates() bool {
	return v["log_replica_updates"] == "ON" || v["log_slave_updates"] == "ON"
}

// unlogged is "" if the server logs all that it receives. Otherwise it changes when MariaDB receives something.
func (v variables) unlogged() string {
	if v.logsUpdates() {
		return ""
	}
	return v.received()
}

func (v variables) received() string { return "up to " + v["gtid_slave_pos"] }

// durable reports whether the log and InnoDB's tables agree after a crash.
func (v variables) durable() bool {
	return v["sync_binlog"] == "1" && v["innodb_flush_log_at_trx_commit"] != "0" && v["innodb_flush_log_at_trx_commit"] != "2"
}

// fold returns a name of a table or a database as the server compares it.
func (v variables) fold(name string) string {
	if v["lower_case_table_names"] == "0" {
		return name
	}
	return strings.ToLower(name)
}

// A head is the end of the log, and the databases that it is kept for.
type head struct {
	point
	only, ignored string
}

func (s session) head(ctx context.Context) (head, error) {
	query := "SHOW BINARY LOG STATUS"
	if s.oldWords {
		query = "SHOW MASTER STATUS"
	}
	rows, err := tables.Texts(ctx, s, query)
	if err != nil {
		return head{}, fmt.Errorf("find the end of the binary log: %w", err)
	}
	if len(rows) == 0 {
		return head{}, errors.New(noLog)
	}
	h := head{point: point{File: rows[0][0]}, only: rows[0][2], ignored: rows[0][3]}
	if fileNumber(h.File) >= 1<<(64-offsetBits) {
		return head{}, fmt.Errorf("the binary log's file %s has too high a number; reset the log to start at a lower one", h.File)
	}
	h.Offset, err = strconv.ParseUint(rows[0][1], 10, 64)
	return h, err
}

// filtered reports whether some statements are left out of the log, by their sessions' default databases.
func (h head) filtered() bool { return h.only != "" || h.ignored != "" }

// records reports whether a database's rows are logged.
func (h head) records(v variables, database string) bool {
	listed := func(list string) bool { return strings.Contains(","+v.fold(list)+",", ","+v.fold(database)+",") }
	if h.only != "" {
		return listed(h.only)
	}
	return !listed(h.ignored)
}

// gtidsAt returns the transactions before a point that has settled, or nil if they have no GTIDs. MySQL's may have some later ones too.
func (s session) gtidsAt(ctx context.Context, v variables, p point) (*string, error) {
	if s.mariaDB {
		text, err := s.value(ctx, "SELECT binlog_gtid_pos(?, "+strconv.FormatUint(p.Offset, 10)+")", p.File)
		return &text, err
	}
	if v["gtid_mode"] != "ON" {
		return nil, nil
	}
	text, err := s.value(ctx, "SELECT @@global.gtid_executed")
	return &text, err
}

// gtids returns a variable that holds a set of them.
func (s session) gtids(ctx context.Context, variable string) (mysql.GTIDSet, error) {
	text, err := s.value(ctx, "SELECT @@global."+variable)
	if err != nil {
		return nil, err
	}
	return parseGTIDs(&text, s.mariaDB)
}
