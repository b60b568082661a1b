package host

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// Screen asks a sink which tables of a batch must wait. There are none for a sink that
// cannot tell. After an error the sink is opened afresh.
func (in *Instance) Screen(ctx context.Context, origin string, batch Data, q sdk.Screening) ([]sdk.TableHold, error) {
	o, err := in.ensure(ctx)
	if err != nil || !o.abilities.Screens {
		return nil, err
	}
	batch = o.arena.lend(batch)
	req := &wire.ScreenRequest{Instance: o.id, Batch: batch.payload(), Origin: origin, Late: q.Late}
	for _, name := range q.Waiting {
		req.Waiting = append(req.Waiting, []byte(name))
	}
	var reply *wire.ScreenReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Screen(ctx, req)
		return err
	})
	batch.block.release(ctx.Err() != nil)
	if err != nil && ctx.Err() == nil {
		in.Close()
	}
	var holds []sdk.TableHold
	for _, h := range reply.GetHolds() {
		holds = append(holds, sdk.TableHold{Table: string(h.Table), Reason: string(h.Reason)})
	}
	return holds, err
}
