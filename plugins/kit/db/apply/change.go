package apply

import (
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// An action is how a change is written.
type action uint8

const (
	// write inserts a row, or updates the one that has its key.
	write action = iota
	// patch updates some columns of a row that must be there.
	patch
	// move changes a row's key.
	move
	remove
	truncate
)

// A change is a record, made to fit its table.
type change struct {
	to       *binding
	run, row int
	action   action
	// values has one for each of the binding's columns.
	values []sdk.Value
	// old is the key that the row has now, if that is not the one in values.
	old []sdk.Value
	// keyed is set if values has a sound key, and partial if any is absent.
	keyed, partial, insert bool
	// screened is set once its parents have been looked for in this pass.
	screened bool
	// replacing marks a refused change of key that would replace another row.
	replacing bool
	// number is the record's in its file.
	number int64
	// fault is why it is not applied so far.
	fault *fault
	// altered is the record, if a change that it superseded has added to it.
	altered *sdk.Row
	version sdk.Version
	// trail lists the legs that it travelled before this one.
	trail string
}

type fault struct {
	column, reason string
	// order marks one that another change in the batch may mend, and again one
	// that a later batch may.
	order, again bool
	// clash marks a unique value that is taken, and orphan a parent that was looked for in vain.
	clash, orphan bool
	// foreign marks one that only a row of another table can mend.
	foreign bool
}

var (
	errNoKey    = errors.New("it changes a row of a table with no key; set key in the load block")
	errNullKey  = errors.New("it has no value, and the column is in the key")
	errShared   = errors.New("it empties a table that other nodes feed too; delete this node's rows here yourself")
	errLate     = errors.New("it empties a table that may have had later rows; drop it, and run xflow verify --repair")
	errNoValues = errors.New("it has no value for any column")
)

// prepare makes a change of each record that is to be applied. If ready is not
// nil, it is told of those made so far, each time that they have grown fourfold.
func (t *transaction) prepare(histories []*history, ready func([]*change)) []*change {
	rows, cells := 0, 0
	for i, b := range t.bindings {
		if b != nil {
			rows, cells = rows+t.batch.Rows[i].Len(), cells+t.batch.Rows[i].Len()*len(b.columns)
		}
	}
	t.fitter.Reset()
	t.changes, t.values = slices.Grow(t.changes[:0], rows), slices.Grow(t.values[:0], cells)
	changes, room := make([]*change, 0, rows), t.values[:cells]
	tell := firstAhead
	for i, run := range t.batch.Rows {
		b, h := t.bindings[i], histories[i]
		var first, last int64
		for j, row := range run.All() {
			if h != nil && row.Number > 0 {
				if last = row.Number; first == 0 {
					first = last
				}
				if h.has(last) {
					continue
				}
			}
			if row.Op >= sdk.OpDelete && t.Deletes == "ignore" {
				continue
			}
			width := len(b.columns)
			t.changes = append(t.changes, change{to: b, run: i, row: j, number: row.Number, values: room[:width:width]})
			c := &t.changes[len(t.changes)-1]
			c.version = sdk.Version{Clock: row.Version.Clock, Node: row.Version.Node}
			c.trail = row.Version.Trail
			t.fit(c, row)
			if changes, room = append(changes, c), room[width:]; ready != nil && len(changes) == tell {
				ready(changes)
				tell *= 4
			}
		}
		if first > 0 {
			h.add(first, last)
		}
	}
	return changes
}

// fit fills in c from its record, or gives it a fault.
func (t *transaction) fit(c *change, row sdk.Row) {
	b := c.to
	c.action, c.old, c.fault, c.keyed, c.partial, c.insert = write, nil, nil, false, false, row.Op == sdk.OpInsert
	switch {
	case b.table == nil:
		c.fault = &fault{reason: b.refusal}
	case row.Op == sdk.OpTruncate && len(t.env.Origins) > 1:
		c.fault = &fault{reason: errShared.Error()}
	case row.Op == sdk.OpTruncate && t.batch.Rows[c.run].Retried:
		c.fault = &fault{reason: errLate.Error()}
	case row.Op == sdk.OpTruncate:
		c.action = truncate
	case b.key == nil && row.Op != sdk.OpInsert:
		c.fault = &fault{reason: errNoKey.Error()}
	case b.key != nil && !t.fitKey(c, row):
	case row.Op == sdk.OpDelete:
		c.action = remove
	default:
		t.fitValues(c, row)
	}
}

func (t *transaction) fitKey(c *change, row sdk.Row) bool {
	b := c.to
	for k, at := range b.keyAt {
		from := b.from[at]
		v := row.Values[from]
		if v.Type() == sdk.TypeAbsent && row.Old != nil {
			v = row.Old[from]
		}
		v, err := t.fitter.Fit(v, &b.source.Columns[from], b.columns[at])
		if err == nil && v.IsNull() {
			err = errNullKey
		}
		if c.values[at] = v; err != nil {
			c.fault = &fault{column: b.keyNames[k], reason: err.Error()}
			return false
		}
	}
	if c.keyed = true; row.Old != nil {
		c.old = t.oldKey(c, row.Old)
	}
	return true
}

// oldKey returns nil if the key is unchanged, or was one that the table cannot have held.
func (t *transaction) oldKey(c *change, old []sdk.Value) (key []sdk.Value) {
	b := c.to
	for k, at := range b.keyAt {
		from := b.from[at]
		v, err := t.fitter.Fit(old[from], &b.source.Columns[from], b.columns[at])
		if err != nil || v.Type() == sdk.TypeNull {
			return nil
		}
		if v.Type() != sdk.TypeAbsent && !v.Equal(c.values[at]) {
			if key == nil {
				key = pick(c.values, b.keyAt)
			}
			key[k] = v
		}
	}
	return key
}

func (t *transaction) fitValues(c *change, row sdk.Row) {
	b, absent := c.to, 0
	for at, to := range b.columns {
		if slices.Contains(b.keyAt, at) {
			continue
		}
		from := b.from[at]
		v := row.Values[from]
		if v.Type() == sdk.TypeAbsent && b.key == nil && !to.Default {
			v = sdk.Null()
		}
		v, err := t.fitter.Fit(v, &b.source.Columns[from], to)
		if c.values[at] = v; err != nil {
			c.fault = &fault{column: b.source.Columns[from].Name, reason: err.Error()}
			return
		}
		if v.Type() == sdk.TypeAbsent {
			absent++
		}
	}
	switch c.partial = absent > 0; {
	case absent == len(b.columns):
		c.fault = &fault{reason: errNoValues.Error()}
	case c.old != nil:
		c.action = move
	case c.partial && !c.insert:
		c.action = patch
	}
}

// key returns the key that the change leaves its row with.
func (c *change) key() []sdk.Value { return pick(c.values, c.to.keyAt) }

// found returns the key by which its row is found.
func (c *change) found() []sdk.Value {
	if c.old != nil {
		return c.old
	}
	return c.key()
}

// joins reports whether c can be written in one set with first.
func (c *change) joins(first *change) bool {
	if c.fault != nil || c.to != first.to || c.action != first.action || c.partial != first.partial || c.trail != first.trail {
		return false
	}
	if c.action == write && c.partial {
		return slices.EqualFunc(c.values, first.values, func(a, b sdk.Value) bool {
			return (a.Type() == sdk.TypeAbsent) == (b.Type() == sdk.TypeAbsent)
		})
	}
	return c.action == write || c.action == remove
}
