package node

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// errDraining ends a read because the node is about to stop.
var errDraining = errors.New("the node is stopping")

// Drain has running nodes take nothing new, and returns once what they have
// taken is passed on, or ctx ends. It does not wait for what is held, or for a
// broker that is away. Stopping without it loses nothing, and only repeats work.
func Drain(ctx context.Context, nodes []*Node) {
	for _, n := range nodes {
		n.draining.Store(true)
	}
	// Work may pass between nodes while they are looked at, so one quiet look is not enough.
	for quiet := 0; quiet < 2 && retry.Sleep(ctx, pollEvery); {
		quiet++
		for _, n := range nodes {
			if !n.drained() {
				quiet = 0
			}
		}
	}
}

// inProcess reports whether a stream has no broker in which its packets could wait.
func (n *Node) inProcess(s *route.Stream) bool {
	_, ok := n.via(s).(*embedded.Transport)
	return ok
}

func (n *Node) drained() bool {
	v, reachable := n.view(), n.transport.Fault().Err == nil
	for _, o := range v.outgoing {
		if !o.drained(reachable) {
			return false
		}
	}
	for _, in := range v.incoming {
		in.mu.Lock()
		busy := len(in.state.Queue()) > 0 || (reachable && (in.answer || in.answering))
		in.mu.Unlock()
		if _, held := n.holds.oldest(in.at); busy && !held {
			return false
		}
	}
	return n.relay.busy.Load() == 0 || !reachable
}

func (o *outgoing) drained(reachable bool) bool {
	if _, held := o.node.holds.oldest(place{task: o.task}); !held {
		if !o.tokens.idle() || !o.feeding.TryLock() {
			return false
		}
		o.feeding.Unlock()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		waiting := s.Signed < s.Last
		if !o.node.inProcess(s.route) {
			waiting = s.Sent < s.Last && reachable && !o.windowFull(s)
		}
		if _, held := o.node.holds.oldest(place{task: o.task, peer: s.Recipient}); waiting && !held {
			return false
		}
	}
	return true
}

func (o *outgoing) windowFull(s *outStream) bool {
	_, more := s.Next()
	e, _ := o.nextEntry(s)
	return more && e == nil
}
