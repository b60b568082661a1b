// Package load is what the parts of a database's load block share: the block's identity, its
// own tables, and the plainest statements.
package load

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Conn is a session that can tell what its tables do with rows.
type Conn interface {
	tables.Conn
	tables.Inspector
}

// A Block is one load block at one node.
type Block struct {
	Env    *sdk.Env
	warned map[string]bool
}

// NewBlock returns the block that env describes.
func NewBlock(env *sdk.Env) *Block { return &Block{Env: env, warned: map[string]bool{}} }

// ID names something of this block's among those of others in the same database.
func (b *Block) ID(names ...string) sdk.Value {
	return sdk.Text(tables.ID(append([]string{b.Env.Node, b.Env.Pipeline, b.Env.Block}, names...)...))
}

// FirstTime reports whether it has not been given these names before.
func (b *Block) FirstTime(names ...string) bool {
	id := tables.ID(names...)
	first := !b.warned[id]
	b.warned[id] = true
	return first
}

// WarnOnce logs a warning about a table, unless this process has logged the same.
func (b *Block) WarnOnce(message, table, attribute, value string) {
	if b.FirstTime(message, table, value) {
		b.Env.Log.Warn(message, "table", table, attribute, value)
	}
}

// EnsureOwn returns one of xflow's tables, and makes it if it is missing. If known, an earlier
// result, is not nil and the table is still among refs, it is returned with no statement run.
func EnsureOwn(ctx context.Context, conn tables.Conn, refs []tables.Ref, layout sdk.Table, known *tables.Table) (*tables.Table, error) {
	if err := tables.RefuseLater(refs, layout.Name); err != nil {
		return nil, err
	}
	if _, found := tables.Named(refs, layout.Name); found && known != nil {
		return known, nil
	}
	return tables.Ensure(ctx, conn, layout)
}

// PutOwn writes whole rows to one of xflow's tables.
func PutOwn(ctx context.Context, conn tables.Conn, t *tables.Table, rows ...[]sdk.Value) error {
	if len(rows) == 0 {
		return nil
	}
	if err := Put(ctx, conn, &tables.Set{Table: t, Columns: t.Columns, Key: t.Primary, Rows: rows}); err != nil {
		// No row of the user's is at fault, so this must not pass for a violation.
		return errors.New("write to " + t.Name + ": " + err.Error())
	}
	return nil
}

// DeleteOwn deletes rows from one of xflow's tables by its first column.
func DeleteOwn(ctx context.Context, conn tables.Conn, layout sdk.Table, ids [][]sdk.Value) error {
	t, err := tables.Existing(ctx, conn, layout)
	if t == nil {
		return err
	}
	for chunk := range slices.Chunk(ids, tables.KeysPerStatement) {
		if _, err := conn.Exec(ctx, tables.Statement("DELETE FROM ", t.SQL, " WHERE ").Among(t.Columns[:1], chunk)); err != nil {
			return err
		}
	}
	return nil
}
