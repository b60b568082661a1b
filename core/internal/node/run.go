package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

const pollEvery = 5 * time.Millisecond

// Run runs nodes until ctx ends.
func Run(ctx context.Context, nodes []*Node) {
	var names []string
	for _, n := range nodes {
		names = append(names, n.name)
	}
	var wg sync.WaitGroup
	for _, n := range nodes {
		n.neighbours = names
		wg.Go(func() { n.run(ctx) })
	}
	wg.Wait()
}

// OnceOptions say when a single run is over.
type OnceOptions struct {
	// Wait also waits for the receipts of nodes in other processes.
	Wait bool
	// HoldPatience is how long a stream may stay held, and OutagePatience how
	// long the broker may be away; 0 is for ever.
	HoldPatience, OutagePatience time.Duration
}

// RunOnce runs nodes until their sources' content is with the broker, and all
// that waits for them is applied. It returns how many items were set aside, and
// an error if ctx ended first or a stream stayed held.
func RunOnce(ctx context.Context, nodes []*Node, opts OnceOptions) (aside uint64, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	r := &onceRun{OnceOptions: opts, nodes: nodes, start: time.Now()}
	var wg sync.WaitGroup
	wg.Go(func() { Run(ctx, nodes) })
	wg.Go(func() { stop(r.watchBrokers(ctx)) })
	if err = r.finish(ctx); ctx.Err() != nil {
		err = errors.Join(context.Cause(ctx), r.waitingFor())
	}
	stop(nil)
	wg.Wait()
	aside, failure := r.countAside(r.start)
	return aside, errors.Join(err, failure)
}

func (r *onceRun) runs(node string) bool {
	return slices.ContainsFunc(r.nodes, func(n *Node) bool { return n.name == node })
}

// countAside totals what stopped nodes have set aside since a time, and what
// they have heard of from recipients elsewhere.
func (r *onceRun) countAside(since time.Time) (total uint64, err error) {
	for _, n := range r.nodes {
		own, err := n.store.AsideSince(since.UnixMicro())
		if err != nil {
			return 0, err
		}
		total += own
		for recipient, items := range n.progress.heard {
			if !r.runs(recipient) {
				total += items
			}
		}
	}
	return total, nil
}

type onceRun struct {
	OnceOptions
	nodes []*Node
	start time.Time
}

// finish passes over every queue, in the order that packets and receipts take,
// until a pass leaves nothing to do.
func (r *onceRun) finish(ctx context.Context) error {
	relayed := func(q transport.Queue) bool { return q.Relay }
	for {
		r.await(ctx, r.senders)
		// A path has two hubs at most.
		for range min(r.hubs(), 2) {
			r.flush(ctx, relayed)
		}
		r.flush(ctx, func(q transport.Queue) bool { return !q.Relay && q.Lane != transport.Control })
		r.await(ctx, r.receivers)
		for range min(r.hubs(), 2) {
			r.flush(ctx, func(q transport.Queue) bool { return q.Relay && q.Lane == transport.Control })
		}
		r.flush(ctx, func(q transport.Queue) bool { return !q.Relay && q.Lane == transport.Control })
		var s survey
		r.senders(&s)
		r.receivers(&s)
		if len(s.busy)+len(s.held) == 0 {
			// A hub may have taken a packet since it was looked at as a sender.
			r.senders(&s)
		}
		if len(s.busy) == 0 && ctx.Err() == nil && r.mend() {
			continue
		}
		if len(s.busy) == 0 || ctx.Err() != nil {
			return errors.Join(s.held...)
		}
	}
}

func (r *onceRun) hubs() (count int) {
	for _, n := range r.nodes {
		if slices.ContainsFunc(n.view().feeds, func(f feed) bool { return f.queue.Relay }) {
			count++
		}
	}
	return count
}

func (r *onceRun) await(ctx context.Context, look func(*survey)) {
	for {
		var s survey
		if look(&s); len(s.busy) == 0 || !retry.Sleep(ctx, pollEvery) {
			return
		}
	}
}

// flush waits until the chosen queues have given up what they hold now.
func (r *onceRun) flush(ctx context.Context, chosen func(transport.Queue) bool) {
	var group errgroup.Group
	for _, n := range r.nodes {
		for _, f := range n.view().feeds {
			if chosen(f.queue) {
				group.Go(func() error { return f.via.Flush(ctx, f.queue) })
			}
		}
	}
	// A flush fails only when ctx ends.
	_ = group.Wait()
	for _, n := range r.nodes {
		for n.relay.busy.Load() > 0 && ctx.Err() == nil {
			retry.Sleep(ctx, pollEvery)
		}
	}
}

// watchBrokers returns when ctx ends, or a broker has failed for too long.
func (r *onceRun) watchBrokers(ctx context.Context) error {
	since := map[*Node]time.Time{}
	for retry.Sleep(ctx, tick) {
		for _, n := range r.nodes {
			fault, patience := n.fault(), r.OutagePatience
			if fault.Refusal {
				patience = r.HoldPatience
			}
			switch {
			case fault.Err == nil:
				delete(since, n)
			case since[n].IsZero():
				since[n] = time.Now()
			case patience > 0 && time.Since(since[n]) > patience:
				return fmt.Errorf("gave up on the broker after %s", patience)
			}
		}
	}
	return nil
}

// waitingFor says what the run had yet to do.
func (r *onceRun) waitingFor() error {
	var s survey
	r.senders(&s)
	r.receivers(&s)
	for _, n := range r.nodes {
		if err := n.fault().Err; err != nil {
			return fmt.Errorf("%s: %w", n.name, err)
		}
	}
	return errors.Join(append(s.held, s.busy...)...)
}

// fault returns that of the node's broker, or else of a link to another.
func (n *Node) fault() transport.Fault {
	fault := n.transport.Fault()
	for hub, link := range n.links {
		if f := link.Fault(); fault.Err == nil && f.Err != nil {
			fault = transport.Fault{Err: fmt.Errorf("the link to %s: %w", hub, f.Err), Refusal: f.Refusal}
		}
	}
	return fault
}
