package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// firstLookups is how many rows are read again before their size is known.
const firstLookups = 8

// send emits changes as one batch, or as several if the rows that are read again turn out large.
func (s *source) send(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry, changes []change, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	p, sent := &packer{env: s.env}, 0
	flush := func(done int) error {
		batch, token := p.take(), s.flight.add(entries[sent:done])
		sent = done
		return emit(batch, sdk.Checkpoint{Ack: token})
	}
	for lookups, largest := firstLookups, 1; len(changes) > 0; {
		n := 0
		for wanted := 0; n < len(changes) && wanted < lookups; n++ {
			if !changes[n].Whole {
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
		}
		for _, row := range present {
			largest = max(largest, sizeOf(row))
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

// lookUp reads the present rows of the changes that have only keys.
func lookUp(ctx context.Context, conn buffer.Conn, changes []change) (map[string][]sdk.Value, error) {
	keys, present := map[*watched][][]sdk.Value{}, map[string][]sdk.Value{}
	for _, c := range changes {
		for _, row := range [][]sdk.Value{c.Values, c.Old} {
			if !c.Whole && row != nil {
				keys[c.table] = append(keys[c.table], c.table.index.KeyOf(row))
			}
		}
	}
	for w, list := range keys {
		err := w.index.Find(ctx, conn, list, func(id string, row []sdk.Value) { present[id] = sdk.Row{Values: row}.Clone().Values })
		if err != nil {
			return nil, fmt.Errorf("read table %q: %w", w.Local.Name, err)
		}
	}
	return present, nil
}

// addChange completes a change that has only keys from the rows as they are now. If
// a row has gone, a later entry says how.
func (p *packer) addChange(c change, present map[string][]sdk.Value) error {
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
	now := present[x.ID(x.KeyOf(c.Values))]
	switch {
	case c.Op == sdk.OpDelete:
		if err := add(sdk.OpDelete, c.Values, nil); err != nil {
			return err
		}
		return add(sdk.OpInsert, now, nil)
	case !c.table.moves(c.Values, c.Old):
		return add(c.Op, now, c.Old)
	}
	// Another row may have taken the old key, even in the same statement.
	if other := present[x.ID(x.KeyOf(c.Old))]; other != nil {
		if err := add(sdk.OpUpdate, other, c.Old); err != nil {
			return err
		}
		return add(sdk.OpUpdate, now, c.Values)
	} else if now == nil {
		now = c.Values
	}
	return add(sdk.OpUpdate, now, c.Old)
}

// moves reports whether an update changes its row's key.
func (w *watched) moves(values, old []sdk.Value) bool {
	return old != nil && slices.ContainsFunc(w.index.At, func(i int) bool { return !values[i].Equal(old[i]) })
}

// keyOnly returns a row with all but its key absent.
func (w *watched) keyOnly(row []sdk.Value) []sdk.Value {
	key := make([]sdk.Value, len(row))
	for _, i := range w.index.At {
		key[i] = row[i]
	}
	return key
}

func sizeOf(row []sdk.Value) (size int) {
	for _, v := range row {
		if size += 2; v.Type() >= sdk.TypeText || v.Type() == sdk.TypeDecimal {
			size += len(v.Bytes())
		} else {
			size += 8
		}
	}
	return size
}

// A packer makes a batch of few runs, since the target merges a run at a time.
// A record joins an earlier run of its table where the order cannot matter.
type packer struct {
	env  *sdk.Env
	runs []*run
	size int
}

// A kind is what all the records of a run do.
type kind int

const (
	writes kind = iota
	deletes
	mixed
)

type run struct {
	sdk.Rows
	table *watched
	kind  kind
}

func (p *packer) take() *sdk.Batch {
	b := new(sdk.Batch)
	for _, r := range p.runs {
		b.Rows = append(b.Rows, &r.Rows)
	}
	p.runs, p.size = nil, 0
	return b
}

func (p *packer) add(w *watched, row sdk.Row) error {
	size := sizeOf(row.Values)
	if size > sdk.MaxRecord {
		row.Values, row.Old = w.keyOnly(row.Values), nil
		if row.Op != sdk.OpDelete {
			return p.env.SetAside(sdk.Aside{Rows: &sdk.Rows{Table: w.Sent}, Row: row, Reason: fmt.Errorf("the row is larger than %d MiB", sdk.MaxRecord>>20)})
		}
	} else if old := sizeOf(row.Old); size+old > sdk.MaxRecord {
		row.Old = w.keyOnly(row.Old)
	} else {
		size += old
	}
	k := writes
	if row.Op == sdk.OpDelete {
		k = deletes
	} else if row.Op == sdk.OpTruncate || w.moves(row.Values, row.Old) {
		k = mixed
	}
	r := p.runFor(w, k)
	if r.kind != k {
		r.kind = mixed
	}
	r.Append(row)
	p.size += size
	return nil
}

// runFor lets a write pass other tables' writes unless they may be its parents, and
// a delete pass deletes unless they may be its children.
func (p *packer) runFor(w *watched, k kind) *run {
	const farthest = 64
	for _, r := range slices.Backward(p.runs[max(0, len(p.runs)-farthest):]) {
		if r.table == w {
			return r
		}
		if k == mixed || r.kind != k || (k == writes && w.refersTo(r.table)) || (k == deletes && r.table.refersTo(w)) {
			break
		}
	}
	p.runs = append(p.runs, &run{Rows: sdk.Rows{Table: w.Sent}, table: w, kind: k})
	return p.runs[len(p.runs)-1]
}

func (w *watched) refersTo(other *watched) bool {
	return slices.ContainsFunc(w.Local.Parents, func(p tables.Parent) bool { return p.Table == other.Local.Name })
}
