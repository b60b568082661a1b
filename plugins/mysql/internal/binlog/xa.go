package binlog

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
)

// A prepared XA transaction has its rows in the log at a point, and its outcome later.
type prepared struct {
	XID string `json:"xid"`
	point
	// Undone is [group.undone].
	Undone bool `json:"undone,omitempty"`
}

// mostPrepared bounds a position. One that is forgotten has its tables healed when it commits.
const mostPrepared = 256

// An xaLedger keeps the XA transactions that are prepared. Their rows are read again
// from the log when they commit, unless they are few and this stream has read them.
type xaLedger struct {
	list []prepared
	// held has such rows, by XID, and size their bytes.
	held map[string]heldSteps
	size int
}

type heldSteps struct {
	steps []step
	size  int
}

// prepare is given a group's first steps, and reads it to its end.
func (x *xaLedger) prepare(ctx context.Context, g *group, start point, steps []step, size int) error {
	whole := g.ended
	for !g.ended {
		if _, _, err := g.hold(ctx, 0); err != nil {
			return err
		}
	}
	x.take(g.xid)
	if len(x.list) == mostPrepared {
		x.take(x.list[0].XID)
	}
	x.list = append(x.list, prepared{XID: g.xid, point: start, Undone: g.undone})
	if !whole || x.size+size > holdBytes {
		return nil
	}
	if x.held == nil {
		x.held = map[string]heldSteps{}
	}
	x.held[g.xid] = heldSteps{steps, size}
	x.size += size
	return nil
}

// take forgets a transaction, and returns it if it was known.
func (x *xaLedger) take(xid string) (p prepared, known bool) {
	i := slices.IndexFunc(x.list, func(p prepared) bool { return p.XID == xid })
	if i < 0 {
		return p, false
	}
	p = x.list[i]
	x.list = slices.Delete(x.list, i, i+1)
	x.size -= x.held[xid].size
	delete(x.held, xid)
	return p, true
}

// commit passes on a transaction's rows.
func (x *xaLedger) commit(ctx context.Context, t *translator, xid string) error {
	const cause = "an XA transaction that may have changed it has committed, and was prepared in a part of the binary log that xflow does not have"
	rows, held := x.held[xid]
	p, known := x.take(xid)
	if !known {
		return t.unknown(ctx, cause, logfeed.AllTables)
	}
	if t.scope.server.MariaDB && (!held || len(rows.steps) > 0) {
		if err := t.scope.use(ctx, func(conn session) error { return conn.awaitXA(ctx, xid) }); err != nil {
			return err
		}
	}
	if held {
		return t.drain(ctx, &group{ended: true, undone: p.Undone}, rows.steps)
	}
	r, _, err := t.scope.server.open(ctx, p.point, false)
	if _, lost := errors.AsType[*logfeed.LostError](err); lost {
		return t.unknown(ctx, cause, logfeed.AllTables)
	} else if err != nil {
		return err
	}
	defer r.Close()
	for {
		e, err := r.Next()
		if err != nil {
			return explain(err)
		}
		if startsGroup(e) {
			g := newGroup(r, t.scope, e)
			g.undone = p.Undone
			return t.drain(ctx, g, nil)
		}
	}
}
