package load

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ViolationOf returns the database's refusal of data that err is, or nil.
func ViolationOf(err error) *tables.Violation {
	o, _ := errors.AsType[*tables.Violation](err)
	return o
}

// Put writes to a table that does just as it is told. It merges a single row by UPDATE
// and then INSERT, for which every database gives its plainest reason.
func Put(ctx context.Context, conn tables.Conn, set *tables.Set) error {
	if set.Key == nil || len(set.Rows) > 1 {
		if err := conn.Put(ctx, set); !errors.Is(err, tables.ErrRowByRow) {
			return err
		}
	}
	match := set.Match()
	for row := range slices.Chunk(set.Rows, 1) {
		one := set.With(row)
		n, err := Update(ctx, conn, one, set.Assigned(), match, ValuesOf(one, 0, match))
		if err == nil && n == 0 {
			one.Key = nil
			err = conn.Put(ctx, one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ValuesOf returns what row i of a set has in some of its columns.
func ValuesOf(set *tables.Set, i int, columns []*tables.Column) []sdk.Value {
	values := make([]sdk.Value, len(columns))
	for k, c := range columns {
		values[k] = set.Rows[i][slices.Index(set.Columns, c)]
	}
	return values
}

// Update gives the assigned columns their values from the set's one row, where match has
// key. It returns how many rows the database counted.
func Update(ctx context.Context, conn tables.Conn, set *tables.Set, assigned, match []*tables.Column, key []sdk.Value) (int64, error) {
	if len(assigned) == 0 {
		found, err := tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", set.From(), " WHERE ").Equal(match, key))
		if !found {
			return 0, err
		}
		return 1, err
	}
	values := ValuesOf(set, 0, assigned)
	return set.Strictly(func(clause string) (int64, error) {
		s := tables.Statement("UPDATE", clause, " ", set.From(), " SET ")
		for i, c := range assigned {
			s.Add(tables.Separator(i, ", ")).Assign(c, values[i])
		}
		return conn.Exec(ctx, s.Add(" WHERE ").Equal(match, key))
	})
}

// Attempt undoes what f did if the database refuses its data. It may be called within another savepoint.
func Attempt(ctx context.Context, conn tables.Conn, f func() error) (*tables.Violation, error) {
	const name = "xflow_attempt"
	if err := tables.Run(ctx, conn, conn.Savepoint(name)); err != nil {
		return nil, err
	}
	err := f()
	violation := ViolationOf(err)
	switch {
	case err == nil:
	case violation == nil:
		return nil, err
	case tables.Run(ctx, conn, conn.RollbackTo(name)) != nil:
		// The violation has ended the transaction, which is for the caller to find.
		return nil, violation
	}
	return violation, tables.Run(ctx, conn, conn.Release(name))
}

// Pick returns the values at some positions.
func Pick[T any](values []T, at []int) []T {
	picked := make([]T, len(at))
	for i, j := range at {
		picked[i] = values[j]
	}
	return picked
}
