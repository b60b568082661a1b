package write

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ClocksLayout is xflow's table of the greatest time that a change has given to any version which
// a block keeps. A version that begins later came from a copy, and a change may take its place.
//
// A block has one clock for all its tables and origins. With more, a table that is renamed, or a
// row that two nodes change, would have real versions taken for a copy's.
var ClocksLayout = sdk.Table{Name: "xflow_clocks_v1", Key: []string{"block"}, Columns: []sdk.Column{
	tables.IDColumn("block"), {Name: "clock", Type: sdk.TypeInt},
}}

// Clocks keeps one block's row of [ClocksLayout].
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

// read returns 0 for a block that has had no change.
func (c *Clocks) read(ctx context.Context, conn tables.Conn) (retain.Micros, error) {
	var clock int64
	query := tables.Statement(c.table.Select, " WHERE ").Equal(c.table.Columns[:1], []sdk.Value{c.block.ID()})
	err := conn.Query(ctx, query, c.table.Columns, func(row []sdk.Value) error {
		clock, _ = row[1].Int()
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", ClocksLayout.Name, err)
	}
	return retain.Micros(clock), nil
}

// A clock is the block's, as it was read and as a transaction has left it.
type clock struct{ stored, latest retain.Micros }

func (x *Executor) readClock(ctx context.Context) (*clock, error) {
	if x.clock != nil {
		return x.clock, nil
	}
	stored, err := x.Clocks.read(ctx, x.Conn)
	if err != nil {
		return nil, err
	}
	x.clock = &clock{stored: stored, latest: stored}
	return x.clock, nil
}

// SaveClock comes after the transaction's last change.
func (x *Executor) SaveClock(ctx context.Context) error {
	if x.clock == nil || x.clock.latest == x.clock.stored {
		return nil
	}
	return load.PutOwn(ctx, x.Conn, x.Clocks.table, []sdk.Value{x.Clocks.block.ID(), sdk.Int(int64(x.clock.latest))})
}
