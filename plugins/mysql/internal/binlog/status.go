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

// The ways in which a place is lost. A server is healed from only if it is known to have all that was read.
var (
	failedOver = logfeed.Status{Lost: "the database has failed over to another server"}
	purged     = logfeed.Status{Lost: "the server has purged some of its binary log that xflow had not read"}
	unlogged   = logfeed.Status{Lost: "the server has received changes as a replica, and did not log them"}

	otherServer = logfeed.Status{Lost: "the url leads to another server or database, which is not known to have all that xflow has read", Behind: true}
	reset       = logfeed.Status{Lost: "the server's binary log was reset, or the server was restored or replaced", Behind: true}
	cutShort    = logfeed.Status{Lost: "the server's binary log ends before what xflow had read, as after a crash or a restore", Behind: true}
)

func lostError(s logfeed.Status) error { return &logfeed.LostError{Cause: s.Lost, Behind: s.Behind} }

// Status implements [logfeed.Log]. It does not see that a file has been made again under its old name, which [Log.Stream] does.
func (l *Log) Status(ctx context.Context, from logfeed.Place) (logfeed.Status, error) {
	if from.Detail == "" {
		return otherServer, nil
	}
	at, err := decodePosition(from.Position)
	if err != nil {
		return logfeed.Status{}, err
	}
	v, err := l.session.variables(ctx)
	if err != nil {
		return logfeed.Status{}, err
	}
	if from.Identity == v.identity() {
		_, status, err := l.session.locate(ctx, v, at)
		return status, err
	}
	was, is := strings.SplitN(from.Identity, " ", 3), strings.SplitN(v.identity(), " ", 3)
	if len(was) != len(is) || was[0] != is[0] || was[2] != is[2] || at.GTIDs == nil || *at.GTIDs == "" {
		return otherServer, nil
	}
	// A replica that lacks some of them cannot be told from a backup that was restored elsewhere.
	if all, err := l.session.hasAll(ctx, at.GTIDs); err != nil || !all {
		return otherServer, err
	}
	status := failedOver
	// MariaDB's GTIDs name a server only by its ID, which unrelated ones share.
	status.Unproven = l.session.mariaDB && at.Host != v.host()
	return status, nil
}

// hasAll reports whether the server has committed each of some transactions.
func (s session) hasAll(ctx context.Context, gtids *string) (bool, error) {
	read, err := parseGTIDs(gtids, s.mariaDB)
	if err != nil || read == nil {
		return true, err
	}
	last, ok := read.(*mysql.MariadbGTIDSet)
	if !ok {
		executed, err := s.gtids(ctx, "gtid_executed")
		return err == nil && executed.Contain(read), err
	}
	// Unrelated servers share domains. The state has the last number that each server has given in each.
	state, err := s.value(ctx, "SELECT @@global.gtid_binlog_state")
	if err != nil {
		return false, err
	}
	found := 0
	for text := range strings.SplitSeq(state, ",") {
		gtid, err := mysql.ParseMariadbGTID(text)
		if err != nil {
			return false, err
		}
		if ours := last.Sets[gtid.DomainID]; ours != nil && ours.ServerID == gtid.ServerID && gtid.Contain(ours) {
			found++
		}
	}
	return found == len(last.Sets), nil
}

// locate returns the point from which a position is read, on a server that has its identity.
func (s session) locate(ctx context.Context, v variables, at position) (point, logfeed.Status, error) {
	files, err := s.files(ctx)
	if err != nil {
		return point{}, logfeed.Status{}, err
	}
	all, err := s.hasAll(ctx, at.GTIDs)
	if err != nil {
		return point{}, logfeed.Status{}, err
	}
	// Where no file can be checked, this stands in for its stamp.
	same := all && at.Host == v.host()
	from := at.point
	i := slices.IndexFunc(files, func(f point) bool { return f.File == at.File })
	switch {
	case i >= 0 && files[i].Offset < at.Offset && i < len(files)-1:
		return point{}, cutShort, nil
	case i >= 0 && files[i].Offset < at.Offset, i < 0 && fileNumber(files[0].File) <= fileNumber(at.File):
		return point{}, reset, nil
	case !all && !s.mariaDB, i < 0 && !same:
		// MariaDB may have been told to forget a domain.
		return point{}, reset, nil
	case at.Unlogged != "" && at.Unlogged != v.received():
		return point{}, logfeed.Status{Lost: unlogged.Lost, Behind: !same}, nil
	case i < 0:
		i = 0
		from = point{File: files[0].File, Offset: dump.FirstOffset}
		if harmless, err := s.purgedJust(ctx, v, at.GTIDs, from); err != nil || !harmless {
			return point{}, purged, err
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
	var gone mysql.GTIDSet
	if s.mariaDB {
		var text *string
		if text, err = s.gtidsAt(ctx, v, first); err == nil {
			gone, err = parseGTIDs(text, true)
		}
	} else {
		gone, err = s.gtids(ctx, "gtid_purged")
	}
	return err == nil && gone.Equal(read), err
}
