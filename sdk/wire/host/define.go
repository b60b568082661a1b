package host

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// Define asks a sink for the DDL of the tables of a batch's runs. The result is nil if the sink has none to give.
func (in *Instance) Define(ctx context.Context, b *sdk.Batch) (*sdk.Definition, error) {
	o, err := in.ensure(ctx)
	if err != nil || !o.abilities.Defines {
		return nil, err
	}
	batch, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	var reply *wire.DefineReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Define(ctx, &wire.DefineRequest{Instance: o.id, Batch: batch})
		return err
	})
	if err != nil {
		return nil, err
	}
	d := &sdk.Definition{Notes: reply.Notes}
	for _, statement := range reply.Statements {
		d.Statements = append(d.Statements, string(statement))
	}
	for _, omission := range reply.Omitted {
		d.Omitted = append(d.Omitted, sdk.Omission{Table: string(omission.Table), Text: omission.Text})
	}
	return d, nil
}
