package send

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// tokens makes the calls that are owed to a source: Ack once a batch is in the outbox, and
// Finish once every recipient has signed for it.
type tokens struct {
	env    *env
	source *service.Instance
	// acking keeps acknowledgements in order.
	acking sync.Mutex
}

func (t *tokens) run(ctx context.Context) {
	hold, backoff := t.env.sourceHolder(), retry.Standard()
	var pause time.Duration
	for t.env.wakeTokens.Wait(ctx, pause) {
		asked := t.env.tokenPasses.Latest()
		err := t.acknowledge(ctx)
		if err == nil {
			err = t.finish(ctx)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			hold.Set(err.Error())
			pause = backoff.Next()
		default:
			hold.Release()
			backoff.Reset()
			t.env.tokenPasses.Done(asked)
			pause = 0
		}
	}
}

func (t *tokens) acknowledge(ctx context.Context) error {
	t.acking.Lock()
	defer t.acking.Unlock()
	if t.env.acksSettled.Swap(true) {
		return nil
	}
	err := Acknowledge(ctx, t.env.outbox, t.source)
	if err != nil {
		t.env.acksSettled.Store(false)
	}
	return err
}

// Acknowledge gives a source every ack token in its outbox, in order. A running task does so itself.
func Acknowledge(ctx context.Context, outbox store.Outbox, source *service.Instance) error {
	for {
		page, err := outbox.Acks()
		if err != nil || len(page) == 0 {
			return err
		}
		for _, token := range page {
			if err := source.Ack(ctx, token.Data); err != nil {
				return fmt.Errorf("extract: %w", err)
			}
			if err := outbox.Settle(token); err != nil {
				return err
			}
		}
	}
}

// finish gives the source the finish tokens that are due. One that fails does
// not keep back the others.
func (t *tokens) finish(ctx context.Context) error {
	var failure error
	var last int64
	for ctx.Err() == nil {
		page, err := t.env.outbox.Finishes(last)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		if err := t.source.Open(ctx); err != nil {
			return fmt.Errorf("extract: %w", err)
		}
		for _, token := range page {
			last = token.ID
			err := t.source.Finish(ctx, token.Data)
			if err == nil {
				err = t.env.outbox.Settle(token)
			}
			if err != nil && failure == nil {
				failure = fmt.Errorf("extract: %w", err)
			}
		}
	}
	return failure
}
