package tables

import (
	"context"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// A Counter numbers the new rows of a table: a sequence, AUTO_INCREMENT or AUTOINCREMENT.
type Counter struct {
	Column *Column
	// Last is the last number that it handed out, or 0 if there is none.
	Last int64
	// Unreadable, unless it is empty, says why Last is not known, and what to do.
	Unreadable string
}

// Counters read and move counters. They are called outside a transaction.
type Counters interface {
	ListCounters(ctx context.Context, t *Table) ([]Counter, error)
	// PassID keeps the counter of c, if it has one, from handing out any number up to
	// id. It never moves one back. If it may not move it, stuck says why, and what to do.
	PassID(ctx context.Context, t *Table, c *Column, id int64) (stuck string, err error)
}

// A Suspecter knows which of its columns may hold more than their types suggest.
type Suspecter interface {
	// Suspect returns a condition that is true at least of the rows in which c has a
	// value that a column made for its type elsewhere would refuse, or "" if there can be none.
	Suspect(c *Column) string
}

// Widened returns c with the type that takes all the values that it was found to hold.
func Widened(c sdk.Column) sdk.Column {
	if c.WiderType() <= sdk.TypeNull {
		return c
	}
	return sdk.Column{Name: c.Name, Type: c.WiderType(), NotNull: c.NotNull}
}

// Unenforced reports whether the source lets c hold values past its length or its digits.
func Unenforced(c sdk.Column) bool { return strings.HasPrefix(c.Native, "sqlite:") }

// A Sequence is what PostgreSQL numbers a column's new rows by.
type Sequence struct {
	// SQL is its quoted name.
	SQL         string
	Least, Most int64
	// Readable is set if this account may read its state. Stuck, unless it is empty,
	// says why the account may not move it, and what to do.
	Readable bool
	Stuck    string
}
