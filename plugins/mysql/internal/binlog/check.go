package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const (
	noLog = "the server keeps no binary log; put log_bin in its option file, with no skip-log-bin, and restart it"
	// shortRetention would not outlast a weekend, and goodRetention is what a warning proposes.
	shortRetention, goodRetention = 3 * 24 * time.Hour, 7 * 24 * time.Hour
)

// needed has the variables that must be set where a server has them, with their values. The last is for [session.settledInMySQL].
var needed = [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}, {"binlog_order_commits", "ON"}}

// Check implements [logfeed.Log].
func (l *Log) Check(ctx context.Context, _ int64) (warnings []string, err error) {
	v, err := l.session.variables(ctx)
	if err != nil {
		return nil, err
	}
	if v["binlog_row_metadata"] == "" {
		return nil, errors.New(`this server's binary log does not name columns; mode = "log" needs MariaDB 10.5 or later`)
	}
	var faults []string
	for _, setting := range needed {
		if name, value := setting[0], setting[1]; v[name] != "" && v[name] != value {
			faults = append(faults, fmt.Sprintf("%s is %s; %s", name, v[name], l.session.set(name, value)))
		}
	}
	more, warnings, err := l.checkAccess(ctx, v)
	if err != nil {
		return nil, err
	}
	if faults = append(faults, more...); len(faults) > 0 {
		return nil, fmt.Errorf("the binary log cannot be followed: %s", strings.Join(faults, ". Also, "))
	}
	if v["binlog_row_value_options"] != "" {
		warnings = append(warnings, "binlog_row_value_options is PARTIAL_JSON, so xflow reads a row again when part of its JSON changes; "+
			l.session.set("binlog_row_value_options", "''"))
	}
	return append(warnings, l.checkRetention(v)...), nil
}

// set says how to change a variable for good.
func (s session) set(name, value string) string {
	if s.mariaDB {
		return fmt.Sprintf("have an administrator run SET GLOBAL %[1]s = %[2]s, and put %[1]s = %[2]s in the server's option file", name, value)
	}
	return fmt.Sprintf("have an administrator run SET PERSIST %s = %s", name, value)
}

// checkAccess finds what keeps the account from the log, or the database's changes out of it.
func (l *Log) checkAccess(ctx context.Context, v variables) (faults, warnings []string, err error) {
	if v["log_bin"] != "ON" {
		return []string{noLog}, nil, nil
	}
	var missing []string
	h, err := l.session.head(ctx)
	switch {
	case denied(err) && l.session.mariaDB:
		missing = append(missing, "BINLOG MONITOR")
	case denied(err):
		missing = append(missing, "REPLICATION CLIENT")
	case err != nil:
		return nil, nil, err
	}
	if _, err := l.server.stampOf(ctx, h.point); denied(err) {
		missing = append(missing, "REPLICATION SLAVE")
	} else if err != nil {
		return nil, nil, err
	}
	if len(missing) > 0 {
		account, err := l.plugin.Account(ctx)
		return []string{fmt.Sprintf("the account lacks a privilege; have an administrator run GRANT %s ON *.* TO %s", strings.Join(missing, ", "), account)}, nil, err
	}
	if !h.records(v, v["database"]) {
		faults = append(faults, h.omission(v["database"]))
	} else if h.filtered() {
		warnings = append(warnings, "binlog-do-db or binlog-ignore-db is set, so a TRUNCATE or an ALTER TABLE from a session in another database "+
			"may not be logged; xflow looks for their traces, and copies a table again after each; remove those options to avoid that")
	}
	unlogged, err := l.session.receivesUnlogged(ctx, v)
	if unlogged {
		option := "log_replica_updates"
		if l.session.oldWords {
			option = "log_slave_updates"
		}
		faults = append(faults, "the server is a replica, and does not log what it receives; put "+option+" = ON in its option file, and restart it")
	}
	return faults, warnings, err
}

// omission says why a database is not logged.
func (h head) omission(database string) string {
	if h.only != "" {
		return fmt.Sprintf("binlog-do-db leaves out the database %q; add binlog-do-db = %[1]s to the server's option file, and restart it", database)
	}
	return fmt.Sprintf("binlog-ignore-db leaves out the database %q; remove that from the server's option file, and restart it", database)
}

// receivesUnlogged reports whether the server is a replica whose log lacks its source's changes.
func (s session) receivesUnlogged(ctx context.Context, v variables) (bool, error) {
	switch {
	case v.logsUpdates():
		return false, nil
	case s.mariaDB:
		// SHOW SLAVE STATUS would need another privilege.
		status, err := s.pairs(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'")
		running, _ := strconv.Atoi(status["slaves_running"])
		return running > 0 || v["wsrep_on"] == "ON", err
	case s.oldWords:
		sources, err := tables.Texts(ctx, s, "SHOW SLAVE STATUS")
		return len(sources) > 0, err
	}
	sources, err := tables.Texts(ctx, s, "SHOW REPLICA STATUS")
	return len(sources) > 0, err
}

func (l *Log) checkRetention(v variables) (warnings []string) {
	name, unit := "binlog_expire_logs_seconds", time.Second
	if v[name] == "" || (v[name] == "0" && v["expire_logs_days"] != "") {
		name, unit = "expire_logs_days", 24*time.Hour
	}
	count, _ := strconv.ParseFloat(v[name], 64)
	kept := time.Duration(count * float64(unit))
	if kept == 0 || kept >= shortRetention || v["binlog_expire_logs_auto_purge"] == "OFF" {
		return nil
	}
	return []string{fmt.Sprintf("the server keeps its binary log for only %v, and every table has to be healed if xflow is away for longer; %s",
		kept, l.session.set(name, strconv.Itoa(int(goodRetention/unit))))}
}
