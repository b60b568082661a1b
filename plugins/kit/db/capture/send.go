package capture

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// firstLookups is how many rows are read again before their size is known.
const firstLookups = 8

// send emits changes as one batch, or as several if the rows that are read again turn out large.
func (s *source) send(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry, changes []change, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	p, sent := &packer{env: s.env}, 0
	removals := removalsIn(changes)
	flush := func(done int) error {
		checkpoint, err := s.handOver(entries[sent:done], removals)
		if err != nil {
			return err
		}
		sent = done
		return emit(p.take(), checkpoint)
	}
	for lookups, largest := firstLookups, 1; len(changes) > 0; {
		n := 0
		for wanted := 0; n < len(changes) && wanted < lookups; n++ {
			if !changes[n].Whole || changes[n].rechecks != nil {
				wanted++
			}
		}
		present, err := lookUp(ctx, conn, changes[:n])
		if err != nil {
			return err
		}
		for _, c := range changes[:n] {
			if err := p.addChange(c, present); err != nil {
				return err
			}
			if err := p.addCorrections(c, present); err != nil {
				return err
			}
		}
		for _, row := range present.rows {
			largest = max(largest, snapshot.SizeOf(row))
		}
		lookups = max(1, min(s.env.Batch.Bytes/largest, 2*lookups, tables.KeysPerStatement))
		if changes = changes[n:]; len(changes) > 0 && p.size > s.env.Batch.Bytes {
			if err := flush(changes[0].entry); err != nil {
				return err
			}
		}
	}
	return flush(len(entries))
}

// removalsIn returns the tags of the tables in which changes may leave a key with no row.
func removalsIn(changes []change) (tags []string) {
	seen := map[*watched]bool{}
	for _, c := range changes {
		if c.Op == sdk.OpInsert || seen[c.table] || (c.Op == sdk.OpUpdate && !c.table.moves(c.Values, c.Old)) {
			continue
		}
		seen[c.table] = true
		tags = append(tags, c.table.record.Tag)
	}
	return tags
}

// addChange completes a change that has only keys from the rows as they are now. If
// a row has gone, a later entry says how.
func (p *packer) addChange(c change, present lookup) error {
	add := func(op sdk.Op, values, old []sdk.Value) error {
		if values == nil {
			return nil
		}
		return p.add(c.table, sdk.Row{Op: op, Values: values, Old: old, Version: c.version})
	}
	if c.Whole {
		return add(c.Op, c.Values, c.Old)
	}
	x := c.table.index
	id := x.ID(x.KeyOf(c.Values))
	now := present.rows[id]
	switch {
	case present.unreadable[id] != nil:
		return p.setAside(c.table, sdk.Row{Values: c.Values, Old: c.Old, Version: c.version}, present.unreadable[id])
	case c.Op == sdk.OpDelete && c.Unsure && now != nil:
		// A delete would take the row's children with it at the target.
		return add(sdk.OpUpdate, now, c.Values)
	case c.Op == sdk.OpDelete:
		if err := add(sdk.OpDelete, c.Values, nil); err != nil {
			return err
		}
		return add(sdk.OpInsert, now, nil)
	case !c.table.moves(c.Values, c.Old):
		return add(c.Op, now, c.Old)
	}
	// Another row may have taken the old key, even in the same statement.
	if other := present.rows[x.ID(x.KeyOf(c.Old))]; other != nil {
		if err := add(sdk.OpUpdate, other, c.Old); err != nil {
			return err
		}
		return add(sdk.OpUpdate, now, c.Values)
	} else if now == nil && c.Unsure {
		return add(sdk.OpDelete, c.Old, nil)
	} else if now == nil {
		now = c.Values
	}
	return add(sdk.OpUpdate, now, c.Old)
}

// addCorrections follows a change with whatever its rechecks show to be wrong.
func (p *packer) addCorrections(c change, present lookup) error {
	x := c.table.index
	for _, r := range c.rechecks {
		id := x.ID(x.KeyOf(r.row))
		row := sdk.Row{Values: present.rows[id], Version: c.version}
		switch {
		case present.unreadable[id] != nil:
			continue // The entry that made it so sets it aside.
		case row.Values == nil && r.written && r.mayBeGone:
			row.Op, row.Values = sdk.OpDelete, r.row
		case row.Values == nil:
			continue
		case !r.written:
			row.Op = sdk.OpInsert
		case !c.Whole || sameRow(row.Values, r.row):
			continue
		default:
			row.Op, row.Old = sdk.OpUpdate, r.row
		}
		if err := p.add(c.table, row); err != nil {
			return err
		}
	}
	return nil
}

// moves reports whether an update changes its row's key.
func (w *watched) moves(values, old []sdk.Value) bool {
	return old != nil && slices.ContainsFunc(w.index.At, func(i int) bool { return !values[i].Equal(old[i]) })
}
