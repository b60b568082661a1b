package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrTooLarge is why a row that no record can hold is set aside.
var ErrTooLarge = fmt.Errorf("the row is larger than %d MiB", sdk.MaxRecord>>20)

// SizeOf returns about how many bytes a row takes in a batch.
func SizeOf(row []sdk.Value) (size int) {
	for _, v := range row {
		size += 2
		if v.Type() >= sdk.TypeText || v.Type() == sdk.TypeDecimal {
			size += len(v.Bytes())
		} else {
			size += 8
		}
	}
	return size
}

// Unreadable reports whether a query failed because the database cannot give some row's values.
func Unreadable(err error) bool {
	_, ok := errors.AsType[*tables.Violation](err)
	return ok
}

// KeyOnly returns a row of the unit with all but its key absent.
func (u *Unit) KeyOnly(row []sdk.Value) []sdk.Value {
	key := make([]sdk.Value, len(row))
	for _, name := range u.Sent.Key {
		i := u.Sent.Index(name)
		key[i] = row[i]
	}
	return key
}

// SetAside keeps only the key of a row that cannot be sent, so that its next change supersedes
// it. It is kept as an update, since a retry must not make a row that has nothing but a key.
func (u *Unit) SetAside(env *sdk.Env, row []sdk.Value, reason error) error {
	return env.SetAside(sdk.Aside{Rows: &sdk.Rows{Table: u.Sent}, Row: sdk.Row{Op: sdk.OpUpdate, Values: u.KeyOnly(row)}, Reason: reason})
}

// add appends the row that follows run, which follows before others, or else sets it aside.
func (c *copying) add(run *sdk.Rows, before int64, values []sdk.Value) error {
	number := before + int64(run.Len()) + 1
	switch {
	case SizeOf(values) <= sdk.MaxRecord:
		run.Append(sdk.Row{Values: values, Number: number})
		return nil
	case c.scanning:
		return fmt.Errorf("row %d: %w", number, ErrTooLarge)
	}
	return c.SetAside(c.env, values, ErrTooLarge)
}

// passUnreadable sets the next row aside, if it is the one that made a step fail.
func (c *copying) passUnreadable(ctx context.Context, key []*tables.Column, failure error) error {
	cause := c.conn.Query(ctx, c.next(new(tables.SQL), key, 1), c.Local.Columns, func([]sdk.Value) error { return nil })
	if !Unreadable(cause) {
		return failure
	}
	row := make([]sdk.Value, len(c.Local.Columns))
	var after []cell
	query := c.next(tables.Statement("SELECT ", tables.List(key), " FROM ("), key, 1).Add(") xflow_row")
	err := c.conn.Query(ctx, query, key, func(values []sdk.Value) error {
		for i, v := range values {
			row[slices.Index(c.Local.Columns, key[i])] = v.Clone()
			after = append(after, cell{v.Type(), v.Append(nil)})
		}
		return nil
	})
	switch {
	case err == nil && after == nil:
		return nil // It has just been deleted.
	case err == nil:
		c.at.After, c.passed = after, 0
	case !Unreadable(err):
		return err
	default:
		// A query that fails with no values to give is itself at fault.
		probe := c.next(tables.Statement("SELECT 1 FROM ("), key, 1).Add(") xflow_row")
		if _, err := tables.Exists(ctx, c.conn, probe); err != nil {
			return failure
		}
		c.passed++
	}
	return c.SetAside(c.env, row, cause)
}
