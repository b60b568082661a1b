package node

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// overheardFor is how long a hub believes what it has overheard of a stream in
// trouble. It is longer than the longest pause between probes.
const overheardFor = 5 * time.Minute

// Store returns the node's state.
func (n *Node) Store() *store.Store { return n.store }

// Files returns the configuration that is in force.
func (n *Node) Files() (*config.Config, *route.Table) {
	v := n.view()
	return v.config, v.routes
}

// Live describes the node. It reads the store only for a backlog that has moved.
func (n *Node) Live() status.Live {
	v, now := n.view(), time.Now()
	live := status.Live{Node: n.name, Stopping: n.draining.Load(), Fault: n.trouble(v, "", n.transport)}
	live.Linked = slices.Sorted(maps.Keys(n.links))
	for hub, link := range n.links {
		if t := n.trouble(v, hub, link); t.Reason != "" {
			if live.Links == nil {
				live.Links = map[string]status.Trouble{}
			}
			live.Links[hub] = t
		}
	}
	for _, s := range v.routes.Streams {
		if o := v.outgoing[s.Task]; o != nil && s.From == n.name {
			live.Ends = append(live.Ends, o.end(s.To, now))
		}
		if s.To == n.name {
			if in := v.incoming[s.Name()]; in != nil {
				live.Ends = append(live.Ends, in.describe(now))
			}
		} else if s.Relays(n.name) {
			live.Ends = append(live.Ends, n.overheard(s, now))
		}
	}
	n.meters.mu.Lock()
	defer n.meters.mu.Unlock()
	live.Refused, live.Extracted, live.Loaded = n.meters.refused, n.meters.extracted, n.meters.loaded
	for _, stage := range n.meters.stages {
		live.Stages = append(live.Stages, *stage)
	}
	slices.SortFunc(live.Stages, func(a, b status.Stage) int {
		if order := cmp.Or(strings.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name)); order != 0 || a.Undoing == b.Undoing {
			return order
		} else if a.Undoing {
			return 1
		}
		return -1
	})
	return live
}

// trouble says why a way to a broker cannot be used. One that has never been is not taken to work.
func (n *Node) trouble(v *view, hub string, via transport.Transport) (t status.Trouble) {
	if _, inProcess := via.(*embedded.Transport); inProcess {
		return t
	}
	err := via.Fault().Err
	n.meters.mu.Lock()
	defer n.meters.mu.Unlock()
	switch {
	case err != nil:
		t.Reason = err.Error()
	case slices.ContainsFunc(v.feeds, func(f feed) bool { return f.via == via && !n.meters.attached[f] }):
		t.Reason = "connecting to the broker"
	default:
		delete(n.meters.faults, hub)
		return t
	}
	t.Since = cmp.Or(n.meters.faults[hub], time.Now())
	n.meters.faults[hub] = t.Since
	return t
}

// heldAt returns the oldest hold at the first of some places that has one.
func (n *Node) heldAt(places ...place) status.Trouble {
	for _, at := range places {
		if hold, ok := n.holds.oldest(at); ok {
			return status.Trouble{Reason: hold.Reason, Since: hold.Since}
		}
	}
	return status.Trouble{}
}

// since keeps the moment at which a condition began, and is zero while it is false.
func since(began *time.Time, holds bool, now time.Time) {
	if !holds {
		*began = time.Time{}
	} else if began.IsZero() {
		*began = now
	}
}

func (o *outgoing) end(recipient string, now time.Time) (end status.End) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.stream(recipient)
	o.node.meters.with(s.route, status.Sender, func(m *meter) {
		first := m.at == delivery.Position{}
		if at := (delivery.Position{Epoch: s.Epoch, Seq: s.Signed}); at != m.at || s.Signed == s.Last {
			m.at, m.Oldest = at, time.Time{}
		}
		if s.Signed < s.Last && m.Oldest.IsZero() {
			if e, err := o.outbox.Entry(recipient, s.Signed+1); err == nil {
				m.Oldest = e.Created
			}
		}
		if first && m.Receipt.IsZero() {
			m.Receipt = status.ReceiptTime(s.Receipt)
		}
		// A wait that began before the node did has not begun again.
		began := now
		if first && !m.Oldest.IsZero() {
			began = slices.MaxFunc([]time.Time{m.Oldest, m.Receipt}, time.Time.Compare)
		}
		since(&m.Owed, s.Signed < s.Sent, began)
		since(&m.Stuck, !s.Retired && (s.Signed < s.Last || s.Passing || s.Copying), began)
		end = m.End
	})
	end.Hold = o.node.heldAt(place{task: o.task, peer: recipient}, place{task: o.task})
	end.Remote = s.remote.held && !s.local.held
	end.Backlog = status.Backlog{Packets: int64(s.Last - s.Signed), Bytes: s.Backlog()}
	end.Passing, end.Copying, end.Retired, end.Reported = s.Passing, s.Copying, s.Retired, int64(s.Aside)
	return end
}

func (in *incoming) describe(now time.Time) (end status.End) {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	in.node.meters.with(in.route, status.Recipient, func(m *meter) {
		since(&m.Stuck, len(queue) > 0, now)
		end = m.End
	})
	for _, p := range queue {
		end.Backlog.Packets++
		end.Backlog.Bytes += int64(p.Size)
	}
	if end.Hold = in.node.heldAt(in.at); len(queue) > 0 {
		end.Oldest = queue[0].Value.Created
	}
	return end
}

func (n *Node) overheard(s *route.Stream, now time.Time) (end status.End) {
	n.meters.with(s, status.Relay, func(m *meter) {
		if now.Sub(m.probed) > overheardFor && now.Sub(m.Heard) > overheardFor {
			m.probes, m.Hold = 0, status.Trouble{}
		}
		// One probe may only have crossed its receipt.
		if end = m.End; m.probes < 2 {
			end.Owed = time.Time{}
		}
		end.Stuck = end.Owed
	})
	return end
}
