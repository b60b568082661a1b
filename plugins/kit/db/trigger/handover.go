package trigger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/sdk"
)

// The node and the database each count the batches that have passed between them. If the
// counts differ by more than the leftover explains, one side has been restored from a backup.

// wentBack is the cause of a copy when the database has counted fewer.
const wentBack = "its database has gone back to an earlier state, as from a backup"

// positionKey is the key of the [position] in the state.
const positionKey = "capture/position"

// A position is stored with each batch of entries.
type position struct {
	// Batches counts them, as the database does in its [buffer.Handover].
	Batches int64 `json:"batches"`
	// Split lists the transactions that may have been sent only in part.
	Split []int64 `json:"split,omitempty"`
	// Leftover may have been deleted since.
	Leftover leftover `json:"leftover,omitzero"`
}

func readPosition(ctx context.Context, env *sdk.Env) (p position, err error) {
	for entry, err := range env.State(ctx, positionKey) {
		if err == nil {
			err = json.Unmarshal(entry.Value, &p)
		}
		if err != nil {
			return p, fmt.Errorf("read %s in the state: %w", positionKey, err)
		}
	}
	return p, nil
}

func checkpointOf(t token, split []int64) (sdk.Checkpoint, error) {
	value, err := json.Marshal(position{Batches: t.batch, Split: split, Leftover: t.left})
	return sdk.Checkpoint{Ack: t.bytes(), State: map[string][]byte{positionKey: value}}, err
}

// countBatch has the database count a batch, if it is the next. Any other has been counted
// already, or shows that one side has been restored, which the count must go on showing.
func countBatch(ctx context.Context, conn buffer.Conn, register buffer.Register, name string, t token) error {
	removals := map[string]int64{}
	for _, tag := range t.removals {
		removals[tag] = t.batch
	}
	return count(ctx, conn, register, name, t.batch-1, buffer.Handover{Batches: t.batch, Removals: removals})
}

// countLeftover has the database count the batches of a leftover that it has.
func countLeftover(ctx context.Context, conn buffer.Conn, register buffer.Register, name string, left leftover) error {
	return count(ctx, conn, register, name, 0, buffer.Handover{Batches: left.Batch, Removals: left.Removals})
}

// count brings the database's handover forward to next, if it has counted at least some batches.
func count(ctx context.Context, conn buffer.Conn, register buffer.Register, name string, least int64, next buffer.Handover) error {
	if next.Batches == 0 || register.Table == nil {
		return nil
	}
	r, err := register.Get(ctx, conn, name, buffer.HandoverTag)
	if err != nil || r == nil || r.Handover == nil {
		return err
	}
	h := r.Handover
	if h.Batches < least || h.Batches >= next.Batches {
		return nil
	}
	h.Batches = next.Batches
	if h.Removals == nil {
		h.Removals = map[string]int64{}
	}
	maps.Copy(h.Removals, next.Removals)
	return register.Update(ctx, conn, r)
}

func newHandover(b block, batches int64) *buffer.Record {
	r := b.newRecord(buffer.HandoverTag)
	r.Handover = &buffer.Handover{Batches: batches}
	return r
}

// noteUnknownDatabase is for one that has no record of the block. If the node has copied from it,
// it has gone back to a time before that, and gets a count that is behind any of the node's.
func noteUnknownDatabase(ctx context.Context, at *site) error {
	begun, err := capture.Begun(ctx, at.block.env)
	if err != nil || !begun {
		return err
	}
	return at.register.Put(ctx, at.conn, newHandover(at.block, -1))
}

// checkLeftover reports whether there is one that the buffer has. Any other is forgotten.
func checkLeftover(ctx context.Context, q queue) (bool, error) {
	left, ok := q.flight.leftover()
	if !ok {
		return false, nil
	}
	present, err := left.isIn(ctx, q.conn, q.ref)
	if err == nil && !present {
		q.flight.forget(left)
	}
	return present, err
}

// checkHandover copies every table again if the database disagrees with the node, which
// has taken some batches. It is called when all of those have been acknowledged.
func checkHandover(ctx context.Context, at *site, taken int64) error {
	left, err := checkLeftover(ctx, at.queue)
	if err != nil {
		return err
	}
	r, err := at.register.Get(ctx, at.conn, at.block.name, buffer.HandoverTag)
	if err != nil {
		return err
	}
	known := r != nil && r.Handover != nil
	if !known {
		r = newHandover(at.block, 0)
	}
	h := r.Handover
	switch {
	case known && (h.Batches == taken || (left && h.Batches >= 0 && h.Batches < taken)):
		return nil
	case h.Batches == taken:
		return at.register.Put(ctx, at.conn, r)
	case h.Batches < taken:
		err = at.orderCopies(ctx, at.ordered, func(*watched) buffer.Finding {
			return marks.NewGap(wentBack)
		})
	default:
		const cause = "the node's state has gone back, and changes that it had taken may never have been sent"
		at.block.env.Log.Warn(cause+"; every table is copied again", "batches", h.Batches-taken)
		err = at.orderCopies(ctx, at.ordered, func(w *watched) buffer.Finding {
			if h.Removals[w.record.Tag] > taken {
				return marks.NewGap(cause)
			}
			return marks.NewStale(cause)
		})
	}
	if err != nil {
		return err
	}
	h.Batches = taken
	maps.DeleteFunc(h.Removals, func(_ string, batch int64) bool { return batch > taken })
	return replanAfter(at.register.Put(ctx, at.conn, r))
}
