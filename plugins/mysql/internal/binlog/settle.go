package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
	"github.com/xflow-etl/xflow/sdk"
)

// settle returns the end of the log, once each transaction before that is visible. The log
// is written before the engine commits, and under semi-synchronous replication long before.
func (s session) settle(ctx context.Context) (point, error) {
	const patience, longestPause = time.Minute, 200 * time.Millisecond
	h, err := s.head(ctx)
	if err != nil {
		return point{}, err
	}
	settled := s.settledInMySQL
	if s.mariaDB {
		settled = s.settledInMariaDB
	}
	began := time.Now()
	for wait := time.Millisecond; time.Since(began) < patience; wait = min(2*wait, longestPause) {
		if done, err := settled(ctx, h.point); err != nil || done {
			return h.point, err
		}
		if !pause.For(ctx, wait) {
			return point{}, ctx.Err()
		}
	}
	return point{}, errors.New("a transaction that is in the binary log has not committed within a minute; it may be waiting for a semi-synchronous replica")
}

func (s session) settledInMariaDB(ctx context.Context, p point) (bool, error) {
	status, err := s.pairs(ctx, "SHOW STATUS WHERE variable_name IN ('binlog_snapshot_file', 'binlog_snapshot_position')")
	if err != nil {
		return false, err
	}
	offset, err := strconv.ParseUint(status["binlog_snapshot_position"], 10, 64)
	return point{File: status["binlog_snapshot_file"], Offset: offset}.order() >= p.order(), err
}

// settledInMySQL relies on transactions committing in the log's order. Those that have yet
// to are then its last, and so come after a point if at least as many do.
func (s session) settledInMySQL(ctx context.Context, p point) (bool, error) {
	committing, err := s.committing(ctx)
	if err != nil || committing == 0 {
		return true, err
	}
	h, err := s.head(ctx)
	if err != nil || h.File != p.File {
		// A file is closed only when its transactions have committed.
		return true, err
	}
	const mostEvents = 10000
	later := 0
	query := tables.Statement("SHOW BINLOG EVENTS IN ").Value(nil, sdk.Text(p.File)).Add(fmt.Sprintf(" FROM %d LIMIT %d", p.Offset, mostEvents))
	err = s.Query(ctx, query, nil, func(event []sdk.Value) error {
		if strings.Contains(event[2].String(), "Gtid") {
			later++
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	committing, err = s.committing(ctx)
	return committing <= later, err
}

// committing counts the transactions that own a GTID or the lack of one, as each does from when it is logged until it is visible.
func (s session) committing(ctx context.Context) (int, error) {
	status, err := s.pairs(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	if err != nil {
		return 0, err
	}
	anonymous, err := strconv.Atoi(status["ongoing_anonymous_transaction_count"])
	if err != nil {
		return 0, fmt.Errorf("count the transactions that are committing: %w", err)
	}
	owned, err := s.value(ctx, "SELECT @@global.gtid_owned")
	return anonymous + strings.Count(owned, "#"), err
}

// awaitXA waits for an XA COMMIT that is in MariaDB's log to reach the engine, which settle does not see.
// That takes a moment, so a transaction that is still listed after a while is a later one with the same XID.
func (s session) awaitXA(ctx context.Context, xid string) error {
	const patience, notPreparable = 2 * time.Second, 1295
	for wait := time.Millisecond; wait < patience; wait *= 2 {
		rows, err := tables.Texts(ctx, s, "XA RECOVER")
		if number(err) == notPreparable {
			// Before 10.6.
			return nil
		}
		listed := slices.ContainsFunc(rows, func(row []string) bool {
			size, _ := strconv.Atoi(row[1])
			return size <= len(row[3]) && xid == sqltext.XID(row[3][:size], row[3][size:], row[0])
		})
		if err != nil || !listed {
			return err
		}
		if !pause.For(ctx, wait) {
			return ctx.Err()
		}
	}
	return nil
}
