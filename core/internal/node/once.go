package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// pollEvery is the time between looks at whether streams have finished.
	pollEvery = 5 * time.Millisecond
	// brokerPoll is the time between looks at whether a broker has failed.
	brokerPoll = 125 * time.Millisecond
	// maxRereads keeps an application that goes on writing from keeping a single run alive.
	maxRereads = 4
)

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
func RunOnce(ctx context.Context, nodes []*Node, opts OnceOptions) (setAside uint64, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	r := &onceRun{OnceOptions: opts, nodes: nodes, start: time.Now(), writes: map[*pipeline]int64{}}
	var wg sync.WaitGroup
	wg.Go(func() { Run(ctx, nodes) })
	wg.Go(func() { stop(r.watchBrokers(ctx)) })
	err = r.finish(ctx)
	if ctx.Err() != nil {
		err = errors.Join(context.Cause(ctx), r.waitingFor())
	}
	stop(nil)
	wg.Wait()
	setAside, failure := r.countAside()
	return setAside, errors.Join(err, failure)
}

// A onceRun watches the nodes of a single run. It changes nothing but to start retries and reads.
type onceRun struct {
	OnceOptions
	nodes []*Node
	start time.Time
	// rereads counts the rounds of readAgain, and writes has what each pipeline had loaded at its last.
	rereads int
	writes  map[*pipeline]int64
}

func (r *onceRun) runs(node string) bool {
	return slices.ContainsFunc(r.nodes, func(n *Node) bool { return n.Name() == node })
}

// finish passes over every queue, in the order that packets and receipts take,
// until a pass leaves nothing to do.
func (r *onceRun) finish(ctx context.Context) error {
	for {
		r.await(ctx, r.senders)
		r.flushHubs(ctx, func(transport.Queue) bool { return true })
		r.flush(ctx, func(q transport.Queue) bool { return !q.Relay && q.Lane != transport.Control })
		r.await(ctx, r.receivers)
		r.flushHubs(ctx, func(q transport.Queue) bool { return q.Lane == transport.Control })
		r.flush(ctx, func(q transport.Queue) bool { return !q.Relay && q.Lane == transport.Control })
		left := r.everyone()
		if len(left.busy)+len(left.held) == 0 {
			// A hub may have taken a packet since it was looked at as a sender.
			r.senders(left)
		}
		if ctx.Err() != nil || (len(left.busy) == 0 && !r.startLastWork()) {
			return errors.Join(left.held...)
		}
	}
}

// startLastWork starts what waits for the end of the run, and reports whether there is any.
func (r *onceRun) startLastWork() bool {
	for _, n := range r.nodes {
		n.env.warnOfRetries(n.env.retries.Mend(true))
	}
	return len(r.everyone().busy) > 0 || r.readAgain()
}

// readAgain has the sources of two-way pipelines read again where the loads have written since,
// and reports whether there are any. A load may leave changes for its peers in its own database,
// such as the rows that a cascade has reached.
func (r *onceRun) readAgain() (again bool) {
	if r.rereads == maxRereads {
		return false
	}
	for _, n := range r.nodes {
		for _, p := range n.view().pipelines {
			if p.idle || !p.config.Versioned || !p.config.TwoWay() {
				continue
			}
			writes := p.writes()
			if writes == r.writes[p] {
				continue
			}
			r.writes[p] = writes
			for _, t := range p.tasks {
				t.ReadAgain()
				again = true
			}
		}
	}
	if again {
		r.rereads++
	}
	return again
}

func (r *onceRun) await(ctx context.Context, look func(*outstanding)) {
	for {
		left := r.newOutstanding()
		look(left)
		if len(left.busy) == 0 || !pause.For(ctx, pollEvery) {
			return
		}
	}
}

// flushHubs flushes the chosen relay queues once for each hub that a path may have, which is two at most.
func (r *onceRun) flushHubs(ctx context.Context, chosen func(transport.Queue) bool) {
	hubs := 0
	for _, n := range r.nodes {
		if slices.ContainsFunc(n.view().subscriptions, func(s link.Subscription) bool { return s.Queue.Relay }) {
			hubs++
		}
	}
	for range min(hubs, 2) {
		r.flush(ctx, func(q transport.Queue) bool { return q.Relay && chosen(q) })
	}
}

// flush waits until the chosen queues have given up what they hold now.
func (r *onceRun) flush(ctx context.Context, chosen func(transport.Queue) bool) {
	var wg sync.WaitGroup
	for _, n := range r.nodes {
		for _, s := range n.view().subscriptions {
			if chosen(s.Queue) {
				// A flush fails only when ctx ends.
				wg.Go(func() { _ = s.Via.Flush(ctx, s.Queue) })
			}
		}
	}
	wg.Wait()
	for _, n := range r.nodes {
		for !n.relay.idle() && ctx.Err() == nil {
			pause.For(ctx, pollEvery)
		}
	}
}

// watchBrokers returns when ctx ends, or a broker has failed for too long.
func (r *onceRun) watchBrokers(ctx context.Context) error {
	since := map[*Node]time.Time{}
	for pause.For(ctx, brokerPoll) {
		for _, n := range r.nodes {
			fault, patience := n.env.link.Brokers.Fault(), r.OutagePatience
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
	left := r.everyone()
	for _, n := range r.nodes {
		if err := n.env.link.Brokers.Fault().Err; err != nil {
			return fmt.Errorf("%s: %w", n.Name(), err)
		}
	}
	return errors.Join(slices.Concat(left.held, left.busy)...)
}

// countAside totals what the stopped nodes have set aside in this run, and what
// they have heard of from recipients elsewhere.
func (r *onceRun) countAside() (total uint64, err error) {
	for _, n := range r.nodes {
		own, err := n.env.store.AsideSince(r.start.UnixMicro())
		if err != nil {
			return 0, err
		}
		total += own
		for recipient, items := range n.env.meters.ReportedAside() {
			if !r.runs(recipient) {
				total += items
			}
		}
	}
	return total, nil
}
