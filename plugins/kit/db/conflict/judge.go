package conflict

import (
	"cmp"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/sdk"
)

// judge returns the changes to apply. An equal version wins, as a repair has one, and
// so may a node's successive changes. A change of key may win only one of its rows.
func (r *Resolver) judge() (winners []*batch.Change) {
	wins := func(b *candidate, c *rowRef) bool {
		if c.id == "" || Compare(b.Version, r.current[c.id]) < 0 {
			*c = rowRef{}
			return false
		}
		r.current[c.id] = b.Version
		return true
	}
	lacking := map[*schema.Binding]bool{}
	for _, b := range r.candidates {
		if b.index == nil {
			winners = append(winners, b.Change)
			continue
		}
		b.resend = r.borrowsVersion(b)
		r.merge(b, lacking)
		row, moved := b.row, b.former.id != ""
		winsRow := wins(b, &b.row)
		winsFormer := wins(b, &b.former)
		if !winsRow {
			r.losses = append(r.losses, loss{b, row, r.current[row.id], r.Batch.Record(b.Change), slices.Clone(b.Values)})
		}
		switch {
		case !winsRow && !winsFormer:
			b.Fault = nil
			continue
		case !winsRow:
			record := r.Batch.Record(b.Change)
			b.Heir = b.Key()
			r.Batch.Alter(b.Change, sdk.Row{Op: sdk.OpDelete, Values: batch.OldValues(record), Version: record.Version})
		case moved && !winsFormer:
			record := r.Batch.Record(b.Change)
			record.Old = nil
			r.Batch.Alter(b.Change, record)
		}
		winners = append(winners, b.Change)
	}
	return winners
}

// borrowsVersion reports whether a change is a repair that overwrites a row under the version
// which this database gave it. The row's own change may yet be on its way to another node, or be
// set aside there, and would win with that same version. So the repaired row must follow it.
func (r *Resolver) borrowsVersion(c *candidate) bool {
	author := r.captures.Author(c.To.Table.Name)
	if author == "" || c.Trail != "" || r.Batch.Run(c.Change).File != nil || c.Version != r.current[c.row.id] {
		return false
	}
	return c.Version.Node == author || c.Version != unmerged(c.Version)
}

// markResent has the rows that need it captured again, each by its last change. What is captured
// gets the version that its row ends with, under which an earlier change would undo the last.
func (r *Resolver) markResent() {
	later := map[string]bool{}
	for _, b := range slices.Backward(r.candidates) {
		if b.row.id == "" && b.former.id == "" {
			continue
		}
		if b.resend && !later[cmp.Or(b.row.id, b.former.id)] {
			b.Trail = batch.Resend
		}
		later[b.row.id] = true
		later[b.former.id] = true
	}
}

// updates returns the versions of the rows that the winners have changed.
//
// A row for which a change is set aside gets a version just below that of its first change in the
// batch. One that was superseded has not been written either, and the changes of one statement
// may share a version. Under theirs, the row's stale values would win at their origin, in a copy.
func (r *Resolver) updates() Updates {
	pending := r.pendingRows()
	updates := Updates{}
	first := map[string]sdk.Version{}
	set := func(c *candidate, row rowRef, deleted bool) {
		if row.id == "" {
			return
		}
		if !pending[row.id] {
			updates.Set(c.index, row.id, row.key, c.Version, deleted)
			return
		}
		if _, met := first[row.id]; !met {
			first[row.id] = c.Version
		}
		before := r.before[row.id]
		below := sdk.Version{Clock: first[row.id].Clock - 1, Node: first[row.id].Node}
		if before == first[row.id] || (c.Fault == nil && Compare(below, before) > 0) {
			updates.Set(c.index, row.id, row.key, below, false)
		}
	}
	for _, c := range r.candidates {
		set(c, c.former, true)
		set(c, c.row, c.Action == batch.Delete)
	}
	return updates
}

// pendingRows returns the IDs of the rows that the changes which are set aside have yet to alter.
func (r *Resolver) pendingRows() map[string]bool {
	pending := map[string]bool{}
	for _, c := range r.candidates {
		if c.index == nil || c.Fault == nil {
			continue
		}
		pending[c.refOf(c.Key()).id] = true
		pending[c.refOf(c.Found()).id] = true
	}
	return pending
}
