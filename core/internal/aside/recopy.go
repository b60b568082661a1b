package aside

import (
	"slices"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// recopy lets a run that begins a fresh copy of a source's table supersede the rows that are set aside from it.
func (s *sweep) recopy(number int, rows *sdk.Rows) error {
	if !rows.Recopy() || rows.Retried || s.stage.KeepsRows || rows.File == nil {
		return nil
	}
	table, source := rows.Table.Name, sourceOf(rows)
	revise := func(a *store.Aside) (bool, error) { return outlastCopy(a, source) }
	s.changes.Superseded = append(s.changes.Superseded, store.StageKey{Stage: s.stage.Name, Key: table, Table: true, Revise: revise})
	earlier := slices.Clone(s.changes.Added)
	for _, it := range s.items {
		if s.passed(it, position{run: number, row: -1}) {
			earlier = append(earlier, it.Aside)
		}
	}
	for _, a := range earlier {
		if s.stale[a] || a.Stage != s.stage.Name || a.Table != table || a.Key == "" {
			continue
		}
		keep, err := revise(a)
		if err != nil {
			return err
		}
		s.stale[a] = !keep
	}
	return nil
}

// outlastCopy leaves of an item what a fresh copy of source would not do, and reports whether there is any.
//
// Of a change of key that is the end of the old key, since the row may have been deleted unseen. The
// item stays under both keys. If the copy brings the row, it is a change of key again, and the row keeps its children.
func outlastCopy(a *store.Aside, source string) (keep bool, err error) {
	it, _, err := read(a)
	if err != nil {
		return false, err
	}
	if it.rows == nil || sourceOf(it.rows) != source || it.row.Op >= sdk.OpDelete || a.Key == anyRow {
		return true, nil
	}
	if a.OldKey() == "" {
		return false, nil
	}
	a.Batch, err = encode(it.rows, endOfOldKey(it.row))
	return true, err
}
