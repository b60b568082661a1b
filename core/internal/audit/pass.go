package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/verify"
)

// mostRounds bounds how often a pass goes over the tables that still differ.
const mostRounds = 3

// A table is one that a pass covers, and what has become of it so far.
type table struct {
	name string
	// Outcome is that of its latest step, but that Found is the first's, and Cost the sum.
	verify.Outcome
	// err is that of its latest step.
	err error
	// open is set while it is to be checked again.
	open bool
}

// mended counts the rows that differed, and no longer do.
func (t *table) mended() int64 { return max(t.Found.Total()-t.Left.Total(), 0) }

// hasNoDrift reports whether its latest step has compared it, and left no row that differs.
func (t *table) hasNoDrift() bool { return t.err == nil && t.Compared && t.Left.Total() == 0 }

// A checker compares and mends one table, as [verify.Verifier.Check] does.
type checker func(ctx context.Context, t *table, may verify.Remit) (verify.Outcome, error)

// A pass compares some tables, and mends them in an order that foreign keys accept: rows are
// written to parents before their children, and deleted from children before their parents.
// A write may have to wait for a delete that frees a unique value, so that can take several rounds.
type pass struct {
	// tables has parents first.
	tables []*table
	repair bool
	check  checker
	// stepped is called after each step. Its error ends the pass.
	stepped func(*table) error
}

// run returns an error only if the pass cannot go on. One table's is kept with that table.
func (p *pass) run(ctx context.Context) error {
	for _, t := range p.tables {
		t.open = true
	}
	before := int64(-1)
	for round := 1; ; round++ {
		if err := p.round(ctx); err != nil {
			return err
		}
		var left int64
		for _, t := range p.tables {
			left += t.Left.Total()
		}
		// A table alone has been tried for as long as that helped.
		if !p.repair || len(p.tables) == 1 || left == before || round == mostRounds {
			break
		}
		before = left
		for _, t := range p.tables {
			t.open = t.open || (t.err == nil && t.Left.Total() > t.Kept+t.Deletes)
		}
	}
	for _, t := range p.tables {
		if t.open {
			t.err = errors.New("deletes from its parents may have reached it since it was compared")
		}
	}
	return nil
}

func (p *pass) round(ctx context.Context) error {
	for i, t := range p.tables {
		if !t.open {
			continue
		}
		last := i == len(p.tables)-1
		if err := p.step(ctx, t, verify.Remit{Write: p.repair, Delete: p.repair && last, Final: last || !p.repair}); err != nil {
			return err
		}
	}
	for i, t := range slices.Backward(p.tables) {
		if !t.open {
			continue
		}
		deleted := t.Deleted
		if err := p.step(ctx, t, verify.Remit{Write: true, Delete: true, Final: true}); err != nil {
			return err
		}
		if t.Deleted > deleted {
			reopenAfterCascade(p.tables[i+1:])
		}
	}
	return nil
}

// reopenAfterCascade is given the tables that may be children of one that has lost rows. Only a row
// that is wrong can refer to those, but a cascade may then reach rows that were found right.
func reopenAfterCascade(later []*table) {
	first := slices.IndexFunc(later, func(t *table) bool { return t.err != nil || t.Left.Total() > 0 })
	if first < 0 {
		return
	}
	for _, t := range later[first:] {
		t.open = t.err == nil && t.Compared
	}
}

func (p *pass) step(ctx context.Context, t *table, may verify.Remit) error {
	outcome, err := p.check(ctx, t, may)
	if ctx.Err() != nil || errors.Is(err, errRetired) {
		return errors.Join(ctx.Err(), err)
	}
	t.err = err
	t.absorb(outcome)
	t.open = err == nil && !may.Final && !t.Behind && t.Deletes > 0
	return p.stepped(t)
}

// absorb takes the outcome of a further step, which may have failed before it had compared anything.
func (t *table) absorb(next verify.Outcome) {
	next.Cost = t.Plus(next.Cost)
	if t.Compared {
		next.Found = t.Found
	}
	if t.Compared && !next.Compared {
		t.Cost = next.Cost
		return
	}
	t.Outcome = next
}
