package verify

import (
	"cmp"

	"github.com/xflow-etl/xflow/sdk"
)

// Repair sends the source's present rows in place of those that have drifted,
// and deletes those that it has not, unless they are [Result.Kept]. scan reads the source's table, while
// nothing else of it is being sent.
//
// Each record has a version no older than the one seen at the target, so it
// applies there unless that row has been changed since.
func (r *Result) Repair(t sdk.Table, limits sdk.Limits, scan func(emit func(*sdk.Rows) error) error, send func(*sdk.Rows) error) error {
	out := &sdk.Rows{Table: t}
	flush := func(least sdk.Limits) error {
		if out.Len() == 0 || (out.Len() < least.Rows && out.Size() < least.Bytes) {
			return nil
		}
		defer out.Reset()
		return send(out)
	}
	if err := r.spare(t, scan); err != nil {
		return err
	}
	// Deletes go first, since an extra row may hold a unique value that a right one needs.
	for _, theirs := range r.drift {
		if theirs.kind != Extra || !r.deletes() {
			continue
		}
		out.Append(sdk.Row{Op: sdk.OpDelete, Values: withKey(t, theirs.key), Version: theirs.version})
		if err := flush(limits); err != nil {
			return err
		}
	}
	if !r.writes() {
		return flush(sdk.Limits{})
	}
	var h hasher
	var key, values []sdk.Value
	err := scan(func(rows *sdk.Rows) error {
		l, err := layoutOf(t, rows)
		for _, row := range rows.All() {
			if err != nil {
				return err
			}
			key = pick(key, row.Values, l.key)
			if theirs, differs := r.drift[h.id(key)]; (differs || r.everyRow) && row.Op != sdk.OpDelete {
				values = pick(values, row.Values, l.columns)
				out.Append(sdk.Row{Values: values, Version: later(row.Version, theirs.version)})
				err = flush(limits)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush(sdk.Limits{})
}

// deletes reports whether a repair removes the extra rows.
func (r *Result) deletes() bool { return !r.inherited && !r.keepExtra }

// writes reports whether a repair has any of the source's rows to send.
func (r *Result) writes() bool {
	for _, d := range r.drift {
		if d.kind != Extra {
			return true
		}
	}
	return r.everyRow
}

// sends reports whether a repair has sent a row that differs or is unsure, or its delete.
func (r *Result) sends(id ID) bool {
	d, differs := r.drift[id]
	switch {
	case !differs:
		return r.everyRow && r.unsure[id].kind != Extra
	case d.kind == Extra:
		return r.deletes()
	}
	return true
}

// spare keeps from deletion the extra rows that the source has gained since the
// comparison. To delete one and put it back would cascade, and lose it in a crash between.
func (r *Result) spare(t sdk.Table, scan func(emit func(*sdk.Rows) error) error) error {
	if r.extra == 0 || r.keepExtra {
		return nil
	}
	var h hasher
	var key []sdk.Value
	return scan(func(rows *sdk.Rows) error {
		l, err := layoutOf(t, rows)
		for _, row := range rows.All() {
			if err != nil {
				return err
			}
			key = pick(key, row.Values, l.key)
			if id := h.id(key); r.drift[id].kind == Extra && row.Op != sdk.OpDelete {
				r.drift[id] = drifted{kind: Different, version: r.drift[id].version}
			}
		}
		return err
	})
}

func later(a, b sdk.Version) sdk.Version {
	if cmp.Or(cmp.Compare(a.Clock, b.Clock), cmp.Compare(a.Node, b.Node)) > 0 {
		return a
	}
	return b
}
