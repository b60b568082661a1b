package cutover

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
)

// moveCounters has each load pass the ids of each table in a statement, and returns the source's counters.
// A table that has none is named too, since the target's may be behind its own rows.
func (r *Run) moveCounters(ctx context.Context, own Statement, at watermark) (counters []Counter, err error) {
	r.tell("the sequences at %s are being moved on", own.To)
	for _, t := range own.Tables {
		shaped, err := r.Verifier.Shape(ctx, t.Name, at.numbered)
		if err != nil {
			return nil, err
		}
		batch, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: shaped}}}).Bytes()
		if err != nil {
			return nil, err
		}
		if _, err := r.ask(ctx, request{ID: own.ID, Load: t.Load, Table: t.Name, Counters: batch}); err != nil {
			return nil, err
		}
		for _, c := range shaped.Columns {
			if hasLastID(c) {
				counters = append(counters, Counter{Load: t.Load, Table: t.Name, Column: c.Name, Last: c.LastID()})
			}
		}
	}
	return counters, nil
}

func hasLastID(c sdk.Column) bool { return c.LastID() != 0 }
