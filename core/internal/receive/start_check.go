package receive

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A startCheck asks the sinks, when a stream starts, whether they still have the last packet
// that was signed for. A target that was restored from a backup would otherwise be noticed only
// at the next packet, which may never come. Only the loader's goroutine runs it.
type startCheck struct {
	env    *env
	inbox  *inbox
	target *Target
	last   delivery.Position

	// open is set until the sinks have answered, and untried until they have been asked.
	open    bool
	untried atomic.Bool
	// lost is set from when a sink has answered no, until the stored position is of a later epoch.
	lost    atomic.Bool
	backoff retry.Backoff
}

func newStartCheck(e *env, in *inbox, target *Target, last delivery.Position) *startCheck {
	c := &startCheck{env: e, inbox: in, target: target, last: last, backoff: retry.Backoff{Min: time.Second, Max: time.Minute}}
	// A command that only compares or retries must start no copy.
	c.open = last.Seq > 0 && e.route.Onward == "" && !e.Idle
	c.untried.Store(c.open)
	return c
}

// run asks, unless that is done. It returns when to run again, or 0. A target that is away holds
// nothing, since nothing may be waiting for it.
func (c *startCheck) run(ctx context.Context) (again time.Duration) {
	if c.open {
		again = c.ask(ctx)
	}
	if c.lost.Load() {
		c.leaveLostEpoch()
	}
	return again
}

// busy reports whether the check has work that a single run should wait for.
func (c *startCheck) busy() bool { return c.untried.Load() || c.lost.Load() }

func (c *startCheck) ask(ctx context.Context) (again time.Duration) {
	defer c.untried.Store(false)
	r := c.env.route
	err := c.target.resume(ctx, sdk.Mark{Stream: r.Name(), Epoch: c.last.Epoch, Seq: c.last.Seq})
	switch {
	case errors.Is(err, sdk.ErrLost):
		c.lost.Store(true)
		c.inbox.endEpoch(c.last.Epoch, err.Error())
		// Packets that came meanwhile are of no use either. The sender has them still.
		if p, ok := c.inbox.first(ctx); ok && p.Epoch == c.last.Epoch {
			c.inbox.lost(err)
		}
	case err != nil:
		if c.untried.Load() && ctx.Err() == nil {
			c.env.Log.Warn("cannot check yet that the target has all that was loaded", "task", r.Task, "peer", r.From, "cause", err)
		}
		return c.backoff.Next()
	}
	c.open = false
	return 0
}

// leaveLostEpoch stores that the sender has begun another epoch, once it has. Its copy may be
// empty, and each later start would then wait for a copy that has already been made.
func (c *startCheck) leaveLostEpoch() {
	epoch, _ := c.inbox.epochs()
	if epoch == c.last.Epoch {
		return
	}
	// After a failure the next start asks again.
	_ = c.env.Store.Applied(&store.Advance{Place: c.env.storePlace(), Position: delivery.Position{Epoch: epoch}}, nil)
	c.lost.Store(false)
}

// cancel ends the check, once the sinks have judged a packet and so their position too.
func (c *startCheck) cancel() {
	c.open = false
	c.lost.Store(false)
}
