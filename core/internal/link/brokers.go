package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// ErrTwin holds a stream while a twin runs.
//
// A twin is a second process that runs the same node, as on a cloned machine. The
// broker's lock keeps it from starting. Where there is no lock, since the twin is an
// older build or the account may not make one, the two show when their streams disagree.
var ErrTwin = errors.New("another process reads this node's queues, perhaps on a cloned machine or a standby; stop one of the two")

// Brokers are a node's transports. They never change.
type Brokers struct {
	Node string
	// Own is the node's own broker, the only one that it publishes to.
	Own transport.Transport
	// Hubs holds, for each trusted hub on another broker, a way to that broker.
	Hubs map[string]transport.Transport
	// Loopback carries the streams from the node to itself.
	Loopback transport.Transport
}

// Via returns the transport on which the node publishes for a stream.
func (b *Brokers) Via(s *route.Stream) transport.Transport {
	if s.From == s.To {
		return b.Loopback
	}
	return b.Own
}

// Fault returns that of the node's broker, or else of the way to another.
func (b *Brokers) Fault() transport.Fault {
	if fault := b.Own.Fault(); fault.Err != nil {
		return fault
	}
	for hub, via := range b.Hubs {
		if fault := via.Fault(); fault.Err != nil {
			return transport.Fault{Err: fmt.Errorf("the link to %s: %w", hub, fault.Err), Refusal: fault.Refusal}
		}
	}
	return transport.Fault{}
}

// Lock claims the node's name on its broker, if that has locks.
func (b *Brokers) Lock() {
	if locker, ok := b.Own.(transport.Locker); ok {
		locker.Lock()
	}
}

// Locked returns why the node should take no work for now, or nil.
func (b *Brokers) Locked() error {
	if locker, ok := b.Own.(transport.Locker); ok {
		return locker.Locked()
	}
	return nil
}

// HasTwin reports whether another process reads one of the node's own queues.
// It reports false if the broker does not say.
func (b *Brokers) HasTwin(ctx context.Context, lane transport.Lane) bool {
	locker, ok := b.Own.(transport.Locker)
	if !ok || b.Own.Fault().Err != nil {
		return false
	}
	consumers, err := locker.Consumers(ctx, transport.Queue{Node: b.Node, Lane: lane})
	return err == nil && consumers > 1
}

// Close ends any call that is stuck on the network.
func (b *Brokers) Close() {
	var wg sync.WaitGroup
	wg.Go(b.Own.Close)
	for _, via := range b.Hubs {
		wg.Go(via.Close)
	}
	wg.Wait()
}

// A Subscription is a queue on a transport, which the node consumes.
type Subscription struct {
	Via   transport.Transport
	Queue transport.Queue
}

// Subscriptions returns the queues by which a stream reaches the node. All data lanes
// are read, whatever the priority, since a packet may have been sent under another.
//
// A node only ever publishes to its own broker. So what a hub on another broker
// has for this one waits there, and a link that is down holds up nothing else.
func (b *Brokers) Subscriptions(s *route.Stream) (all []Subscription) {
	at := slices.Index(s.Path, b.Node)
	add := func(neighbour int, relay bool, lanes ...transport.Lane) {
		ways := []transport.Transport{b.Via(s)}
		if neighbour >= 0 && neighbour < len(s.Path) && b.Hubs[s.Path[neighbour]] != nil {
			ways = append(ways, b.Hubs[s.Path[neighbour]])
		}
		for _, via := range ways {
			for _, lane := range lanes {
				all = append(all, Subscription{Via: via, Queue: transport.Queue{Node: b.Node, Relay: relay, Lane: lane}})
			}
		}
	}
	if s.Relays(b.Node) {
		add(at-1, true, transport.DataLanes()...)
		add(at+1, true, transport.Control)
	}
	if s.From == b.Node {
		add(at+1, false, transport.Control)
	}
	if s.To == b.Node {
		add(at-1, false, transport.DataLanes()...)
	}
	return all
}
