package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// tablesTopic is that of the doubts which last as long as a table stays as it is.
const tablesTopic = "tables"

// A Plan is the tables to capture, and why others cannot be.
type Plan struct {
	Units  []*snapshot.Unit
	Doubts []sdk.Doubt
	// Refusal is about the first table left out. It holds the stream if no table can be captured.
	Refusal error
}

// NewWholePlan has every table that the settings choose. It is given those that the block has
// ever captured: a name that has never matched a table is a mistake in the settings, and an error.
func NewWholePlan(ctx context.Context, conn tables.Conn, planner Planner, known []tables.Ref) (*Plan, error) {
	var gone []string
	units, err := planner.PlanTables(ctx, conn, func(name string) bool {
		i, _ := tables.Find(name, known)
		if i >= 0 {
			gone = append(gone, known[i].Name)
		}
		return i >= 0
	})
	if err != nil {
		return nil, err
	}
	p := &Plan{Units: units}
	withheld, err := p.leaveOutWithheld(ctx, conn, p.missing(planner, known))
	if err != nil {
		return nil, err
	}
	for _, name := range gone {
		if !slices.Contains(withheld, name) {
			p.leaveOut(name, "it no longer exists; bring it back, or take it out of the extract block", fmt.Errorf("table %q does not exist", name))
		}
	}
	return p, nil
}

// NewPlan is [NewKeyedPlan] without the tables that cannot take part in a transaction.
func NewPlan(ctx context.Context, conn tables.Conn, planner Planner, known []tables.Ref) (*Plan, error) {
	return newPlan(ctx, conn, planner, known, func(t *tables.Table) string { return t.Unsafe })
}

// NewKeyedPlan is [NewWholePlan] without the tables that have no key, whose changes no feed can follow.
func NewKeyedPlan(ctx context.Context, conn tables.Conn, planner Planner, known []tables.Ref) (*Plan, error) {
	return newPlan(ctx, conn, planner, known, func(*tables.Table) string { return "" })
}

func newPlan(ctx context.Context, conn tables.Conn, planner Planner, known []tables.Ref, faultOf func(*tables.Table) string) (*Plan, error) {
	p, err := NewWholePlan(ctx, conn, planner, known)
	if err != nil {
		return nil, err
	}
	units := p.Units
	p.Units = nil
	for _, u := range units {
		fault := faultOf(u.Local)
		if u.Local.Key() == nil {
			fault = `has no primary key, nor a unique index on NOT NULL columns, so its changes cannot be followed; ` +
				`give it one, name the other tables in tables, or set mode = "copy"`
		}
		if fault == "" {
			p.Units = append(p.Units, u)
		} else {
			p.leaveOut(u.Sent.Name, "it "+fault, fmt.Errorf("table %q %s", u.Local.Name, fault))
		}
	}
	return p, nil
}

// Refuse notes why a feed passes over one of the units.
func (p *Plan) Refuse(u *snapshot.Unit, reason string) {
	p.leaveOut(u.Sent.Name, reason, fmt.Errorf("capture table %q: %s", u.Local.Name, reason))
}

// Doubt notes why the target may be wrong for as long as a unit's table stays as it is.
func (p *Plan) Doubt(u *snapshot.Unit, reasons []string) {
	for _, reason := range reasons {
		p.Doubts = append(p.Doubts, sdk.Doubt{Table: u.Sent.Name, Reason: reason})
	}
}

func (p *Plan) leaveOut(table, reason string, alone error) {
	p.Doubts = append(p.Doubts, sdk.Doubt{Table: table, Reason: "it is not captured: " + reason})
	p.Refusal = cmp.Or(p.Refusal, alone)
}

// Report puts the plan's doubts in the place of those of any earlier plan.
func (p *Plan) Report(ctx context.Context, env *sdk.Env) error {
	return env.Review(ctx, tablesTopic, p.Doubts)
}

// A Legacy is what a feed knows of a table's past, and passes on to a feed that takes its place.
type Legacy struct {
	// Copy is when the table's latest whole copy was ordered, in Unix microseconds. Recopied is set unless that was its first.
	Copy     int64
	Recopied bool
	// FormerNames are those under which its rows have travelled, and Dropped names the columns that it once had.
	FormerNames, Dropped []string
}

// Describe gives a unit, as it was planned, the ID of its latest copy. Its runs also get its former names, unless
// the settings ask for it by its present one: a transform that names a table, as a mask does, misses it once it is renamed.
func (l Legacy) Describe(u *snapshot.Unit) {
	names := slices.DeleteFunc(slices.Clone(l.FormerNames), func(name string) bool { return name == u.Sent.Name })
	if len(names) > 0 && !u.Listed {
		u.Sent.SetFormerNames(names)
	}
	u.ID = tables.ID(u.ID, strconv.FormatInt(l.Copy, 10))
	if l.Recopied {
		u.RecopiedAt = l.Copy
	}
}

// MergeNames returns the names of some lists, sorted and each once.
func MergeNames(lists ...[]string) []string {
	names := slices.Concat(lists...)
	slices.Sort(names)
	return slices.Compact(names)
}
