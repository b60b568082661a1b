package node

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// meters count what passes, for [Node.Live]. They outlast reloads, and delivery never reads them.
type meters struct {
	mu      sync.Mutex
	streams map[meterKey]*meter
	stages  map[status.Stage]*status.Stage
	// attached holds the feeds that have been consumed, and faults since when each broker has failed.
	attached          map[feed]bool
	faults            map[string]time.Time
	refused           int64
	extracted, loaded status.Amount
}

type meterKey struct {
	status.Key
	role status.Role
}

// A meter has the fields of an End that only the passing of packets can tell.
type meter struct {
	status.End
	// version is that of the Transfer.
	version uint32
	// at is the position when Oldest was looked up.
	at delivery.Position
	// probes counts those that a hub has relayed since the last receipt, and probed is when it last did.
	probes int
	probed time.Time
}

func newMeters() *meters {
	return &meters{streams: map[meterKey]*meter{}, stages: map[status.Stage]*status.Stage{}, attached: map[feed]bool{}, faults: map[string]time.Time{}}
}

// with changes a stream's meter.
func (ms *meters) with(s *route.Stream, role status.Role, change func(*meter)) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	key := meterKey{status.Key{Task: s.Task, From: s.From, To: s.To}, role}
	if ms.streams[key] == nil {
		ms.streams[key] = &meter{End: status.End{Key: key.Key, Role: role}}
	}
	change(ms.streams[key])
}

func (m *meter) move(t tally) {
	m.Moved, m.Active = m.Moved.Plus(t.Amount), time.Now()
	for _, it := range t.items {
		switch {
		case it.Version == 0:
		case it.Last || it.Abort:
			if it.Version == m.version {
				m.Transfer, m.version = status.Transfer{}, 0
			}
		case it.Version == m.version:
			m.Transfer.Done, m.Transfer.Rows = it.Upto, m.Transfer.Rows+it.Rows
		default:
			if m.Transfer, m.version = (status.Transfer{Name: it.Name, Done: it.Upto, Rows: it.Rows}), it.Version; it.Upto > 0 {
				m.Transfer.Size = it.Size
			}
		}
	}
}

func (ms *meters) time(task string, inbound bool, steps []store.Step) {
	pipeline, _, _ := strings.Cut(task, "/")
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, step := range steps {
		key := status.Stage{Pipeline: pipeline, Undoing: inbound && status.IsWire(step.Kind), Step: store.Step{Kind: step.Kind, Name: step.Name}}
		if ms.stages[key] == nil {
			ms.stages[key] = new(key)
		}
		total := ms.stages[key]
		total.Batches, total.Bytes, total.Took = total.Batches+1, total.Bytes+step.Bytes, total.Took+step.Took
	}
}

func (ms *meters) attach(f feed) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.attached[f] = true
}

func (ms *meters) add(total *status.Amount, t tally) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	*total = total.Plus(t.Amount)
}

func (ms *meters) refuse() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.refused++
}

// recordQueued counts and logs a packet that has entered the outbox.
func (o *outgoing) recordQueued(d *draft, p *piece) {
	n := o.node
	for _, to := range p.to {
		if s := o.stream(to); s != nil && !s.Retired {
			n.meters.with(s.route, status.Sender, func(m *meter) { m.move(p.tally) })
		}
	}
	if o.source != nil {
		n.meters.add(&n.meters.extracted, p.tally)
	}
	n.meters.time(o.task, false, p.watch.steps)
	e := store.Event{
		Action: store.Queued, Task: o.task, Peer: strings.Join(p.to, ","), Event: p.packet.Event, Bytes: p.packet.Body.Length,
		Items: p.tally.items, Steps: p.watch.steps,
	}
	if d.Advance != nil {
		e.Epoch, e.Seq = d.Advance.Epoch, d.Advance.Seq
	}
	n.store.Log(e)
}

// recordReceipt counts a receipt that changes a stream into next.
func (o *outgoing) recordReceipt(s *outStream, next *store.OutStream, freed bool) {
	o.node.meters.with(s.route, status.Sender, func(m *meter) {
		if m.Heard = time.Now(); freed {
			m.Delivered += next.SignedBytes - s.SignedBytes
			m.Receipt, m.Active, m.Owed, m.Stuck = m.Heard, m.Heard, time.Time{}, time.Time{}
		}
	})
	if s.route.Onward != "" && !next.Passing && next.Epoch == s.Epoch && (s.Passing || freed) {
		o.node.store.Log(store.Event{Action: store.Passed, Task: o.task, Peer: s.Recipient, Epoch: next.Epoch, Seq: next.Signed})
	}
}

// recordApplied counts and logs a packet that has taken effect.
func (in *incoming) recordApplied(a *application) {
	n, steps := in.node, slices.Concat(a.Value.watch.steps, a.watch.steps)
	n.meters.with(in.route, status.Recipient, func(m *meter) {
		m.move(a.tally)
		m.Delivered, m.Receipt, m.Stuck = m.Delivered+int64(a.Size), m.Active, time.Time{}
	})
	if in.onward == nil {
		n.meters.add(&n.meters.loaded, a.tally)
	}
	n.meters.time(in.at.task, true, steps)
	n.store.Log(store.Event{
		Action: store.Applied, Task: in.at.task, Peer: in.at.peer, Event: a.Value.Event, Epoch: a.Epoch, Seq: a.Seq, Bytes: a.Size,
		Aside: a.aside, Items: a.tally.items, Steps: steps,
	})
}

// overhear lets a hub follow a stream by the parts of packets that are not sealed.
// A sender probes only while it is owed a receipt, so probes that go unanswered
// tell of a silent recipient, even if other processes relay too.
func (ms *meters) overhear(s *route.Stream, p *packet.Packet) {
	ms.with(s, status.Relay, func(m *meter) {
		now := time.Now()
		switch p.Kind {
		case packet.Data:
			m.Delivered, m.Active = m.Delivered+int64(len(p.Content)), now
		case packet.Probe:
			if m.probes, m.probed = m.probes+1, now; m.probes == 1 {
				m.Owed = now
			}
		case packet.Receipt:
			var r delivery.Receipt
			if json.Unmarshal(p.Content, &r) != nil {
				return
			}
			if r.Position != m.at && !r.Hello {
				m.Receipt = now
			}
			m.at, m.Heard, m.probes, m.Reported = r.Position, now, 0, int64(r.Aside)
			if !r.Held {
				m.Hold = status.Trouble{}
			} else if m.Hold.Reason == "" {
				m.Hold = status.Trouble{Reason: "the reason is sealed; xflow status at " + s.From + " or " + s.To + " gives it", Since: now}
			}
		default:
		}
	})
}
