package logfeed

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

// A rereader holds back a change that lacks values, with every step after it, so that rows are read again in sets.
type rereader struct {
	site   *site
	stream Stream
	pace   capture.Pace

	held []step
	// lacking counts the steps that are, and bytes is about the size of all.
	lacking, bytes int
}

// wants reports whether a step must be given to hold.
func (r *rereader) wants(s *step) bool { return s.lacking || len(r.held) > 0 }

// hold copies a step, and reports whether it is time to read.
func (r *rereader) hold(s *step) (full bool) {
	own := *s
	own.row = s.row.Clone()
	r.held = append(r.held, own)
	r.bytes += snapshot.SizeOf(s.row.Values) + snapshot.SizeOf(s.row.Old) + len(s.at.Detail)
	if s.lacking {
		r.lacking++
	}
	limits := r.site.block.env.Batch
	return r.lacking >= r.pace.Lookups() || r.bytes >= limits.Bytes || len(r.held) >= limits.Rows
}

// release reads the rows that are lacking, and gives each step that was held to f, in order.
func (r *rereader) release(ctx context.Context, f func(*step, *capture.Lookup) error) error {
	if len(r.held) == 0 {
		return nil
	}
	present, some := new(capture.Lookup), map[*followed]bool{}
	for _, s := range r.held {
		if s.lacking {
			some[s.table] = true
			present.Want(s.table.Table, s.row.Values, movedFrom(s))
		}
	}
	if err := r.stream.Visible(ctx); err != nil {
		return err
	}
	// A query of a table that has been altered may fail.
	if at := r.site; at.altered || at.reshaped || time.Since(at.checked) > time.Second {
		if err := at.checkTables(ctx, some); err != nil {
			return err
		}
	}
	if err := present.Read(ctx, r.site.conn); err != nil {
		return err
	}
	r.pace.Note(present, r.site.block.env.Batch.Bytes)
	for i := range r.held {
		if err := f(&r.held[i], present); err != nil {
			return err
		}
	}
	clear(r.held)
	r.held = r.held[:0]
	r.lacking, r.bytes = 0, 0
	return nil
}

// movedFrom returns the old row of a change of key, or else nil.
func movedFrom(s step) []sdk.Value {
	if s.table.Moves(s.row.Values, s.row.Old) {
		return s.row.Old
	}
	return nil
}
