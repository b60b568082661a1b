package trigger

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/internal/bloom"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/sdk"
)

var seed = maphash.MakeSeed()

// A disorder finds the rows whose entries may be out of order.
//
// An AFTER trigger fires when its statement ends, so the entries of one statement, and of
// the functions and triggers that it calls, need not be in the order of their changes. If
// each change to a key starts from the row that the one before left, and the last leaves
// something other than the first found, then every possible order ends alike. Any other
// key that a statement changes more than once is read again.
type disorder struct {
	// split has the transactions that are sent in several batches. The value is
	// set if an earlier process sent a part, whose keys are therefore unknown.
	split map[int64]bool
	// sent has the keys in the parts sent so far, and removed those that lost their rows.
	sent, removed bloom.Filter
	scratch       []byte
}

// A statement is one that the application sent. Those that share a clock count as one.
type statement struct{ txn, clock int64 }

// A history is what one statement did to one key, in the order of its entries.
type history struct {
	statement
	hash uint64
	// first is the row that it found and last the one that it left, or nil for none.
	first, last []sdk.Value
	// row has the key as the latest change spelled it, and change is that one's position.
	row    []sdk.Value
	change int
	// spellings are the rows that spelled it otherwise.
	spellings                 [][]sdk.Value
	repeated, broken, removed bool
}

func (d *disorder) resume(split []int64) {
	d.split = map[int64]bool{}
	for _, txn := range split {
		d.split[txn] = true
	}
}

func (d *disorder) noteSplit(txn int64) {
	if _, known := d.split[txn]; txn != 0 && !known {
		d.split[txn] = false
	}
}

func (d *disorder) splitTransactions() []int64 { return slices.Sorted(maps.Keys(d.split)) }

// keepOnly forgets the transactions that have left the buffer, which list has the whole of.
func (d *disorder) keepOnly(list []buffer.Outline) {
	maps.DeleteFunc(d.split, func(txn int64, _ bool) bool {
		return !slices.ContainsFunc(list, func(o buffer.Outline) bool { return o.Txn == txn })
	})
	if len(d.split) == 0 {
		d.sent, d.removed = nil, nil
	}
}

// addRechecks gives a recheck to the last change of each key that is in doubt. A key that a
// later statement of the batch changes needs none, as that change settles it.
func (d *disorder) addRechecks(entries []*buffer.Entry, changes []change) {
	if !d.possible(entries, changes) {
		return
	}
	for _, h := range d.histories(entries, changes) {
		if lost, split := d.split[h.txn]; split {
			id := maphash.Comparable(seed, [2]uint64{h.hash, uint64(h.clock)})
			gone := h.removed
			if lost || d.sent.Has(id) {
				h.broken = true
				h.removed = gone || lost || d.removed.Has(id)
			}
			d.sent.Add(id)
			if gone {
				d.removed.Add(id)
			}
		}
		if !h.broken && (!h.repeated || !sameRow(h.first, h.last)) {
			continue
		}
		c := &changes[h.change]
		c.rechecks = append(c.rechecks, recheck{row: h.row, written: h.last != nil, mayBeGone: h.removed})
		for _, row := range h.spellings {
			c.rechecks = append(c.rechecks, recheck{row: row})
		}
	}
}

// exposed reports whether a change's entry could be out of order. Where transactions
// have no names, the dialect stores only keys for a table whose entries could be.
func exposed(e *buffer.Entry, c *change) bool {
	return c.Op != sdk.OpTruncate && (e.Txn != 0 || !c.Whole)
}

// possible reports whether any statement has several entries for one table, or may have.
func (d *disorder) possible(entries []*buffer.Entry, changes []change) bool {
	type group struct {
		statement
		table *watched
	}
	seen := map[group]bool{}
	for i := range changes {
		c := &changes[i]
		e := entries[c.entry]
		if (i > 0 && changes[i-1].entry == c.entry) || !exposed(e, c) {
			continue
		}
		g := group{statement{e.Txn, e.Clock}, c.table}
		if _, split := d.split[e.Txn]; split || seen[g] {
			return true
		}
		seen[g] = true
	}
	return false
}

// histories returns, for each key, that of the last statement to change it.
func (d *disorder) histories(entries []*buffer.Entry, changes []change) []history {
	list, places := make([]history, 0, len(changes)), make(map[uint64]int, len(changes))
	note := func(i int, row, before, after []sdk.Value) {
		c := &changes[i]
		e, hash := entries[c.entry], d.hash(c.table, row)
		place, found := places[hash]
		if !found {
			place = len(list)
			places[hash] = place
			list = append(list, history{})
		}
		h, in := &list[place], statement{e.Txn, e.Clock}
		if found && h.statement == in && exposed(e, c) {
			h.repeated = true
			h.broken = h.broken || !c.Whole || !sameRow(h.last, before)
			if changes[h.change].table == c.table && c.table.Moves(row, h.row) {
				h.spellings = append(h.spellings, h.row)
			}
		} else {
			*h = history{statement: in, hash: hash, first: before}
		}
		h.row, h.change = row, i
		h.last, h.removed = after, h.removed || after == nil
	}
	for i, c := range changes {
		switch {
		case c.Op == sdk.OpTruncate:
		case c.Op == sdk.OpDelete:
			note(i, c.Values, c.Values, nil)
		case c.table.Moves(c.Values, c.Old):
			note(i, c.Old, c.Old, nil)
			note(i, c.Values, nil, c.Values)
		default:
			note(i, c.Values, c.Old, c.Values)
		}
	}
	return list
}

// hash is the same for two spellings of a key that the database takes as one.
func (d *disorder) hash(w *watched, row []sdk.Value) uint64 {
	text := d.scratch[:0]
	text = append(text, w.record.Tag...)
	for k, at := range w.Index.At {
		start := len(text)
		text = row[at].Append(text)
		if value := text[start:]; w.Index.Key[k].Loose {
			text = append(text[:start], bytes.ToLower(value)...)
		} else if row[at].Type() == sdk.TypeDecimal && bytes.ContainsRune(value, '.') {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		text = binary.BigEndian.AppendUint32(text, uint32(len(text)-start))
	}
	d.scratch = text
	return maphash.Bytes(seed, text)
}

func sameRow(a, b []sdk.Value) bool { return slices.EqualFunc(a, b, sdk.Value.Equal) }
