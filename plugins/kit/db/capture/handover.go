package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/sdk"
)

// positionKey is the key of the [position] in the state.
const positionKey = "capture/position"

// A position is stored with each batch of entries.
type position struct {
	// Batches counts them, as the database does in its [buffer.Handover].
	Batches int64 `json:"batches"`
	// Split lists the transactions that may have been sent only in part.
	Split []int64 `json:"split,omitempty"`
}

// handOver returns the checkpoint of a batch that completes some entries.
func (s *source) handOver(entries []*buffer.Entry, removals []string) (sdk.Checkpoint, error) {
	if len(entries) == 0 {
		return sdk.Checkpoint{}, nil
	}
	t := s.flight.add(entries, removals)
	value, err := json.Marshal(position{Batches: t.batch, Split: s.disorder.splitTransactions()})
	return sdk.Checkpoint{Ack: t.bytes(), State: map[string][]byte{positionKey: value}}, err
}

// countBatch has the database count a batch, if it is the next. Any other has been counted
// already, or shows that one side has been restored, which the count must go on showing.
func countBatch(ctx context.Context, conn buffer.Conn, register buffer.Register, name string, t token) error {
	if t.batch == 0 || register.Table == nil {
		return nil
	}
	r, err := register.Get(ctx, conn, name, buffer.HandoverTag)
	if err != nil || r == nil || r.Handover == nil || r.Handover.Batches != t.batch-1 {
		return err
	}
	h := r.Handover
	h.Batches = t.batch
	if h.Removals == nil {
		h.Removals = map[string]int64{}
	}
	for _, tag := range t.removals {
		h.Removals[tag] = t.batch
	}
	return register.Update(ctx, conn, r)
}

// batchesTaken returns the node's count. The state cannot go back under a running
// source, so it is read only once.
func (s *source) batchesTaken(ctx context.Context) (int64, error) {
	if s.resumed {
		return s.flight.lastAcked(), nil
	}
	var p position
	for entry, err := range s.env.State(ctx, positionKey) {
		if err == nil {
			err = json.Unmarshal(entry.Value, &p)
		}
		if err != nil {
			return 0, fmt.Errorf("read %s in the state: %w", positionKey, err)
		}
	}
	s.disorder.resume(p.Split)
	s.flight.countFrom(p.Batches)
	s.resumed = true
	return p.Batches, nil
}

func (s *source) newHandover(batches int64) *buffer.Record {
	r := s.newRecord(buffer.HandoverTag)
	r.Handover = &buffer.Handover{Batches: batches}
	return r
}

// noteUnknownDatabase is for one that has no record of the block. If the node has copied from it,
// it has gone back to a time before that, and gets a count that is behind any of the node's.
func (s *source) noteUnknownDatabase(ctx context.Context, conn buffer.Conn, register buffer.Register) error {
	begun, err := s.begun(ctx)
	if err != nil || !begun {
		return err
	}
	return register.Put(ctx, conn, s.newHandover(-1))
}

// checkHandover copies every table again if the node and the database disagree on how many
// batches have passed between them. It is called when all have been acknowledged.
func (s *source) checkHandover(ctx context.Context, conn buffer.Conn) error {
	taken, err := s.batchesTaken(ctx)
	if err != nil {
		return err
	}
	s.flight.countFrom(taken)
	register := s.site.register
	r, err := register.Get(ctx, conn, s.name, buffer.HandoverTag)
	if err != nil {
		return err
	}
	if r == nil || r.Handover == nil {
		r = s.newHandover(0)
	} else if r.Handover.Batches == taken {
		return nil
	}
	h := r.Handover
	switch {
	case h.Batches < taken:
		err = s.copyAgain(ctx, conn, s.all(), func(*watched) buffer.Finding {
			return gap("its database has gone back to an earlier state, as from a backup")
		})
	case h.Batches > taken:
		const cause = "the node's state has gone back, and changes that it had taken may never have been sent"
		s.env.Log.Warn(cause+"; every table is copied again", "batches", h.Batches-taken)
		err = s.copyAgain(ctx, conn, s.all(), func(w *watched) buffer.Finding {
			if h.Removals[w.record.Tag] > taken {
				return gap(cause)
			}
			return stale(cause)
		})
	}
	if err != nil {
		return err
	}
	h.Batches = taken
	maps.DeleteFunc(h.Removals, func(_ string, batch int64) bool { return batch > taken })
	return register.Put(ctx, conn, r)
}
