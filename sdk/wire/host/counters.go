package host

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// ErrNoCounters is the error of a source that cannot read counters, or a sink that cannot move them.
var ErrNoCounters = errors.New("its plugin knows nothing of sequences")

// ReadCounters asks a source as [sdk.CounterReader] describes.
func (in *Instance) ReadCounters(ctx context.Context) ([]sdk.Table, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	if !o.abilities.ReadsCounters {
		return nil, ErrNoCounters
	}
	var reply *wire.CountersReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.ReadCounters(ctx, &wire.InstanceRequest{Instance: o.id})
		return err
	})
	if err != nil {
		return nil, err
	}
	return tablesOf(reply)
}

// PassCounters asks a sink as [sdk.CounterMover] describes.
func (in *Instance) PassCounters(ctx context.Context, t sdk.Table) (sdk.Table, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return t, err
	}
	if !o.abilities.PassesCounters {
		return t, ErrNoCounters
	}
	batch, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: t}}}).Bytes()
	if err != nil {
		return t, err
	}
	var reply *wire.CountersReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.PassCounters(ctx, &wire.CountersRequest{Instance: o.id, Batch: batch})
		return err
	})
	if err != nil {
		return t, err
	}
	moved, err := tablesOf(reply)
	if err != nil || len(moved) != 1 {
		return t, errors.New("the plugin answered with other than one table's counters")
	}
	return moved[0], nil
}

func tablesOf(reply *wire.CountersReply) ([]sdk.Table, error) {
	b, err := sdk.ReadBatch(reply.Batch)
	if err != nil {
		return nil, err
	}
	var tables []sdk.Table
	for _, run := range b.Rows {
		tables = append(tables, run.Table)
	}
	return tables, nil
}
