package alter

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A relative is one table of a batch, with what ties it to others.
type relative struct {
	// name is the one that its records have, and formerNames are those that earlier records had.
	name        string
	formerNames []string
	// needs has the local tables whose earlier records must come before its own.
	needs []string
}

// findDependants returns the tables of a batch that must wait for some that do: those that go to the same
// table, those that refer to one, and those whose records would remove or change rows of one by a cascade.
func findDependants(ctx context.Context, x *translator, b *sdk.Batch, waiting []string) (names []string, err error) {
	if len(waiting) == 0 {
		return nil, nil
	}
	held := map[string]bool{}
	hold := func(name string) {
		local := x.catalog.placeOf(name).Table()
		if ref, found := x.catalog.ref(local); found {
			local = ref.Name
		}
		held[local] = true
	}
	for _, name := range waiting {
		hold(name)
		// Its table may be here under a name that it had.
		for _, former := range x.memory.find(x.origin, name).History.FormerNames() {
			hold(former)
		}
	}
	var free []relative
	for _, run := range leaders(b) {
		if slices.Contains(waiting, run.Table.Name) {
			continue
		}
		r, err := relativeOf(ctx, x, b, run.Table)
		if err != nil {
			return nil, err
		}
		free = append(free, r)
	}
	for count := -1; count != len(free); {
		count = len(free)
		free = slices.DeleteFunc(free, func(r relative) bool {
			waits := slices.ContainsFunc(r.needs, func(local string) bool { return held[local] }) ||
				slices.ContainsFunc(r.formerNames, func(name string) bool { return slices.Contains(waiting, name) })
			if waits {
				hold(r.name)
				names = append(names, r.name)
			}
			return waits
		})
	}
	return names, nil
}

func relativeOf(ctx context.Context, x *translator, b *sdk.Batch, source sdk.Table) (relative, error) {
	local := x.catalog.place(source).Table()
	r := relative{name: source.Name, formerNames: x.memory.find(x.origin, source.Name).History.FormerNames(), needs: []string{local}}
	t, err := x.catalog.table(ctx, local)
	if t == nil {
		return r, err
	}
	r.needs = []string{t.Name}
	for _, p := range t.Parents {
		r.needs = append(r.needs, p.Table)
	}
	if !slices.ContainsFunc(b.Rows, func(run *sdk.Rows) bool { return run.Table.Name == source.Name && removesKeys(run) }) {
		return r, nil
	}
	var children []tables.Dependant
	children, err = x.catalog.conn.Dependants(ctx, t)
	for _, child := range children {
		r.needs = append(r.needs, child.Name)
	}
	return r, err
}

// removesKeys reports whether a run deletes a row, or changes one's key.
func removesKeys(run *sdk.Rows) bool {
	for _, row := range run.All() {
		moved := row.Old != nil && slices.ContainsFunc(run.Table.Key, func(name string) bool {
			i := run.Table.Index(name)
			return i >= 0 && row.Old[i].Type() != sdk.TypeAbsent && !row.Old[i].Equal(row.Values[i])
		})
		if moved || row.Op >= sdk.OpDelete {
			return true
		}
	}
	return false
}
