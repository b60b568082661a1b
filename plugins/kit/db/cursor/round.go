package cursor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A round is one read of a source. A table that fails is passed over, so that it holds no other.
type round struct {
	env     *sdk.Env
	link    *tables.Link
	copier  *snapshot.Source
	advisor *advisor
	overlap time.Duration
	emit    capture.Emit
	spool   scratch

	// failures are those of the tables that were passed over.
	failures []error
	// cost is how long its polls kept the database busy.
	cost time.Duration
}

// withConn calls f with a live session.
func withConn(ctx context.Context, link *tables.Link, f func(Conn) error) error {
	return link.Use(ctx, func(session tables.Conn) error {
		conn, ok := session.(Conn)
		if !ok {
			return sdk.Invalid(errors.New(`this kind of database cannot be polled by a cursor; set mode = "copy"`))
		}
		return f(conn)
	})
}

// try calls f about one table, and reports whether it succeeded.
func (r *round) try(ctx context.Context, t *track, f func(Conn) error) bool {
	err := withConn(ctx, r.link, func(conn Conn) error { return tables.AdviseRead(ctx, conn, t.Local, f(conn)) })
	if err != nil {
		r.failures = append(r.failures, fmt.Errorf("poll %q: %w", t.Sent.Name, err))
	}
	return err == nil
}

// run makes the copies that are owed, and then polls if it is asked to.
func (r *round) run(ctx context.Context, tracks []*track, polls bool) error {
	tracks, err := r.copy(ctx, tracks, (*track).needsCopy)
	if err != nil || !polls {
		return err
	}
	behind, err := r.poll(ctx, tracks)
	if err != nil {
		return err
	}
	// A copy that is begun now has all that was committed before the read.
	_, err = r.copy(ctx, behind, func(*track) cause { return wentBack })
	return err
}

// copy orders the copies for which there is a cause, and finishes all that are owed. It returns the tables that are whole.
func (r *round) copy(ctx context.Context, tracks []*track, causeOf func(*track) cause) ([]*track, error) {
	var sound, owed []*track
	for _, t := range tracks {
		ok, err := r.order(ctx, t, causeOf(t))
		if err != nil {
			return nil, err
		}
		if ok {
			sound = append(sound, t)
		}
		if ok && !t.at.Copied {
			owed = append(owed, t)
		}
	}
	if err := r.finishCopies(ctx, owed); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(sound, func(t *track) bool { return !t.at.Copied }), nil
}

// order stores a table's floor before its copy begins, so that the polls find whatever changes meanwhile.
func (r *round) order(ctx context.Context, t *track, why cause) (ok bool, err error) {
	if why == (cause{}) {
		return true, nil
	}
	var start position
	ok = r.try(ctx, t, func(conn Conn) (err error) {
		start, err = t.cursor.start(ctx, conn, r.overlap)
		return err
	})
	if !ok {
		return false, nil
	}
	state, err := t.orderCopy(ctx, r.env, why, start)
	if err != nil {
		return false, err
	}
	return true, r.emit(new(sdk.Batch), sdk.Checkpoint{State: state})
}

func (r *round) finishCopies(ctx context.Context, owed []*track) error {
	if len(owed) == 0 {
		return nil
	}
	var units []*snapshot.Unit
	bySent := map[string]*track{}
	for _, t := range owed {
		if err := t.load(ctx, r.env); err != nil {
			return err
		}
		units = append(units, t.copyUnit(t.at))
		bySent[t.Sent.Name] = t
	}
	// stopped is an error that is not the database's.
	var stopped error
	err := r.copier.Continue(ctx, units, func(b *sdk.Batch, c sdk.Checkpoint) error {
		run := b.Rows[0]
		stopped = bySent[run.File.Name].noteCopied(c.State, run)
		if stopped == nil {
			stopped = r.emit(b, c)
		}
		return stopped
	})
	if stopped == nil && err != nil {
		r.failures = append(r.failures, err)
	}
	return stopped
}

// poll returns the tables that have gone back. It reads children first and sends parents
// first, so that each row's parent has been read and comes before it.
func (r *round) poll(ctx context.Context, tracks []*track) (behind []*track, err error) {
	began := time.Now()
	outputs := map[*track]*output{}
	for _, t := range slices.Backward(tracks) {
		if err := t.load(ctx, r.env); err != nil {
			return nil, err
		}
		copyListOf(r.env.DataDir, t.ID, t.at.Lists).remove()
		p := &poll{track: t, overlap: r.overlap, copied: t.nextList(r.env), out: newOutput(t.Unit, r.env.Batch, &r.spool)}
		sound := false
		ok := r.try(ctx, t, func(conn Conn) (err error) {
			sound, err = p.run(ctx, conn)
			if err != nil {
				return err
			}
			return r.advisor.review(ctx, conn, p)
		})
		t.sent.discard()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case ok && sound:
			outputs[t] = p.out
		case ok:
			behind = append(behind, t)
		}
	}
	r.cost += time.Since(began)
	for _, t := range tracks {
		if outputs[t] == nil {
			continue
		}
		if err := outputs[t].send(r.env, t, r.emit); err != nil {
			return nil, err
		}
	}
	slices.Reverse(behind)
	return behind, nil
}
