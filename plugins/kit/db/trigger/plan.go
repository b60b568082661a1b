package trigger

import (
	"cmp"
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// newPlan leaves out the tables that cannot be captured. It changes nothing in the database.
func newPlan(ctx context.Context, b block, conn buffer.Conn, planner capture.Planner) (p *capture.Plan, err error) {
	err = inReadOnly(ctx, conn, func() error {
		known, err := knownTables(ctx, b, conn)
		if err != nil {
			return err
		}
		p, err = capture.NewPlan(ctx, conn, planner, known)
		return err
	})
	if err == nil && len(p.Units) == 0 {
		err = p.Refusal
	}
	return p, err
}

// knownTables lists the tables that the block captures, or once did.
func knownTables(ctx context.Context, b block, conn buffer.Conn) (known []tables.Ref, err error) {
	_, records, err := existingRecords(ctx, conn)
	for _, r := range b.own(records) {
		ref := tables.Ref{Name: cmp.Or(r.Table, r.Left)}
		if ref.Name != "" && !slices.Contains(known, ref) {
			known = append(known, ref)
		}
	}
	return known, err
}
