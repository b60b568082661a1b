package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const restoredReason = "the target database has gone back, as if restored from a backup. " +
	"A fresh copy sends the rows again, but not the deletes since then; run xflow verify --repair"

// doubtIfRestored raises a doubt about each table that a database has fed here, if the
// target has had the stream's batches up to last, and lacks some before next. One that has
// had none holds no row that was deleted since, so a fresh copy makes it right.
func (t *transaction) doubtIfRestored(ctx context.Context, last, next position) error {
	ahead := last.epoch > next.epoch || (last.epoch == next.epoch && last.seq >= next.seq)
	if last.seq == 0 || ahead || t.Deletes == "ignore" {
		return nil
	}
	fed, err := t.fedTables(ctx)
	if err != nil {
		return err
	}
	for _, table := range fed {
		if err := t.env.Doubt(ctx, sdk.Doubt{Table: table, Reason: restoredReason}); err != nil {
			return err
		}
	}
	return nil
}

// fedTables lists the tables of the origin's database that the block is known to load, by the names that travel.
func (t *transaction) fedTables(ctx context.Context) ([]string, error) {
	fed := map[string]bool{}
	claims := t.own.names
	query := tables.Statement(claims.Select, " WHERE feed = ").Value(nil, t.id(t.batch.Origin))
	err := t.conn.Query(ctx, query, claims.Columns, func(row []sdk.Value) error {
		fed[row[2].String()] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", claims.Name, err)
	}
	for _, run := range t.batch.Rows {
		if run.Table.Captured() {
			fed[run.Table.Name] = true
		}
	}
	if len(fed) == 0 {
		return nil, nil
	}
	// A table that an alias names is never claimed.
	for label, alias := range t.Aliases {
		if alias.Table != "" {
			fed[label] = true
		}
	}
	return slices.Sorted(maps.Keys(fed)), nil
}
