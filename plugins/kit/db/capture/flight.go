package capture

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A flight is the entries that have been emitted, and not yet deleted.
type flight struct {
	mu   sync.Mutex
	seqs map[int64]bool
	// emitted and acked are the numbers of the last batch of each kind. begun is
	// what emitted was when the present Read began.
	emitted, acked, begun int64

	// acking guards a session of Ack's own, as it runs beside Read.
	acking   sync.Mutex
	link     tables.Link
	buffer   tables.Ref
	register buffer.Register
}

func (f *flight) close() {
	f.acking.Lock()
	defer f.acking.Unlock()
	_ = f.link.Close()
}

func (f *flight) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seqs = map[int64]bool{}
}

func (f *flight) snapshot() map[int64]bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.seqs)
}

// unused reports whether the present Read has emitted no entries yet.
func (f *flight) unused() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.emitted == f.begun
}

// lastAcked returns the number of the last batch that was acknowledged.
func (f *flight) lastAcked() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.acked
}

// countFrom numbers the next batch one higher than last.
func (f *flight) countFrom(last int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.emitted = last
	f.acked = last
	f.begun = last
}

// add returns the token of a batch that holds some entries.
func (f *flight) add(entries []*buffer.Entry, removals []string) token {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.emitted++
	t := token{batch: f.emitted, removals: removals}
	for _, e := range entries {
		f.seqs[e.Seq] = true
		t.seqs = append(t.seqs, e.Seq)
	}
	return t
}

func (f *flight) remove(t token) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acked = max(f.acked, t.batch)
	for _, seq := range t.seqs {
		delete(f.seqs, seq)
	}
}

// Ack implements [sdk.Acker].
func (s *source) Ack(ctx context.Context, data []byte) error {
	t, ours, err := readToken(data)
	if err != nil {
		return err
	} else if !ours {
		return s.copier.Ack(ctx, data)
	}
	f := &s.flight
	f.acking.Lock()
	defer f.acking.Unlock()
	err = f.link.Use(ctx, func(conn tables.Conn) error { return f.discard(ctx, conn.(buffer.Conn), s.name, t) })
	if err != nil {
		f.buffer = tables.Ref{}
		return fmt.Errorf("delete what has been sent from %s: %w", s.name, err)
	}
	f.remove(t)
	return nil
}

// discard deletes a batch's entries from the named buffer, and counts the batch, in one transaction.
func (f *flight) discard(ctx context.Context, conn buffer.Conn, name string, t token) error {
	if f.buffer.SQL == "" {
		refs, err := conn.Tables(ctx)
		if err != nil {
			return err
		}
		ref, found := tables.Named(refs, name)
		if !found {
			return nil
		}
		if f.register.Table, err = tables.Existing(ctx, conn, buffer.RegisterLayout); err != nil {
			return err
		}
		f.buffer = ref
	}
	if err := conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := buffer.Delete(ctx, conn, f.buffer, t.seqs); err != nil {
		return err
	}
	if err := countBatch(ctx, conn, f.register, name, t); err != nil {
		return err
	}
	return conn.Commit(ctx)
}
