package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
)

// tokens makes the calls that are owed to a source.
type tokens struct {
	*outgoing
	due signal
	duty
	// acking keeps acknowledgements in order.
	acking sync.Mutex
}

func newTokens(o *outgoing) *tokens {
	t := &tokens{outgoing: o, due: newSignal()}
	t.wake()
	return t
}

func (t *tokens) wake() {
	t.asked.Add(1)
	t.due.raise()
}

func (t *tokens) run(ctx context.Context) {
	hold, backoff := t.node.holder(place{task: t.task}), retry.Standard()
	for pause := time.Duration(0); t.due.wait(ctx, pause); {
		asked := t.asked.Load()
		err := t.acknowledge(ctx)
		if err == nil {
			err = t.finish(ctx)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			hold.set(err.Error())
			pause = backoff.Next()
		default:
			hold.set("")
			backoff.Reset()
			t.answered.Store(asked)
			pause = 0
		}
	}
}

// acknowledge gives the source every ack token, in order.
func (t *tokens) acknowledge(ctx context.Context) error {
	t.acking.Lock()
	defer t.acking.Unlock()
	for {
		page, err := t.outbox.Acks()
		if err != nil || len(page) == 0 {
			return err
		}
		for _, token := range page {
			if err := t.source.Ack(ctx, token.Data); err != nil {
				return fmt.Errorf("extract: %w", err)
			}
			if err := t.outbox.Settle(token); err != nil {
				return err
			}
		}
	}
}

// finish gives the source the finish tokens that are due. One that fails does
// not keep back the others.
func (t *tokens) finish(ctx context.Context) error {
	var failure error
	for last := int64(0); ctx.Err() == nil; {
		page, err := t.outbox.Finishes(last)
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
			if err = t.source.Finish(ctx, token.Data); err == nil {
				err = t.outbox.Settle(token)
			}
			if err != nil && failure == nil {
				failure = fmt.Errorf("extract: %w", err)
			}
		}
	}
	return failure
}
