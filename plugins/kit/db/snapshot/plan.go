package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// unmatchedTopic is that of the doubts about patterns which match no table.
const unmatchedTopic = "patterns"

// A plan is what the settings choose of a database.
type plan struct {
	// units are parents first.
	units []*Unit
	// unmatched and idle are the entries of tables and of exclude that stand for no table.
	unmatched, idle []string
	layouts         layouts
}

// Plan returns the units, parents first.
func (s *Source) Plan(ctx context.Context, conn tables.Conn) ([]*Unit, error) {
	return s.PlanTables(ctx, conn, func(string) bool { return false })
}

// SetWitness has later plans ask which tables have been renamed. It takes nil for none.
func (s *Source) SetWitness(w lineage.Witness) { s.herald.tracker.Witness = w }

// PlanTables is [Source.Plan] for a block that can do without a table. excuse is asked about each
// table that the settings name and the database lacks, which is an error unless it agrees.
func (s *Source) PlanTables(ctx context.Context, conn tables.Conn, excuse func(name string) bool) ([]*Unit, error) {
	p, err := newPlan(ctx, s.env, s.settings, conn, excuse)
	if err != nil {
		return nil, err
	}
	if err := p.layouts.store(s.env.DataDir); err != nil {
		return nil, fmt.Errorf("note the excluded columns: %w", err)
	}
	if err := s.herald.trace(ctx, conn, p.units); err != nil {
		return nil, err
	}
	if err := p.report(ctx, s.env, s.reported); err != nil {
		return nil, err
	}
	s.reported = &plan{unmatched: p.unmatched}
	return p.units, nil
}

// Peek is [Source.Plan] for a caller that only looks. It changes and reports nothing, so it may run beside any other call.
func (s *Source) Peek(ctx context.Context, conn tables.Conn) ([]*Unit, error) {
	// Capture itself reports a table that has gone.
	p, err := newPlan(ctx, s.env, s.settings, conn, func(string) bool { return s.followed })
	if err != nil {
		return nil, err
	}
	return p.units, nil
}

// report tells of the entries that match nothing. It is given the last plan, or nil. Those of exclude are
// told of only at the start, since a table that comes and goes is what they are often for.
func (p *plan) report(ctx context.Context, env *sdk.Env, last *plan) error {
	if last == nil {
		for _, entry := range p.idle {
			env.Log.Warn("an entry of exclude matches no table", "entry", entry)
		}
	} else if slices.Equal(last.unmatched, p.unmatched) {
		return nil
	}
	var doubts []sdk.Doubt
	for _, entry := range p.unmatched {
		doubts = append(doubts, sdk.Doubt{Table: entry, Reason: "this pattern in tables matches no table; mend or remove it, and give a view by its name"})
	}
	return env.Review(ctx, unmatchedTopic, doubts)
}

func newPlan(ctx context.Context, env *sdk.Env, s Settings, conn tables.Conn, excuse func(string) bool) (*plan, error) {
	p := new(plan)
	if s.Query != "" {
		u, err := planQuery(ctx, env, s, conn)
		if err != nil {
			return nil, fmt.Errorf("query: %w", err)
		}
		p.units = []*Unit{u}
	} else if err := p.addTables(ctx, s, conn, excuse); err != nil {
		return nil, err
	}
	if len(s.ExcludeColumns) == 0 {
		return p, nil
	}
	x, err := findExclusions(ctx, conn, s.ExcludeColumns, p.units)
	if err != nil {
		return nil, err
	}
	before, err := readLayouts(env.DataDir)
	if err != nil {
		return nil, err
	}
	p.layouts, err = before.next(p.units, x)
	if err != nil {
		return nil, err
	}
	for _, u := range p.units {
		if err := x.apply(conn, u); err != nil {
			return nil, err
		}
		u.excluding = len(x[u]) > 0
	}
	return p, nil
}

func (p *plan) addTables(ctx context.Context, s Settings, conn tables.Conn, excuse func(string) bool) error {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	c, err := newChooser(s, refs, excuse)
	if err != nil {
		return err
	}
	chosen, err := c.choose()
	if err != nil {
		return err
	}
	if len(chosen.refs) == 0 && len(chosen.unmatched) > 0 {
		return fmt.Errorf("tables: %q matches no table; a view must be given by its name", chosen.unmatched[0])
	}
	p.unmatched, p.idle = chosen.unmatched, chosen.idle
	byLocal, bySent := map[string]*Unit{}, map[string]*Unit{}
	for _, ref := range chosen.refs {
		if byLocal[ref.Name] != nil {
			continue
		}
		u, err := planTable(ctx, s, conn, ref, c.labels[ref.Name])
		if err != nil {
			return err
		}
		if other := bySent[u.Sent.Name]; other != nil {
			return fmt.Errorf("tables %q and %q would both travel as %q", other.Local.Name, ref.Name, u.Sent.Name)
		}
		p.units = append(p.units, u)
		byLocal[ref.Name] = u
		bySent[u.Sent.Name] = u
	}
	p.units = tables.ParentsFirst(p.units, func(u *Unit) (parents []*Unit) {
		for _, p := range u.Local.Parents {
			if parent := byLocal[p.Table]; parent != nil {
				parents = append(parents, parent)
			}
		}
		return parents
	})
	roster := newRoster(s, p.units, byLocal)
	for _, u := range p.units {
		u.roster = roster
	}
	return nil
}
