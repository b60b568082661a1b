package write

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ClocksLayout is xflow's table of the greatest time that an origin's changes have given to a
// version in each table that keeps its history. A version that begins later came from a copy.
var ClocksLayout = sdk.Table{Name: "xflow_clocks_v1", Key: []string{"block", "id"}, Columns: []sdk.Column{
	tables.IDColumn("block"), tables.IDColumn("id"), {Name: "clock", Type: sdk.TypeInt},
}}

// Clocks keeps one block's rows of [ClocksLayout].
type Clocks struct {
	block *load.Block
	table *tables.Table
}

// NewClocks returns those of a block.
func NewClocks(block *load.Block) *Clocks { return &Clocks{block: block} }

// Ensure makes the table if it is missing. It is called outside a transaction.
func (c *Clocks) Ensure(ctx context.Context, conn tables.Conn, refs []tables.Ref) (err error) {
	c.table, err = load.EnsureOwn(ctx, conn, refs, ClocksLayout, c.table)
	return err
}

func (c *Clocks) key(origin, table string) []sdk.Value {
	return []sdk.Value{c.block.ID(), sdk.Text(tables.ID(origin, table))}
}

// read returns 0 for a table that has had no change.
func (c *Clocks) read(ctx context.Context, conn tables.Conn, origin, table string) (retain.Micros, error) {
	var clock int64
	query := tables.Statement(c.table.Select, " WHERE ").Equal(c.table.Columns[:2], c.key(origin, table))
	err := conn.Query(ctx, query, c.table.Columns, func(row []sdk.Value) error {
		clock, _ = row[2].Int()
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", ClocksLayout.Name, err)
	}
	return retain.Micros(clock), nil
}

// A clock is a table's, as it was read and as a transaction has left it.
type clock struct{ stored, latest retain.Micros }

func (x *Executor) clockOf(ctx context.Context, table string) (*clock, error) {
	if c := x.clocks[table]; c != nil {
		return c, nil
	}
	stored, err := x.Clocks.read(ctx, x.Conn, x.Batch.Source.Origin, table)
	if err != nil {
		return nil, err
	}
	if x.clocks == nil {
		x.clocks = map[string]*clock{}
	}
	x.clocks[table] = &clock{stored: stored, latest: stored}
	return x.clocks[table], nil
}

// SaveClocks comes after the transaction's last change.
func (x *Executor) SaveClocks(ctx context.Context) error {
	var rows [][]sdk.Value
	for table, c := range x.clocks {
		if c.latest > c.stored {
			rows = append(rows, append(x.Clocks.key(x.Batch.Source.Origin, table), sdk.Int(int64(c.latest))))
		}
	}
	if rows == nil {
		return nil
	}
	return load.PutOwn(ctx, x.Conn, x.Clocks.table, rows...)
}
