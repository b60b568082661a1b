package apply

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// failures keeps at most one failed change for each row, so that none can be
// retried over a later one.
type failures struct {
	any bool
	// stirred is set if something has been written since a change failed.
	stirred  bool
	spellers map[*binding]*speller
	// byKey has them by the key that they would leave, and byOld by one that they would give up.
	byKey, byOld map[string]*change
}

func rowID(table string, key []sdk.Value) string {
	id := append(make([]byte, 0, 64), table...)
	for _, v := range key {
		id = v.Append(binary.AppendUvarint(append(id, 0), uint64(len(v.Bytes()))))
	}
	return string(id)
}

func (c *change) id(key []sdk.Value) string { return rowID(c.to.table.Name, key) }

// add notes a change that has failed. After the first pass none can be superseded.
func (f *failures) add(c *change, first bool) {
	f.any = true
	if !first {
		return
	}
	if f.byKey == nil {
		f.byKey, f.byOld = map[string]*change{}, map[string]*change{}
	}
	if c.keyed {
		f.byKey[c.id(c.key())] = c
	}
	if c.old != nil {
		f.byOld[c.id(c.old)] = c
	}
}

// passOver follows the writing of a set, and notes the changes among it that were left out.
func (f *failures) passOver(changes []*change, first bool) {
	for _, c := range changes {
		if c.fault != nil {
			f.add(c, first)
		}
	}
	f.stirred = f.any
}

func (f *failures) drop(c *change) {
	c.fault = nil
	delete(f.byKey, c.id(c.key()))
	if c.old != nil {
		delete(f.byOld, c.id(c.old))
	}
}

func (f *failures) dropTable(table *tables.Table) {
	for _, c := range slices.Collect(maps.Values(f.byKey)) {
		if c.to.table == table {
			f.drop(c)
		}
	}
}

// concerns reports whether a failed change is about the same row as c.
func (f *failures) concerns(c *change) bool {
	if len(f.byKey) == 0 || !c.keyed {
		return false
	}
	id := c.id(c.key())
	return f.byKey[id] != nil || f.byOld[id] != nil || (c.old != nil && f.byKey[c.id(c.old)] != nil)
}

// supersede lets c take the place of the failed changes to its row.
func (t *transaction) supersede(c *change) {
	if !t.failed.concerns(c) {
		return
	}
	if earlier := t.failed.byKey[c.id(c.found())]; earlier != nil {
		t.failed.drop(earlier)
		t.alter(c, t.combine(earlier, c))
	}
	if !c.keyed {
		return
	}
	id := c.id(c.key())
	if earlier := t.failed.byKey[id]; earlier != nil {
		t.replace(earlier, c)
	}
	// The key that a failed move would have given up now belongs to another row.
	if earlier := t.failed.byOld[id]; earlier != nil {
		delete(t.failed.byOld, id)
		row, fault := t.record(earlier), earlier.fault
		row.Old = make([]sdk.Value, len(row.Values))
		t.alter(earlier, row)
		earlier.fault = fault
	}
}

// replace lets a change of key take the place of a failed change to the key that it takes.
// If that was a change of key too, two old keys must end. The earlier row is the one that
// is moved, as it is the one that is sure to be here.
func (t *transaction) replace(earlier, c *change) {
	reason, twoMoves := earlier.fault, earlier.old != nil && c.old != nil && earlier.to == c.to
	t.failed.drop(earlier)
	if !twoMoves {
		return
	}
	before, row := t.record(earlier), t.record(c)
	t.alter(earlier, sdk.Row{Op: sdk.OpDelete, Values: withKey(row), Version: row.Version})
	earlier.fault = &fault{reason: reason.reason, order: true, again: true}
	t.failed.add(earlier, true)
	row.Old = withKey(before)
	t.alter(c, row)
}

// combine returns later's record with what only earlier would have done: the
// values that later lacks, and a change of key.
func (t *transaction) combine(earlier, later *change) sdk.Row {
	before, row := t.record(earlier), t.record(later)
	if before.Op == sdk.OpDelete {
		return row
	}
	row.Values = slices.Clone(row.Values)
	if earlier.old != nil {
		row.Old = make([]sdk.Value, len(row.Values))
	}
	for i, column := range later.to.source.Columns {
		j := earlier.to.source.Index(column.Name)
		if j >= 0 && row.Values[i].Type() == sdk.TypeAbsent {
			row.Values[i] = before.Values[j]
		}
		if j >= 0 && earlier.old != nil {
			if row.Old[i] = before.Old[j]; row.Old[i].Type() == sdk.TypeAbsent {
				row.Old[i] = before.Values[j]
			}
		}
	}
	if earlier.insert && row.Op == sdk.OpUpdate && later.old == nil {
		row.Op = sdk.OpInsert
	}
	return row
}

func (t *transaction) record(c *change) sdk.Row {
	if c.altered != nil {
		return *c.altered
	}
	if t.records == nil {
		t.records = make([][]sdk.Row, len(t.batch.Rows))
	}
	if t.records[c.run] == nil {
		t.records[c.run] = t.batch.Rows[c.run].Collect()
	}
	return t.records[c.run][c.row]
}

func (t *transaction) alter(c *change, row sdk.Row) {
	c.altered = &row
	t.fit(c, row)
}
