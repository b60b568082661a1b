package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// The ways in which a place is lost.
const (
	causeOther    = "the url leads to another server or database than before"
	causeFailover = "the database has failed over to another server"
	causePurged   = "the server has purged some of its binary log that xflow had not read"
	causeReset    = "the server's binary log was reset, or the server was restored from a backup"
	causeShort    = "the server's binary log ends before what xflow had read, as after a crash or a restore"
	causeUnlogged = "the server has received changes as a replica, and did not log them"
)

// Status implements [logfeed.Log]. It does not see that a file has been made again under its old name, which [Log.Stream] does.
func (l *Log) Status(ctx context.Context, from logfeed.Place) (logfeed.Status, error) {
	if from.Detail == "" {
		return logfeed.Status{Lost: causeOther}, nil
	}
	v, err := l.session.variables(ctx)
	if err != nil {
		return logfeed.Status{}, err
	}
	if from.Identity != v.identity() {
		cause, err := l.session.whyOther(ctx, v, from)
		return logfeed.Status{Lost: cause}, err
	}
	at, err := decodePosition(from.Position)
	if err != nil {
		return logfeed.Status{}, err
	}
	_, status, err := l.session.locate(ctx, v, at)
	return status, err
}

// whyOther tells a failover from another server, by a place's GTIDs. Either is healed, since
// tables may have been read at the old server beyond the place, and the new one may lack that.
func (s session) whyOther(ctx context.Context, v variables, from logfeed.Place) (string, error) {
	was, is := strings.SplitN(from.Identity, " ", 3), strings.SplitN(v.identity(), " ", 3)
	if len(was) != len(is) || was[0] != is[0] || was[2] != is[2] {
		return causeOther, nil
	}
	at, err := decodePosition(from.Position)
	if err != nil || at.GTIDs == nil || *at.GTIDs == "" {
		return causeOther, err
	}
	if all, err := s.hasAll(ctx, at.GTIDs); err != nil || !all {
		return causeOther + ", which lacks transactions that xflow has read", err
	}
	return causeFailover, nil
}

// hasAll reports whether the server has committed each of some transactions.
func (s session) hasAll(ctx context.Context, gtids *string) (bool, error) {
	read, err := parseGTIDs(gtids, s.mariaDB)
	if err != nil || read == nil {
		return true, err
	}
	variable := "gtid_executed"
	if s.mariaDB {
		variable = "gtid_binlog_pos"
	}
	committed, err := s.gtids(ctx, variable)
	if err != nil {
		return false, err
	}
	return committed.Contain(read), nil
}

// locate returns the point from which a position on this server is read.
func (s session) locate(ctx context.Context, v variables, at position) (point, logfeed.Status, error) {
	if at.Unlogged != "" && at.Unlogged != v.received() {
		return point{}, logfeed.Status{Lost: causeUnlogged}, nil
	}
	files, err := s.files(ctx)
	if err != nil {
		return point{}, logfeed.Status{}, err
	}
	from := at.point
	i := slices.IndexFunc(files, func(f point) bool { return f.File == at.File })
	switch {
	case i >= 0 && files[i].Offset < at.Offset && i < len(files)-1:
		return point{}, logfeed.Status{Lost: causeShort}, nil
	case i >= 0 && files[i].Offset < at.Offset, i < 0 && fileNumber(files[0].File) <= fileNumber(at.File):
		return point{}, logfeed.Status{Lost: causeReset}, nil
	case i >= 0 && !s.mariaDB:
		// MariaDB's numbers may rightly go back, and its domains be forgotten.
		if all, err := s.hasAll(ctx, at.GTIDs); err != nil || !all {
			return point{}, logfeed.Status{Lost: causeReset}, err
		}
	case i < 0:
		i = 0
		from = point{File: files[0].File, Offset: dump.FirstOffset}
		if all, err := s.purgedJust(ctx, v, at.GTIDs, from); err != nil || !all {
			return point{}, logfeed.Status{Lost: causePurged}, err
		}
	}
	status := logfeed.Status{Unread: -int64(from.Offset)}
	for _, f := range files[i:] {
		status.Unread += int64(f.Offset)
	}
	return from, status, nil
}

// files returns the end of each, oldest first.
func (s session) files(ctx context.Context) ([]point, error) {
	rows, err := tables.Texts(ctx, s, "SHOW BINARY LOGS")
	if err != nil {
		return nil, fmt.Errorf("list the binary log's files: %w", err)
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("list the binary log's files: %s", noLog)
	}
	files := make([]point, len(rows))
	for i, row := range rows {
		files[i].File = row[0]
		if files[i].Offset, err = strconv.ParseUint(row[1], 10, 64); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// purgedJust reports whether the transactions before the log's first point are just those that were read.
func (s session) purgedJust(ctx context.Context, v variables, gtids *string, first point) (bool, error) {
	read, err := parseGTIDs(gtids, s.mariaDB)
	if err != nil || read == nil || read.IsEmpty() || (!s.mariaDB && v["gtid_mode"] != "ON") {
		return false, err
	}
	var purged mysql.GTIDSet
	if s.mariaDB {
		var text *string
		if text, err = s.gtidsAt(ctx, v, first); err == nil {
			purged, err = parseGTIDs(text, true)
		}
	} else {
		purged, err = s.gtids(ctx, "gtid_purged")
	}
	return err == nil && purged.Equal(read), err
}
