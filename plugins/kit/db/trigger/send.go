package trigger

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/sdk"
)

// send packs changes as one batch, or as several if the rows that are read again turn out
// large. emit is given each batch with the entries that it completes.
func send(ctx context.Context, at *site, entries []*buffer.Entry, changes []change, emit func(*sdk.Batch, []*buffer.Entry) error) error {
	p := capture.NewPacker(at.block.env)
	limit := at.block.env.Batch.Bytes
	sent := 0
	var pace capture.Pace
	for len(changes) > 0 {
		n := withinLookups(changes, pace.Lookups())
		present, err := lookUp(ctx, at.conn, changes[:n])
		if err != nil {
			return err
		}
		for _, c := range changes[:n] {
			if err := packChange(p, c, present); err != nil {
				return err
			}
			if err := packCorrections(p, c, present); err != nil {
				return err
			}
		}
		pace.Note(present, limit)
		changes = changes[n:]
		if len(changes) > 0 && p.Size() > limit {
			done := changes[0].entry
			if err := emit(p.Take(), entries[sent:done]); err != nil {
				return err
			}
			sent = done
		}
	}
	return emit(p.Take(), entries[sent:])
}

// withinLookups returns how many of the first changes can be packed with some look-ups.
func withinLookups(changes []change, lookups int) (n int) {
	for ; n < len(changes) && lookups > 0; n++ {
		if !changes[n].Whole || changes[n].rechecks != nil {
			lookups--
		}
	}
	return n
}

// removalsIn returns the tags of the tables in which changes may leave a key with no row.
func removalsIn(changes []change) (tags []string) {
	seen := map[*watched]bool{}
	for _, c := range changes {
		if c.Op == sdk.OpInsert || seen[c.table] || (c.Op == sdk.OpUpdate && !c.table.Moves(c.Values, c.Old)) {
			continue
		}
		seen[c.table] = true
		tags = append(tags, c.table.record.Tag)
	}
	return tags
}

// packChange completes a change that has only keys from the rows as they are now.
func packChange(p *capture.Packer, c change, present *capture.Lookup) error {
	row := sdk.Row{Op: c.Op, Values: c.Values, Old: c.Old, Version: c.version}
	if !c.Whole {
		return present.Pack(p, c.table.Table, row, c.Unsure)
	}
	if c.Values == nil {
		return nil
	}
	return p.Add(c.table.Table, row)
}

// packCorrections follows a change with whatever its rechecks show to be wrong.
func packCorrections(p *capture.Packer, c change, present *capture.Lookup) error {
	x := c.table.Index
	for _, r := range c.rechecks {
		id := x.ID(x.KeyOf(r.row))
		row := sdk.Row{Values: present.Rows[id], Version: c.version}
		switch {
		case present.Unreadable[id] != nil:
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
		if err := p.Add(c.table.Table, row); err != nil {
			return err
		}
	}
	return nil
}
