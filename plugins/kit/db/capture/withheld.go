package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// leaveOutWithheld puts in doubt those of the missing tables that the account has only lost the right to
// see, and returns them. Unlike a table that was dropped, such a one goes on changing.
func (p *Plan) leaveOutWithheld(ctx context.Context, conn tables.Conn, missing []string) (withheld []string, err error) {
	withholder, ok := conn.(tables.Withholder)
	if !ok {
		return nil, nil
	}
	for _, name := range missing {
		hidden, err := withholder.WithholdsTable(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("look for table %q: %w", name, err)
		}
		if !hidden {
			continue
		}
		grant, err := withholder.GrantSelect(ctx, name)
		if err != nil {
			return nil, err
		}
		reason := "this account may no longer read it; take it out of the extract block, or have an administrator run " + grant
		p.leaveOut(name, reason, fmt.Errorf("table %q: %s", name, reason))
		withheld = append(withheld, name)
	}
	return withheld, nil
}

// missing returns those of the known tables that the plan lacks, although the settings would choose them.
func (p *Plan) missing(planner Planner, known []tables.Ref) (names []string) {
	planned := map[string]bool{}
	for _, u := range p.Units {
		planned[u.Local.Name] = true
	}
	for _, ref := range known {
		if ref.Name != "" && !planned[ref.Name] && planner.Chooses(ref.Name) {
			names = append(names, ref.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DoubtWithheldColumns puts a unit in doubt if its table has columns that the account cannot see, and no entry
// of exclude_columns is for that table. A column whose grant is revoked would otherwise pass for one that was dropped.
func (p *Plan) DoubtWithheldColumns(ctx context.Context, conn tables.Conn, u *snapshot.Unit) error {
	withholder, ok := conn.(tables.Withholder)
	if !ok || !u.Whole() {
		return nil
	}
	hidden, err := withholder.Withholds(ctx, u.Local, "")
	if err != nil {
		return fmt.Errorf("describe table %q: %w", u.Local.Name, err)
	}
	if !hidden {
		return nil
	}
	grant, err := withholder.GrantSelect(ctx, u.Local.Name)
	if err != nil {
		return err
	}
	p.Doubt(u, []string{"it has columns that this account may not read; name them in exclude_columns, or have an administrator run " + grant})
	return nil
}
