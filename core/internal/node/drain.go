package node

import (
	"context"

	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/internal/pause"
)

// Drain has running nodes take nothing new, and returns once what they have
// taken is passed on, or ctx ends. It does not wait for what is held, or for a
// broker that is away. Stopping without it loses nothing, and only repeats work.
func Drain(ctx context.Context, nodes []*Node) {
	for _, n := range nodes {
		n.env.draining.Store(true)
	}
	// Work may pass between nodes while they are looked at, so one quiet look is not enough.
	for quiet := 0; quiet < 2 && pause.For(ctx, pollEvery); {
		quiet++
		for _, n := range nodes {
			if !n.drained() {
				quiet = 0
			}
		}
	}
}

func (n *Node) drained() bool {
	v, brokers := n.view(), n.env.link.Brokers
	reachable := brokers.Own.Fault().Err == nil
	for _, t := range v.tasks {
		if !taskDrained(t.Task, brokers, reachable) {
			return false
		}
	}
	awaited := receive.Unapplied
	if reachable {
		awaited |= receive.Unsigned
	}
	for _, in := range v.streams {
		if s := in.State(); s.Remaining.Has(awaited) && !s.Hold.Active() {
			return false
		}
	}
	return n.relay.idle() || !reachable
}

func taskDrained(t *send.Task, brokers *link.Brokers, reachable bool) bool {
	state := t.State()
	if (state.Drafting || state.OwesTokens) && !state.Hold.Active() {
		return false
	}
	for _, s := range state.Streams {
		switch {
		case s.Hold.Active():
		case brokers.Via(s.Route).InProcess():
			// There is no broker in which its packets could wait.
			if s.Remaining.Has(send.Unsigned) {
				return false
			}
		case reachable && s.Remaining.Has(send.Unpublished) && !t.To(s.Recipient).WindowFull():
			return false
		}
	}
	return true
}
