package host

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// ErrCannotScan is the error of a source or a sink that has no tables to compare.
var ErrCannotScan = errors.New("its plugin has no tables to compare")

// Scan passes a table's present rows to emit, which borrows each batch. For a
// table with no name, a source gives an empty run of each of its tables.
func (in *Instance) Scan(ctx context.Context, t sdk.Table, emit func(Data) error) error {
	o, err := in.ensure(ctx)
	if err != nil {
		return err
	}
	if !o.abilities.Scans {
		return ErrCannotScan
	}
	table, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: t}}}).Bytes()
	if err != nil {
		return err
	}
	return in.read(ctx, &wire.ReadRequest{Scan: table}, func(e Emitted) error {
		err := emit(e.Batch)
		if err == nil {
			e.Batch.Release()
		}
		return err
	})
}

// Match gives a sink a run to compare with its rows. The result is nil if the sink cannot.
func (in *Instance) Match(ctx context.Context, rows *sdk.Rows) (*sdk.Match, error) {
	o, err := in.ensure(ctx)
	if err != nil || !o.abilities.Matches {
		return nil, err
	}
	batch, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).Bytes()
	if err != nil {
		return nil, err
	}
	var reply *wire.MatchReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Match(ctx, &wire.MatchRequest{Instance: o.id, Batch: batch})
		return err
	})
	if err != nil {
		return nil, err
	}
	b, err := sdk.ReadBatch(reply.Batch)
	if err != nil || len(b.Rows) != 1 {
		return nil, errors.New("the plugin answered a match with other than one run")
	}
	return &sdk.Match{Rows: b.Rows[0], Ownership: sdk.Ownership(reply.Ownership)}, nil
}

// Detach removes what the plugin keeps in the user's system, and reports
// whether it is one that keeps anything.
func (in *Instance) Detach(ctx context.Context, force bool) (bool, error) {
	o, err := in.ensure(ctx)
	if err != nil || !o.abilities.Detaches {
		return false, err
	}
	return true, o.call(ctx, 0, func(ctx context.Context) error {
		_, err := o.client.Detach(ctx, &wire.DetachRequest{Instance: o.id, Force: force})
		return err
	})
}
