package trigger

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Name implements [capture.Predecessor].
func (f *Feed) Name() string { return "changes" }

// Present implements [capture.Predecessor].
func (f *Feed) Present(ctx context.Context, conn tables.Conn) (bool, error) {
	_, found, err := findBuffer(ctx, conn, f.block.name)
	return found, err
}

// Owns implements [capture.Predecessor].
func (f *Feed) Owns(data []byte) bool {
	_, ours, _ := readToken(data)
	return ours
}

// StateKeys implements [capture.Predecessor].
func (f *Feed) StateKeys() []string { return []string{positionKey} }

// Retire implements [capture.Predecessor].
func (f *Feed) Retire(ctx context.Context, conn tables.Conn) error { return f.Detach(ctx, conn, true) }

func (w *watched) legacy() capture.Legacy {
	r := w.record
	return capture.Legacy{Copy: r.Copy, Recopied: r.Recopied, FormerNames: r.FormerNames, Dropped: r.Dropped}
}

// Legacies implements [capture.Testator].
func (r *reader) Legacies() map[string]capture.Legacy {
	legacies := map[string]capture.Legacy{}
	for _, w := range r.site.ordered {
		legacies[w.Sent.Name] = w.legacy()
	}
	return legacies
}

// Inherit implements [capture.Heir]. All that it keeps is in the database.
func (r *reader) Inherit(ctx context.Context, legacies map[string]capture.Legacy) (map[string][]byte, error) {
	at := r.site
	for _, w := range at.ordered {
		l, ok := legacies[w.Sent.Name]
		if !ok {
			continue
		}
		w.record.Copy, w.record.Recopied = l.Copy, l.Recopied
		w.record.FormerNames, w.record.Dropped = l.FormerNames, l.Dropped
		if err := at.register.Put(ctx, at.conn, w.record); err != nil {
			return nil, err
		}
	}
	// The database had no record of the block, and yet has not gone back.
	return nil, at.register.Put(ctx, at.conn, newHandover(at.block, r.flight.rewind()))
}
