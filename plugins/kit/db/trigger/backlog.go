package trigger

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostCounted is how many entries of a table are read for a backlog. The rest are estimated from their numbers.
const mostCounted = 20_000

// Backlog implements [sdk.Backlogger]. It is asked beside reads, and maybe never again, so it has a session for just this call.
func (f *Feed) Backlog(ctx context.Context) (b sdk.Backlog, err error) {
	link := tables.Link{Dialect: f.dialect}
	defer link.Close()
	if link.Absent() {
		return b, nil
	}
	// The state is read, and not the flight, since this instance may never have resumed.
	p, err := readPosition(ctx, f.block.env)
	if err != nil {
		return b, err
	}
	err = link.Use(ctx, func(session tables.Conn) error {
		conn, err := withTriggers(session)
		if err != nil {
			return err
		}
		b.Changes, err = countWaiting(ctx, conn, f.block.name, p.Leftover)
		return err
	})
	return b, err
}

// countWaiting counts the changes in the named buffer and its inlets, but for those of a leftover.
func countWaiting(ctx context.Context, conn buffer.Conn, name string, left leftover) (total int64, err error) {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return 0, err
	}
	_, hasInlets := conn.(buffer.Gatherer)
	for _, ref := range refs {
		var changes int64
		switch {
		case ref.Name == name:
			changes, err = countBuffer(ctx, conn, ref, left)
		case hasInlets && strings.HasPrefix(ref.Name, name+"_"):
			changes, err = countEntries(ctx, conn, ref, "1", 0)
		}
		if err != nil {
			return 0, fmt.Errorf("count the changes in %s: %w", ref.Name, err)
		}
		total += changes
	}
	return total, nil
}

func countBuffer(ctx context.Context, conn buffer.Conn, ref tables.Ref, left leftover) (int64, error) {
	var sent int64
	if left.Batch != 0 {
		present, err := left.isIn(ctx, conn, ref)
		if err != nil {
			return 0, err
		}
		if present {
			sent = left.Seq
		}
	}
	return countEntries(ctx, conn, ref, "CASE WHEN items > 1 THEN items ELSE 1 END", sent)
}

// countEntries adds up an expression over the entries that follow a number.
func countEntries(ctx context.Context, conn buffer.Conn, ref tables.Ref, changes string, after int64) (int64, error) {
	lowest := tables.Statement("SELECT count(*), coalesce(sum(changes), 0), coalesce(min(seq), 0), coalesce(max(seq), 0) FROM (SELECT seq, ",
		changes, " AS changes FROM ", ref.SQL, " WHERE seq > ", strconv.FormatInt(after, 10), " ORDER BY seq")
	var entries, counted, first, last int64
	err := conn.Query(ctx, conn.Limit(lowest, mostCounted, 0).Add(") lowest"), nil, func(row []sdk.Value) (err error) {
		for i, field := range []*int64{&entries, &counted, &first, &last} {
			if *field, err = strconv.ParseInt(row[i].String(), 10, 64); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || entries < mostCounted {
		return counted, err
	}
	highest, err := buffer.Highest(ctx, conn, ref)
	perNumber := float64(counted) / float64(last-first+1)
	return counted + int64(perNumber*float64(max(highest-last, 0))), err
}
