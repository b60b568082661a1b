package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// A twin is a second process that runs the same node, as on a cloned machine. The
// broker's lock keeps it from starting. Where there is no lock, since the twin is an
// older build or the account may not make one, the two show when their streams disagree.

var errTwin = errors.New("another process reads this node's queues, perhaps on a cloned machine or a standby; stop one of the two")

// twinPause is the time between looks at whether a twin is still there.
const twinPause = time.Second

// lock claims the node's name on its broker, unless it has no streams of its own there.
func (n *Node) lock(v *view) {
	locker, ok := n.transport.(transport.Locker)
	if ok && slices.ContainsFunc(v.feeds, func(f feed) bool { return f.via == n.transport && !f.queue.Relay }) {
		locker.Lock()
	}
}

// locked returns why the node should take no work for now, or nil.
func (n *Node) locked() error {
	if locker, ok := n.transport.(transport.Locker); ok {
		return locker.Locked()
	}
	return nil
}

// hasTwin reports whether another process reads one of the node's own queues.
// It reports false if the broker does not say.
func (n *Node) hasTwin(ctx context.Context, lane transport.Lane) bool {
	locker, ok := n.transport.(transport.Locker)
	if !ok || n.transport.Fault().Err != nil {
		return false
	}
	consumers, err := locker.Consumers(ctx, transport.Queue{Node: n.name, Lane: lane})
	return err == nil && consumers > 1
}

// awaitLock holds the source while another process has the node's lock. The two may
// share a source, and what this one took would be lost if it were then thrown away.
func (o *outgoing) awaitLock(ctx context.Context) error {
	hold := o.node.holder(place{task: o.task})
	defer hold.set("")
	for {
		err, pause := o.node.locked(), pollEvery
		if err == nil {
			return nil
		}
		if errors.Is(err, transport.ErrLocked) {
			hold.set(err.Error())
			pause = tick
		}
		if !retry.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// yield holds a stream, and leaves its recipient to a twin.
func (o *outgoing) yield(s *outStream) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.part.life.Err() != nil {
		return
	}
	s.Yield()
	s.probeAt, s.probing = time.Time{}, false
	s.remote.set(errTwin.Error())
	o.yielding.raise()
}

// resumeYielded lets the streams that have yielded go on, once their twin has gone.
func (o *outgoing) resumeYielded(ctx context.Context) {
	for o.yielding.wait(ctx, 0) {
		for retry.Sleep(ctx, twinPause) {
			if !o.node.hasTwin(ctx, transport.Control) {
				o.resumeStreams()
				break
			}
		}
	}
}

func (o *outgoing) resumeStreams() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Yielded() {
			s.Resume()
			s.remote.set("")
			s.probeNow()
		}
	}
	o.publishable.raise()
}
