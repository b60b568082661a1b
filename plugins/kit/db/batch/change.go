package batch

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An Action is how a change is written.
type Action uint8

// The actions.
const (
	// Upsert inserts a row, or updates the one that has its key.
	Upsert Action = iota
	// Patch updates some columns of a row that must be there.
	Patch
	// Move changes a row's key.
	Move
	Delete
	Truncate
)

// Resend stands as the trail of a change whose row is to be captured again, and sent to every node.
const Resend = "resend"

// A Change is a record, made to fit its table.
type Change struct {
	To *schema.Binding
	// Run and Row are its record's place in the batch.
	Run, Row int
	Action   Action
	// Values has one for each of the binding's columns.
	Values []sdk.Value
	// Old is the key that the row has now, if that is not the one in Values.
	Old []sdk.Value
	// Heir, in a delete, is the key of a row that takes over this one's children.
	Heir []sdk.Value
	// Keyed is set if Values has a sound key, and Partial if any is absent.
	Keyed, Partial, Insert bool
	// Screened is set once its parents have been looked for in this pass.
	Screened bool
	// Replacing marks a refused change of key that would replace another row.
	Replacing bool
	// Number is the record's in its file.
	Number int64
	// Fault is why it is not applied so far.
	Fault *Fault
	// Altered is the record, if it is no longer as it came.
	Altered *sdk.Row
	Version sdk.Version
	// Trail lists the legs that it travelled before this one, or is [Resend].
	Trail string
}

// A Fault is why a change is not applied.
type Fault struct {
	Column, Reason string
	// Order marks one that another change in the batch may mend, and Again one
	// that a later batch may.
	Order, Again bool
	// Clash marks a unique value that is taken, and Orphan a parent that was looked for in vain.
	Clash, Orphan bool
	// Foreign marks one that only a row of another table can mend.
	Foreign bool
}

// Key returns the key that the change leaves its row with.
func (c *Change) Key() []sdk.Value { return load.Pick(c.Values, c.To.KeyAt) }

// Found returns the key by which its row is found.
func (c *Change) Found() []sdk.Value {
	if c.Old != nil {
		return c.Old
	}
	return c.Key()
}

// Joins reports whether c can be written in one set with first.
func (c *Change) Joins(first *Change) bool {
	if c.Fault != nil || c.To != first.To || c.Action != first.Action || c.Partial != first.Partial || c.Trail != first.Trail {
		return false
	}
	if c.Action == Upsert && c.Partial {
		return slices.EqualFunc(c.Values, first.Values, func(a, b sdk.Value) bool {
			return (a.Type() == sdk.TypeAbsent) == (b.Type() == sdk.TypeAbsent)
		})
	}
	return c.Action == Upsert || c.Action == Delete
}

// Waiting reports whether c has a fault that another change in the batch may mend.
func (c *Change) Waiting() bool { return c.Fault != nil && c.Fault.Order }

// Value returns what the change writes to a column of its table. It is absent if nothing.
func (c *Change) Value(column *tables.Column) sdk.Value {
	at := slices.Index(c.To.Columns, column)
	if at < 0 || c.Action == Delete {
		return sdk.Value{}
	}
	return c.Values[at]
}

// Blank returns a patch to the row that c finds, which sets no column yet.
func (c *Change) Blank() *Change {
	blank := &Change{
		To: c.To, Run: c.Run, Row: c.Row, Version: c.Version, Trail: c.Trail,
		Action: Patch, Keyed: true, Partial: true, Values: make([]sdk.Value, len(c.Values)),
	}
	for k, v := range c.Found() {
		blank.Values[c.To.KeyAt[k]] = v
	}
	return blank
}

// Reference identifies the row of a table whose columns to have c's values in own.
func (c *Change) Reference(table string, to, own []string) (id string, ok bool) {
	at := make([]int, len(own))
	for i, name := range own {
		at[i] = slices.IndexFunc(c.To.Columns, func(c *tables.Column) bool { return c.Name == name })
		if at[i] < 0 || c.Action == Delete || c.Values[at[i]].IsNull() {
			return "", false
		}
	}
	return strings.Join(to, "\x00") + "\x00\x00" + RowID(table, load.Pick(c.Values, at)), true
}

// RowID returns a text that stands for a row of a table, by the very values of its key.
func RowID(table string, key []sdk.Value) string {
	id := append(make([]byte, 0, 64), table...)
	for _, v := range key {
		id = v.Append(binary.AppendUvarint(append(id, 0), uint64(len(v.Bytes()))))
	}
	return string(id)
}

// ID is [RowID] in the table of c.
func (c *Change) ID(key []sdk.Value) string { return RowID(c.To.Table.Name, key) }

// A Place is that of a change's record in its batch.
type Place struct{ Run, Row int }

// Place returns that of the change's record.
func (c *Change) Place() Place { return Place{c.Run, c.Row} }

// Before reports whether p comes before q.
func (p Place) Before(q Place) bool { return p.Run < q.Run || (p.Run == q.Run && p.Row < q.Row) }

// SetOf leaves out the columns that are absent, which the changes agree on.
func SetOf(changes []*Change) *tables.Set {
	first := changes[0]
	b := first.To
	set := &tables.Set{Table: b.Table, Target: b.Target.Target, Columns: b.Columns, Key: b.Key, Rows: make([][]sdk.Value, len(changes)), Fresh: true}
	var present []int
	if first.Partial {
		for at, v := range first.Values {
			if v.Type() != sdk.TypeAbsent {
				present = append(present, at)
			}
		}
		set.Columns = load.Pick(set.Columns, present)
	}
	for i, c := range changes {
		set.Rows[i] = c.Values
		if first.Partial {
			set.Rows[i] = load.Pick(c.Values, present)
		}
		set.Fresh = set.Fresh && c.Insert
	}
	return set
}

// OldValues returns an update's old row, with what it lacks taken from the new one.
func OldValues(update sdk.Row) []sdk.Value {
	old := slices.Clone(update.Old)
	for i, v := range old {
		if v.Type() == sdk.TypeAbsent {
			old[i] = update.Values[i]
		}
	}
	return old
}
