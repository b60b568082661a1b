// Package buffer is the database's side of change capture: the triggers, the table
// that they write to, and the register of what is captured.
//
// Each extract block has a buffer of its own. A dialect implements [Conn], and
// package trigger installs the triggers and empties the buffer.
package buffer

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Conn is a session that can capture by triggers. A dialect's [tables.Conn] need not be one.
type Conn interface {
	tables.Conn
	// CreateBuffer makes a table with the columns seq, tbl, op, clock, trail, stamps, txn,
	// items and size, in that order, and then those that hold the dialect's row images.
	CreateBuffer(ctx context.Context, name string) error
	// DropBuffer removes it, with whatever else its triggers needed.
	DropBuffer(ctx context.Context, r tables.Ref) error
	// Design returns the triggers that a table should have.
	Design(ctx context.Context, w *Watch) (*Design, error)
	// Triggers lists those whose names start with prefix.
	Triggers(ctx context.Context, prefix string) ([]Installed, error)
	// Alter runs statements that change triggers, as one transaction if it can. It soon
	// gives up waiting for a table, since the application's statements queue behind it.
	Alter(ctx context.Context, statements ...string) error
	// Shape returns text that changes when a table, a key or a trigger does.
	Shape(ctx context.Context) (string, error)
	// Changes reads an entry of table t. Unless trusted is set, t's layout may have
	// changed since, and only keys are read. The result borrows from e.
	Changes(e *Entry, t *tables.Table, trusted bool) ([]Change, error)
}

// A Watch is what one table's triggers must know.
type Watch struct {
	Buffer tables.Ref
	// Sent is the last entry that is known to have been sent, though the buffer may still have it. See [Serial].
	Sent  int64
	Table *tables.Table
	// Prefix starts the triggers' names, and Tag stands for the table in the buffer.
	Prefix, Tag string
	// Pipeline is the mark that, in a change's trail, keeps it from being captured.
	Pipeline string
	// Rows is the most rows that an entry may hold.
	Rows int
	// Versioned asks for a truncation as deletes, and KeysOnly for no row images.
	Versioned, KeysOnly bool
	// Inlet asks a [Gatherer] for triggers that write to an inlet, and not to the buffer.
	Inlet bool
}

// Name names a trigger after its definition, so that a list of names tells which are outdated.
func (w *Watch) Name(event, definition string) string {
	return w.Prefix + w.Tag + "_" + tables.ID(definition)[:6] + "_" + event
}

// A Design is how a table is watched.
type Design struct {
	// SetUp runs before any trigger is made, and may run again.
	SetUp    []string
	Triggers []Trigger
	// Warnings name the changes that may be missed. They are logged when the triggers are made.
	Warnings []string
	// Doubts say why the target may be wrong for as long as the table stays as it is, and what to do.
	Doubts []string
	// Refusal, if set, says why the table must have no triggers, and what to do, as in "it is a
	// view; set mode = ...". Any that it has are dropped, it is in doubt, and the other tables go on.
	Refusal string
	// Compatible is set if the entries of a table's earlier triggers are as good as these ones'.
	Compatible bool
	// Atomic is set if [Conn.Alter] is one transaction, so that old triggers may go before new ones come.
	Atomic bool
}

// A Trigger is one that should exist.
type Trigger struct {
	// On is the SQL name of its table.
	Name, On string
	Create   []string
	// Vital marks a trigger on another table without which this one's changes are missed.
	Vital bool
}

// Installed is a trigger that exists.
type Installed struct {
	Name, On, Drop string
	Disabled       bool
	// Foreign is set if this account may not drop it.
	Foreign bool
}

// Doubtful is added to an entry's op if its images may not be the rows' latest,
// as when another trigger changed them again before xflow's ran.
const Doubtful = 8

// A Change is one row's part of an entry.
type Change struct {
	Op sdk.Op
	// Values and Old are as in an [sdk.Row]. Unless Whole is set, they hold only the key.
	Values, Old []sdk.Value
	Whole       bool
	// Unsure marks a change that may not have happened. It has only keys, and what is
	// sent is whatever has become of their rows.
	Unsure bool
}

// ErrNoKey is returned by [Conn.Changes] for an entry that does not say which rows changed.
var ErrNoKey = errors.New("the entry has no key")

// Events are the operations that a row trigger sees.
var Events = []sdk.Op{sdk.OpInsert, sdk.OpUpdate, sdk.OpDelete}

// Fields lists what a trigger that names its columns stores of some of them: each old
// value, and then each new one. value is given a field such as NEW.id.
func Fields(op sdk.Op, columns []*tables.Column, value func(field string, c *tables.Column) string) (fields []string) {
	for _, row := range [...][]string{sdk.OpInsert: {"NEW."}, sdk.OpUpdate: {"OLD.", "NEW."}, sdk.OpDelete: {"OLD."}}[op] {
		for _, c := range columns {
			fields = append(fields, value(row+c.SQL, c))
		}
	}
	return fields
}

// ReadFields undoes [Fields], of all of t's columns if whole is set, or else of its key.
func ReadFields(op sdk.Op, t *tables.Table, whole bool, next func(*tables.Column) (v sdk.Value, ok bool)) ([]Change, error) {
	c, columns := Change{Op: op, Whole: whole}, t.Columns
	if !whole {
		columns = t.Key()
	}
	rows := []*[]sdk.Value{&c.Old, &c.Values}
	if op != sdk.OpUpdate {
		rows = rows[1:]
	}
	for _, row := range rows {
		*row = make([]sdk.Value, len(t.Columns))
		for i, column := range columns {
			v, ok := next(column)
			if !ok || (!whole && v.Check() != nil) {
				return nil, ErrNoKey
			} else if !whole {
				i = slices.Index(t.Columns, column)
			}
			(*row)[i] = v
		}
	}
	return []Change{c}, nil
}
