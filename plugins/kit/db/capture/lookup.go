package capture

import (
	"cmp"
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Lookup reads rows as they are now, for the changes that lack values. The zero Lookup has none.
type Lookup struct {
	// Rows has those that were found, by their IDs in their tables' indexes.
	Rows map[string][]sdk.Value
	// Unreadable has the cause for each row that the database cannot give.
	Unreadable map[string]error

	keys map[*Table][][]sdk.Value
}

// Want asks for the keys of some rows, which it borrows until Read. A row may be nil.
func (l *Lookup) Want(t *Table, rows ...[]sdk.Value) {
	if l.keys == nil {
		l.keys = map[*Table][][]sdk.Value{}
	}
	for _, row := range rows {
		if row != nil {
			l.keys[t] = append(l.keys[t], t.Index.KeyOf(row))
		}
	}
}

// Read finds the rows that are wanted.
func (l *Lookup) Read(ctx context.Context, conn tables.Conn) error {
	l.Rows, l.Unreadable = map[string][]sdk.Value{}, map[string]error{}
	keep := func(id string, row []sdk.Value) { l.Rows[id] = sdk.Row{Values: row}.Clone().Values }
	for t, keys := range l.keys {
		err := tables.FindRefused(keys,
			func(some [][]sdk.Value) error { return t.Index.Find(ctx, conn, some, keep) },
			func(key []sdk.Value, cause error) { l.Unreadable[t.Index.ID(key)] = cause })
		if err != nil {
			return fmt.Errorf("read table %q: %w", t.Local.Name, err)
		}
	}
	return nil
}

// Gone reports whether no row has the key of one that was wanted.
func (l *Lookup) Gone(t *Table, row []sdk.Value) bool {
	id := t.Index.ID(t.Index.KeyOf(row))
	return l.Rows[id] == nil && l.Unreadable[id] == nil
}

// Pack completes a change from the rows of its old and new keys. If a row has gone, a later change
// says how. An unsure change may not have happened, and is sent as whatever has become of its rows.
func (l *Lookup) Pack(p *Packer, t *Table, c sdk.Row, unsure bool) error {
	add := func(op sdk.Op, values, old []sdk.Value) error {
		if values == nil {
			return nil
		}
		return p.Add(t, sdk.Row{Op: op, Values: values, Old: old, Version: c.Version})
	}
	x := t.Index
	id := x.ID(x.KeyOf(c.Values))
	now := l.Rows[id]
	switch {
	case l.Unreadable[id] != nil:
		return p.SetAside(t, sdk.Row{Values: c.Values, Old: c.Old, Version: c.Version}, l.Unreadable[id])
	case c.Op == sdk.OpDelete && unsure && now != nil:
		// A delete would take the row's children with it at the target.
		return add(sdk.OpUpdate, now, c.Values)
	case c.Op == sdk.OpDelete:
		if err := add(sdk.OpDelete, c.Values, nil); err != nil {
			return err
		}
		return add(sdk.OpInsert, now, nil)
	case !t.Moves(c.Values, c.Old):
		return add(c.Op, now, c.Old)
	}
	// Another row may have taken the old key, even in the same statement.
	if other := l.Rows[x.ID(x.KeyOf(c.Old))]; other != nil {
		if err := add(sdk.OpUpdate, other, c.Old); err != nil {
			return err
		}
		return add(sdk.OpUpdate, now, c.Values)
	} else if now == nil && unsure {
		return add(sdk.OpDelete, c.Old, nil)
	} else if now == nil {
		now = c.Values
	}
	return add(sdk.OpUpdate, now, c.Old)
}

// firstLookups is how many rows are read again before their size is known.
const firstLookups = 8

// A Pace says how many rows a [Lookup] may want, so that they take about as much memory as a batch.
type Pace struct{ lookups, largest int }

// Lookups returns the number for the next one.
func (p *Pace) Lookups() int { return cmp.Or(p.lookups, firstLookups) }

// Note is given each one that has been read, and the bytes that a batch may have.
func (p *Pace) Note(l *Lookup, limit int) {
	for _, row := range l.Rows {
		p.largest = max(p.largest, snapshot.SizeOf(row))
	}
	p.lookups = max(1, min(limit/max(p.largest, 1), 2*p.Lookups(), tables.KeysPerStatement))
}
