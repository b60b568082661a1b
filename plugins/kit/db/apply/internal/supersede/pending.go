// Package supersede is a load's share of the rule that a retry never undoes a later change.
//
// A later record takes the place of a refused one for the same row, but only as far as it goes:
// the values that it lacks, and the end of an old key, are still owed. [Pending] applies that
// within a batch. Between batches, xflow itself does so for the records that know their key, and
// [Files] for those of files, which get their key only from the table.
package supersede

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Pending has the changes of one batch that have failed so far. It keeps at most one for each
// value of a row, so that none can be retried over a later one.
type Pending struct {
	batch *batch.Batch
	// exact is set if keys are compared as spelled, even where both ends ignore case.
	exact bool
	// byKey has them by the key that they would leave, and byOld by one that they would give up.
	byKey, byOld map[string]*batch.Change
	// wider has, by key, those that have columns which a later file's record of the row lacked.
	wider map[string][]*batch.Change
}

// NewPending returns an empty set for the changes of b. With exact, keys are compared as spelled.
func NewPending(b *batch.Batch, exact bool) *Pending {
	return &Pending{batch: b, exact: exact, byKey: map[string]*batch.Change{}, byOld: map[string]*batch.Change{}, wider: map[string][]*batch.Change{}}
}

// id is the same for the spellings of a key that a write takes as one row. Otherwise a delete
// that is tried late would remove the row that a later change wrote under another spelling.
func (p *Pending) id(c *batch.Change, key []sdk.Value) string {
	b := c.To
	if p.exact || !b.Loose() {
		return c.ID(key)
	}
	folded := slices.Clone(key)
	for k, at := range b.KeyAt {
		if key[k].Type() == sdk.TypeText && slices.Contains(b.Target.Loose, b.Key[k]) {
			folded[k] = sdk.Text(tables.Fold(key[k].String(), b.Source.Columns[b.From[at]].Ignores()))
		}
	}
	return c.ID(folded)
}

// Add notes a change that has failed. Changes are added and superseded in the batch's order.
func (p *Pending) Add(c *batch.Change) {
	if c.Keyed {
		p.byKey[p.id(c, c.Key())] = c
	}
	if c.Old != nil {
		p.byOld[p.id(c, c.Old)] = c
	}
}

func (p *Pending) drop(c *batch.Change) {
	c.Fault = nil
	delete(p.byKey, p.id(c, c.Key()))
	if c.Old != nil {
		delete(p.byOld, p.id(c, c.Old))
	}
}

// DropTable supersedes the changes to a table that is emptied.
func (p *Pending) DropTable(table *tables.Table) {
	for _, c := range p.byKey {
		if c.To.Table == table {
			p.drop(c)
		}
	}
	for id, changes := range p.wider {
		if changes[0].To.Table == table {
			p.dropWider(id)
		}
	}
}

func (p *Pending) dropWider(id string) {
	for _, c := range p.wider[id] {
		c.Fault = nil
	}
	delete(p.wider, id)
}

// Concerns reports whether a failed change is about the same row as c.
func (p *Pending) Concerns(c *batch.Change) bool {
	if len(p.byKey)+len(p.wider) == 0 || !c.Keyed {
		return false
	}
	id, found := p.id(c, c.Key()), p.id(c, c.Found())
	return p.byKey[id] != nil || p.byOld[id] != nil || p.byKey[found] != nil || p.wider[id] != nil || p.wider[found] != nil
}

// Supersede lets c take the place of the failed changes to its row. It may alter c, so that
// it also does what only they would have done.
func (p *Pending) Supersede(c *batch.Change) {
	if !p.Concerns(c) {
		return
	}
	p.keepWider(c)
	if earlier := p.byKey[p.id(c, c.Found())]; earlier != nil {
		p.follow(earlier, c)
	}
	if !c.Keyed {
		return
	}
	id := p.id(c, c.Key())
	if earlier := p.byKey[id]; earlier != nil {
		p.replace(earlier, c)
	}
	// The key that a failed move would have given up now belongs to another row.
	if earlier := p.byOld[id]; earlier != nil {
		delete(p.byOld, id)
		row, fault := p.batch.Record(earlier), earlier.Fault
		row.Old = make([]sdk.Value, len(row.Values))
		p.batch.Alter(earlier, row)
		earlier.Fault = fault
	}
}

// keepWider spares the failed changes that have columns which c's file lacks. They take c's
// values for the rest, and are tried again after it.
func (p *Pending) keepWider(c *batch.Change) {
	id := p.id(c, c.Found())
	if c.Old != nil || p.batch.Record(c).Op == sdk.OpDelete {
		p.dropWider(id)
		p.dropWider(p.id(c, c.Key()))
		return
	}
	if earlier := p.byKey[id]; earlier != nil && earlier.To != c.To && earlier.Old == nil && !c.To.Captured && p.exceeds(earlier, c) {
		delete(p.byKey, id)
		p.wider[id] = append(p.wider[id], earlier)
	}
	wider := p.wider[id]
	delete(p.wider, id)
	for _, earlier := range wider {
		if !c.Partial && !p.exceeds(earlier, c) {
			earlier.Fault = nil
			continue
		}
		p.overwrite(earlier, c)
		p.wider[id] = append(p.wider[id], earlier)
	}
}

