package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// tablesTopic is that of the doubts which last as long as a table stays as it is.
const tablesTopic = "tables"

// A plan is the tables to capture, and why others cannot be.
type plan struct {
	units  []*snapshot.Unit
	doubts []sdk.Doubt
	// refusal is about the first table left out. It holds the stream if no table can be captured.
	refusal error
}

func (p *plan) refuse(u *snapshot.Unit, reason string) {
	p.leaveOut(u.Sent.Name, reason, fmt.Errorf("capture table %q: %s", u.Local.Name, reason))
}

func (p *plan) leaveOut(table, reason string, alone error) {
	p.doubts = append(p.doubts, sdk.Doubt{Table: table, Reason: "it is not captured: " + reason})
	p.refusal = cmp.Or(p.refusal, alone)
}

// newPlan leaves out the tables that cannot be captured. It changes nothing in the database.
func newPlan(ctx context.Context, b block, conn buffer.Conn, planner capture.Planner) (*plan, error) {
	p := new(plan)
	var units []*snapshot.Unit
	err := inReadOnly(ctx, conn, func() error {
		known, err := knownTables(ctx, b, conn)
		if err != nil {
			return err
		}
		// A name that has never matched a table is a mistake in the settings, and stops the block.
		units, err = planner.PlanTables(ctx, conn, func(name string) bool {
			i, _ := tables.Find(name, known)
			if i >= 0 {
				p.leaveOut(known[i].Name, "it no longer exists; bring it back, or take it out of the extract block", fmt.Errorf("table %q does not exist", name))
			}
			return i >= 0
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, u := range units {
		fault := u.Local.Unsafe
		if u.Local.Key() == nil {
			fault = `has no primary key, nor a unique index on NOT NULL columns, so its changes cannot be followed; ` +
				`give it one, name the other tables in tables, or set mode = "copy"`
		}
		if fault == "" {
			p.units = append(p.units, u)
		} else {
			p.leaveOut(u.Sent.Name, "it "+fault, fmt.Errorf("table %q %s", u.Local.Name, fault))
		}
	}
	if len(p.units) == 0 && p.refusal != nil {
		return nil, p.refusal
	}
	return p, nil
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
