package alter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Screen is [sdk.Screener.Screen]. Only a database's tables are held by themselves.
func (f *Follower) Screen(ctx context.Context, conn tables.Conn, b *sdk.Batch, q sdk.Screening) ([]sdk.TableHold, error) {
	if err := f.memory.learn(b); err != nil {
		return nil, err
	}
	x := f.translator(conn, nil, b, q.Late)
	if err := x.catalog.reread(ctx); err != nil {
		return nil, err
	}
	var holds []sdk.TableHold
	waiting := slices.Clone(q.Waiting)
	for _, run := range leaders(b) {
		if slices.Contains(q.Waiting, run.Table.Name) {
			continue
		}
		reason, err := f.reasonToWait(ctx, x, b, run, q.Late)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			holds = append(holds, sdk.TableHold{Table: run.Table.Name, Reason: fmt.Sprintf("table %q: %s", x.catalog.place(run.Table).Table(), reason)})
			waiting = append(waiting, run.Table.Name)
		}
	}
	dependants, err := findDependants(ctx, x, b, waiting)
	if err != nil {
		return nil, err
	}
	for _, name := range dependants {
		holds = append(holds, sdk.TableHold{Table: name})
	}
	if q.Late {
		return holds, nil
	}
	return holds, f.noteLatest(b, slices.Concat(waiting, dependants))
}

// noteLatest stores the columns that the tables which wait have now, so that one which has gone since holds nothing.
func (f *Follower) noteLatest(b *sdk.Batch, waiting []string) error {
	noted := false
	for _, run := range leaders(b) {
		if slices.Contains(waiting, run.Table.Name) {
			f.memory.keep(b.Origin, run.Table.Name).Columns = namesOf(run.Table)
			noted = true
		}
	}
	if !noted {
		return nil
	}
	return f.memory.store()
}

// reasonToWait returns "" if a run's table can take its records.
func (f *Follower) reasonToWait(ctx context.Context, x *translator, b *sdk.Batch, run *sdk.Rows, late bool) (string, error) {
	p, err := f.plan(ctx, x, run)
	if err != nil {
		return "", err
	}
	if p == nil {
		// The records have been given later names, for which a column may still be missing.
		read, err := x.translate(ctx, run.Like())
		if err != nil {
			return "", err
		}
		if p, err = (planner{catalog: x.catalog, peers: f.options.Peers}).plan(ctx, read, f.memory.find(x.origin, read.Table.Name)); err != nil {
			return "", err
		}
	}
	e := &executor{block: f.block, catalog: x.catalog, memory: f.memory, plan: p}
	switch {
	case !f.options.Alter:
		return f.refusal(ctx, e, b)
	case p.obstacle != "":
		return p.blocked(), nil
	case late:
		// The write alters the table, or says why it cannot.
		return "", nil
	}
	return f.memory.find(x.origin, run.Table.Name).Refused, nil
}

// blocked says what a plan with an obstacle lacks.
func (p *plan) blocked() string {
	if p.table == nil {
		return "it does not exist; " + p.obstacle
	}
	if len(p.changes) > 0 && p.changes[0].action == renameTable {
		return fmt.Sprintf("it is still named %q here, and has %s; %s", p.table.Name, p.lack, p.obstacle)
	}
	return fmt.Sprintf("it has %s; %s", p.lack, p.obstacle)
}

// refusal says why a table that the load does not alter cannot take its records of a batch, or returns "".
func (f *Follower) refusal(ctx context.Context, e *executor, b *sdk.Batch) (string, error) {
	p := e.plan
	runs := slices.DeleteFunc(slices.Clone(b.Rows), func(run *sdk.Rows) bool {
		return run.Len() == 0 || !slices.Equal(namesOf(run.Table), namesOf(p.layout)) || (run.Table.Name != p.layout.Name && !slices.Contains(p.note.History.FormerNames(), run.Table.Name))
	})
	here, err := e.catalog.table(ctx, p.place.Table())
	if err != nil || len(runs) == 0 {
		return "", err
	}
	lack := ""
	switch {
	case p.table == nil && f.options.Create, here == nil && f.options.Create && !f.options.Peers:
		return "", nil
	case p.table == nil:
		return "it does not exist; make it, set create = true, or name another with an alias block", nil
	case here == nil:
		lack = "it does not exist"
	default:
		if i := slices.IndexFunc(p.layout.Columns, func(c sdk.Column) bool { return lacks(here, p.place.Column(c.Name)) }); i >= 0 {
			lack = fmt.Sprintf("it has no column %q", p.place.Column(p.layout.Columns[i].Name))
		}
	}
	if lack != "" && p.obstacle != "" {
		return lack + "; " + p.obstacle, nil
	}
	if lack == "" && f.options.Peers {
		lack, err = f.misfit(ctx, e, here, runs)
	}
	if err != nil || lack == "" {
		return "", err
	}
	statements, err := e.script(ctx, p.changes)
	return fmt.Sprintf("%s; run %s, set alter = true, or name another in an alias block", lack, statements), err
}

// misfit finds a column that would refuse some of the records, only because it has not had a change that the source's has.
// Where each node is migrated by itself that will come, so it is better to wait than to set the rows aside.
func (f *Follower) misfit(ctx context.Context, e *executor, here *tables.Table, runs []*sdk.Rows) (string, error) {
	converter, err := convert.New(f.options.Options)
	if err != nil {
		return "", err
	}
	owed := false
	for _, c := range e.plan.changes {
		statements, err := e.statements(ctx, c)
		if err != nil {
			return "", err
		}
		column := here.Column(c.name)
		owed = owed || len(statements) > 0
		if len(statements) == 0 || column == nil || c.action < widen {
			continue
		}
		if slices.ContainsFunc(runs, func(run *sdk.Rows) bool { return refuses(fit.Fitter{Converter: converter}, column, c, run) }) {
			return fmt.Sprintf("column %q has been changed at node %s, and not here", c.name, e.plan.note.Origin), nil
		}
	}
	if owed {
		return "", nil
	}
	return "", e.noteApplied()
}

// refuses reports whether a column that lacks a change would refuse one of a run's records.
func refuses(fitter fit.Fitter, column *tables.Column, c change, run *sdk.Rows) bool {
	for _, row := range run.All() {
		if row.Op >= sdk.OpDelete {
			continue
		}
		if c.action == retire {
			return true
		}
		v := row.Values[c.source]
		if _, err := fitter.Fit(v, &run.Table.Columns[c.source], column); err != nil || (v.Type() == sdk.TypeNull && column.NotNull) {
			return true
		}
	}
	return false
}

// script returns the statements of some changes as one text, for a person.
func (e *executor) script(ctx context.Context, changes []change) (string, error) {
	var list []string
	for _, c := range changes {
		statements, err := e.statements(ctx, c)
		if err != nil {
			return "", err
		}
		list = append(list, statements...)
		if c.action == renameTable {
			// The rest would name a table that is not there yet, and is told once it is.
			break
		}
	}
	return strings.Join(list, "; "), nil
}
