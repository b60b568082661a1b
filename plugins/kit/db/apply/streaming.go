package apply

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A batch of new rows for plain tables needs no ordering, so its records can go to the database as they are
// fitted, and none need be kept. From the first that needs more, the rest of the batch takes the usual way.

// leastStreamed is how many records repay the statements that streaming them needs.
const leastStreamed = 1000

// streamNew writes as many of the batch's first records as can be streamed, and has the batch
// skip them. None of them has been set aside before, alone or with its file.
func (t *transaction) streamNew(ctx context.Context, session *write.Session) error {
	streamer, ok := t.conn.(tables.Streamer)
	if !ok || t.own.owners != nil || !t.awaited.Empty() || !onlyInserts(t.batch.Source) {
		return nil
	}
	bindings := t.batch.Bindings
	for first := 0; first < len(bindings); {
		to := bindings[first]
		end, count := first, 0
		for ; end < len(bindings) && (bindings[end] == to || bindings[end] == nil); end++ {
			count += t.batch.Source.Rows[end].Len()
		}
		if count > 0 {
			if count < leastStreamed || !takesAsGiven(to) {
				return nil
			}
			written, err := t.streamRuns(ctx, session, streamer, first, end)
			t.batch.Skip(written)
			if err != nil || written < count {
				return err
			}
		}
		first = end
	}
	return nil
}

// onlyInserts reports whether every record of a batch is an insert that has come straight from its source.
func onlyInserts(b *sdk.Batch) bool {
	for _, run := range b.Rows {
		for _, row := range run.Project(nil) {
			if row.Op != sdk.OpInsert || row.Version.Trail != "" {
				return false
			}
		}
	}
	return true
}

// takesAsGiven reports whether an insert is all that a new record needs.
func takesAsGiven(b *schema.Binding) bool {
	if b.Table == nil || b.Key == nil || b.Retained.History() || b.Retained.Marks() {
		return false
	}
	return b.Plain() && !b.Target.Exposed && b.Table.Lacking(b.Columns) == nil
}

// streamRuns streams the runs from first up to end, which share a binding. It returns how many
// records it has written. That is none if the database refuses one.
func (t *transaction) streamRuns(ctx context.Context, session *write.Session, streamer tables.Streamer, first, end int) (written int, err error) {
	listers := make([]func(*batch.Change), end-first)
	for i := range listers {
		if listers[i], err = t.files.Lister(ctx, t.conn, first+i); err != nil {
			return 0, err
		}
	}
	rows := func(yield func([]sdk.Value) bool) {
		for i, list := range listers {
			for c := range t.batch.Fitted(first + i) {
				if c.Fault != nil || c.Partial || c.Action != batch.Upsert || !yield(c.Values) {
					return
				}
				list(c)
				written++
			}
		}
	}
	if err := session.Mark(ctx, ""); err != nil {
		return 0, err
	}
	to := t.batch.Bindings[first]
	set := &tables.Set{Table: to.Table, Target: to.Target.Target, Columns: to.Columns, Key: to.Key}
	violation, err := session.Try(ctx, func() error { return streamer.Stream(ctx, set, rows) })
	if err != nil {
		return 0, fmt.Errorf("table %q: %w", to.Table.Name, err)
	}
	if violation == nil {
		return written, nil
	}
	for run := first; run < end; run++ {
		t.files.Unlist(run)
	}
	return 0, nil
}