// overwrite gives a failed change the values that a later one has for its columns.
func (p *Pending) overwrite(earlier, c *batch.Change) {
	reason := earlier.Fault.Reason
	row, later := p.batch.Record(earlier), p.batch.Record(c)
	row.Values = slices.Clone(row.Values)
	for at, column := range earlier.To.Columns {
		if i := slices.Index(c.To.Columns, column); i >= 0 && later.Values[c.To.From[i]].Type() != sdk.TypeAbsent {
			row.Values[earlier.To.From[at]] = later.Values[c.To.From[i]]
		}
	}
	p.batch.Alter(earlier, row)
	if earlier.Fault == nil {
		earlier.Fault = postponed(reason)
	}
}

// exceeds reports whether earlier has a value for a column that later's binding does not write.
func (p *Pending) exceeds(earlier, later *batch.Change) bool {
	row := p.batch.Record(earlier)
	for at, column := range earlier.To.Columns {
		if row.Op != sdk.OpDelete && row.Values[earlier.To.From[at]].Type() != sdk.TypeAbsent && !slices.Contains(later.To.Columns, column) {
			return true
		}
	}
	return false
}

// postponed is the fault of a change that is to be tried at the end of the batch.
func postponed(reason string) *batch.Fault {
	return &batch.Fault{Reason: reason, Order: true, Again: true}
}

// endKey turns a failed change that has been dropped into a delete.
func (p *Pending) endKey(earlier *batch.Change, reason string, values []sdk.Value, version sdk.Version) {
	p.batch.Alter(earlier, sdk.Row{Op: sdk.OpDelete, Values: values, Version: version})
	earlier.Fault = postponed(reason)
	p.Add(earlier)
}

// follow lets c take the place of a failed change that would have left c's row.
//
// If that was a change of key, the row is still under its old key, and c finds it there. The key
// between may have a row too, as when another node wrote it, which the move would have replaced.
// So if c gives that key up, it is deleted by itself, unless it only respells the old one.
func (p *Pending) follow(earlier, c *batch.Change) {
	reason, moved := earlier.Fault.Reason, earlier.Old != nil && earlier.Action != batch.Delete
	later, row := p.batch.Record(c), p.combine(earlier, c)
	between := later.Values
	if c.Old != nil {
		between = batch.OldValues(later)
	}
	respelled := p.id(earlier, earlier.Key()) == p.id(earlier, earlier.Found())
	givesUp := (c.Old != nil || later.Op == sdk.OpDelete) && !respelled
	if moved && later.Op == sdk.OpDelete {
		// A delete that is set aside must name the row that is left.
		row.Values, row.Old = batch.OldValues(row), nil
		row.Version = p.batch.Record(earlier).Version
	}
	p.drop(earlier)
	p.batch.Alter(c, row)
	if moved && givesUp && c.To.Captured && earlier.To == c.To {
		p.endKey(earlier, reason, between, later.Version)
	}
}

// replace lets a change of key take the place of a failed change to the key that it takes.
// If that was a change of key too, two old keys must end. The earlier row is the one that
// is moved, as it is the one that is sure to be here.
func (p *Pending) replace(earlier, c *batch.Change) {
	reason, twoMoves := earlier.Fault.Reason, earlier.Old != nil && c.Old != nil && earlier.To == c.To
	p.drop(earlier)
	if !twoMoves {
		return
	}
	before, row := p.batch.Record(earlier), p.batch.Record(c)
	p.endKey(earlier, reason, batch.OldValues(row), row.Version)
	row.Old = batch.OldValues(before)
	p.batch.Alter(c, row)
}

// combine returns later's record with what only earlier would have done: the
// values that later lacks, and a change of key.
func (p *Pending) combine(earlier, later *batch.Change) sdk.Row {
	before, row := p.batch.Record(earlier), p.batch.Record(later)
	if before.Op == sdk.OpDelete {
		return row
	}
	row.Values = slices.Clone(row.Values)
	if earlier.Old != nil {
		row.Old = make([]sdk.Value, len(row.Values))
	}
	for i, column := range later.To.Source.Columns {
		j := earlier.To.Source.Index(column.Name)
		if j >= 0 && row.Values[i].Type() == sdk.TypeAbsent {
			row.Values[i] = before.Values[j]
		}
		if j >= 0 && earlier.Old != nil {
			row.Old[i] = before.Old[j]
			if row.Old[i].Type() == sdk.TypeAbsent {
				row.Old[i] = before.Values[j]
			}
		}
	}
	if earlier.Insert && row.Op == sdk.OpUpdate && later.Old == nil {
		row.Op = sdk.OpInsert
	}
	return row
}
