package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
)

// drainPatience is how long a stream may be held while a comparison waits for it.
const drainPatience = 10 * time.Second

// drain returns once the source has been read to its end, and a recipient has signed for it.
func (o *outgoing) drain(ctx context.Context, to string) error {
	read := o.reads.asked.Add(1)
	o.due.raise()
	var goal, signed, epoch uint64
	for progress := time.Now(); retry.Sleep(ctx, 4*pollEvery); {
		for _, at := range []place{{task: o.task}, {task: o.task, peer: to}} {
			if hold, held := o.node.holds.oldest(at); held && time.Since(hold.Since) > drainPatience {
				return errors.New(hold.String())
			}
		}
		o.mu.Lock()
		s := o.stream(to).OutStream
		o.mu.Unlock()
		if o.reads.answered.Load() < read || s.Copying || s.Signed != signed {
			progress, signed = time.Now(), s.Signed
		}
		if o.reads.answered.Load() < read || s.Copying {
			continue
		}
		if epoch != s.Epoch {
			goal, epoch = s.Last, s.Epoch
		}
		switch {
		case s.Retired:
			return fmt.Errorf("%s is retired", to)
		case s.Signed >= goal:
			return nil
		case time.Since(progress) > answerPatience:
			return fmt.Errorf("%s has not signed for %d packets; it and its hub must be running", to, s.Last-s.Signed)
		}
	}
	return ctx.Err()
}

// between runs a chore while the source is not being read, and all that it has given is in
// the outbox. The chore gets the node's context, which any draft must have.
func (o *outgoing) between(ctx context.Context, chore func(node context.Context) error) error {
	done := make(chan error, 1)
	select {
	case o.chores <- func(node context.Context) {
		// A chore may wait long for its turn, and its asker give up.
		if ctx.Err() == nil {
			done <- chore(node)
		}
	}:
		o.due.raise()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
