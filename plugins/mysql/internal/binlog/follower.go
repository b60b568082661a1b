package binlog

import (
	"context"
	"errors"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

// holdBytes is how much of a transaction is read before any is passed on, in order to see how it ends.
const holdBytes = 8 << 20

// A follower reads a dump from one transaction to the next, and keeps the position.
type follower struct {
	reader *dump.Reader
	scope  *scope
	out    *outlet

	// at is the last position that was passed on, but for what history and xa keep.
	at      position
	history history
	xa      xaLedger
	// stamp is the present file's, and closed is set once that has ended as it should.
	stamp  uint64
	closed bool
}

func newFollower(ctx context.Context, s *scope, at position, out *outlet) (*follower, error) {
	gtids, err := parseGTIDs(at.GTIDs, s.server.MariaDB)
	if err != nil {
		return nil, err
	}
	f := &follower{scope: s, out: out, at: at, history: history{set: gtids}, xa: xaLedger{list: at.Prepared}}
	f.reader, f.stamp, err = s.server.open(ctx, at.point, true)
	return f, err
}

// run returns only with an error, having passed on all that came before that.
func (f *follower) run(ctx context.Context) error {
	defer f.scope.link.Close()
	defer f.reader.Close()
	for {
		if f.reader.Idle() {
			if err := f.out.flush(ctx); err != nil {
				return err
			}
		}
		if err := f.step(ctx); err != nil {
			return errors.Join(f.judge(ctx, err), f.out.flush(ctx))
		}
	}
}

// judge finds whether the log was lost by being reset under the dump, which the server does not say.
func (f *follower) judge(ctx context.Context, err error) error {
	if _, lost := errors.AsType[*logfeed.LostError](err); !lost {
		return err
	}
	_, again := f.scope.server.stampOf(ctx, point{File: f.at.File, Offset: dump.FirstOffset, Stamp: f.at.Stamp})
	if lost, ok := errors.AsType[*logfeed.LostError](again); again == nil || (ok && !lost.Behind) {
		return err
	}
	return again
}

// here returns where the reader is.
func (f *follower) here() point {
	file, offset := f.reader.Place()
	return point{File: file, Offset: offset, Stamp: f.stamp}
}

// step reads a transaction, or an event between two.
func (f *follower) step(ctx context.Context) error {
	e, err := f.reader.Next()
	if err == nil {
		err = f.history.add(e)
	}
	if err != nil {
		return explain(err)
	}
	start := f.here()
	start.Offset -= min(start.Offset, uint64(e.EventSize))
	t := newTranslator(f.scope, f.out, start)
	switch {
	case startsGroup(e):
		t.clock = commitTime(e)
		err = f.transaction(ctx, t, newGroup(f.reader, f.scope, e), start)
	case e.EventType == replication.ROTATE_EVENT || e.EventType == replication.STOP_EVENT:
		// The position stays before it, so that the next stream too sees how the file ends.
		f.closed = f.closed || !e.Artificial()
		return nil
	case e.EventType == replication.FORMAT_DESCRIPTION_EVENT:
		err = f.beginFile(ctx, t, e)
	case e.EventType == replication.INCIDENT_EVENT:
		err = t.unknown(ctx, causeIncident, logfeed.AllTables)
	case !inert(e):
		err = t.unknown(ctx, causeStrange, logfeed.AllTables)
	}
	if err != nil || f.closed || (!t.begun && f.here().order() <= f.at.order()) {
		return err
	}
	f.at.point = f.here()
	f.at.GTIDs = f.history.text()
	f.at.Prepared = f.xa.list
	return t.end(ctx, f.at.encode())
}

// beginFile is given a file's first event. If the last file was not closed, the server crashed,
// and its tables may have lost rows that the log has.
func (f *follower) beginFile(ctx context.Context, t *translator, description *dump.Event) error {
	if f.here().order() <= f.at.order() {
		return lostError(reset)
	}
	crashed := !f.closed
	f.stamp, f.closed = stampIn(description), false
	if !crashed {
		return nil
	}
	for i, local := range f.scope.list {
		var err error
		switch {
		case !f.scope.variables.durable():
			err = t.spare(ctx, "the server crashed, and its binary log may not agree with its tables, since sync_binlog or innodb_flush_log_at_trx_commit is not 1", i)
		case local.Unsafe != "":
			err = t.spare(ctx, "the server crashed, and its engine has no transactions", i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// transaction reads a group to its end.
func (f *follower) transaction(ctx context.Context, t *translator, g *group, start point) error {
	steps, size, err := g.hold(ctx, holdBytes)
	if err != nil {
		return err
	}
	switch g.xa {
	case sqltext.XAStart:
		if err := f.xa.prepare(ctx, g, start, steps, size); err != nil || !g.onePhase {
			return err
		}
		return f.xa.commit(ctx, t, g.xid)
	case sqltext.XACommit:
		return f.xa.commit(ctx, t, g.xid)
	case sqltext.XARollback:
		f.xa.take(g.xid)
		return nil
	}
	return t.drain(ctx, g, steps)
}
