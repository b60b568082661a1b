package monitor

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/wake"
)

// Meters count what passes a node. They outlast reloads, and are safe for concurrent use.
type Meters struct {
	log      *slog.Logger
	store    *store.Store
	refusals Throttle

	mu                sync.Mutex
	streams           map[meterKey]*meter
	stages            map[status.Stage]*status.Stage
	refused           int64
	extracted, loaded status.Amount
	progress          progress
	// signal is raised when progress grows.
	signal wake.Signal
	// reported counts, by recipient, the items that its receipts have told of in this run.
	reported map[string]uint64
}

// NewMeters returns meters that write to a node's log and to the task log in its store.
func NewMeters(log *slog.Logger, s *store.Store) *Meters {
	return &Meters{
		log: log, store: s, streams: map[meterKey]*meter{}, stages: map[status.Stage]*status.Stage{},
		progress: progress{}, signal: wake.NewSignal(), reported: map[string]uint64{},
	}
}

// Signal is raised when [Meters.Flush] has something to log.
func (ms *Meters) Signal() wake.Signal { return ms.signal }

// A Passage is one packet's way through the stages at one end of its streams.
type Passage struct {
	Tally
	Steps []store.Step
	// AtHub is set at a transforming hub, where content neither enters nor leaves xflow.
	AtHub bool
}

// Queued counts a packet that has entered the outbox for some streams. at names their
// recipients, unless they are all of the task's.
func (ms *Meters) Queued(at Place, streams []*route.Stream, p Passage) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, s := range streams {
		ms.meter(s, status.Sender).move(p.Tally)
	}
	ms.signal.Raise()
	if p.AtHub {
		ms.progress.add(at, "transformed", p.Amount)
	} else {
		ms.progress.add(at, "extracted", p.Amount)
		ms.extracted = ms.extracted.Plus(p.Amount)
	}
	ms.addSteps(at, p.Steps)
}

// Heard notes a receipt. signed is the bytes that it has newly signed for, and aside the
// items that it is the first to tell of.
func (ms *Meters) Heard(s *route.Stream, signed int64, aside uint64) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.reported[s.To] += aside
	m := ms.meter(s, status.Sender)
	m.Heard = time.Now()
	if signed > 0 {
		m.Delivered += signed
		m.Receipt, m.Active = m.Heard, m.Heard
		m.Owed, m.Stuck = time.Time{}, time.Time{}
	}
}

// Applied counts a packet of some size that has taken effect.
func (ms *Meters) Applied(s *route.Stream, size int, p Passage) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.meter(s, status.Recipient)
	m.move(p.Tally)
	m.Delivered += int64(size)
	m.Receipt, m.Stuck = m.Active, time.Time{}
	at := Place{Task: s.Task, Peer: s.From, Inbound: true}
	if !p.AtHub {
		ms.progress.add(at, "loaded", p.Amount)
		ms.signal.Raise()
		ms.loaded = ms.loaded.Plus(p.Amount)
	}
	ms.addSteps(at, p.Steps)
}

// Refused counts a message that is dropped, and logs why. p is nil if it is no packet.
func (ms *Meters) Refused(p *packet.Packet, why error) {
	ms.mu.Lock()
	ms.refused++
	ms.mu.Unlock()
	if !ms.refusals.Allows(ms.log, "more packets are being refused than are logged") {
		return
	}
	if p == nil {
		ms.log.Warn("refused a packet", "reason", why)
		ms.store.Log(store.Event{Action: store.Refused, Detail: why.Error()})
		return
	}
	ms.log.Warn("refused a packet", "reason", why, "task", p.Task, "signer", p.Signer, "event", p.Event)
	ms.store.Log(store.Event{Action: store.Refused, Task: p.Task, Peer: p.Signer, Event: p.Event, Detail: why.Error()})
}

// ReportedAside returns, by recipient, how many items its receipts have told of in this run.
func (ms *Meters) ReportedAside() map[string]uint64 {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return maps.Clone(ms.reported)
}

// Flush logs what has moved since the last call, and writes the task log.
func (ms *Meters) Flush() {
	ms.mu.Lock()
	moved := ms.progress
	ms.progress = progress{}
	ms.mu.Unlock()
	moved.write(ms.log)
	if err := ms.store.FlushLog(); err != nil {
		ms.log.Warn("events are missing from the task log", "cause", err)
	}
}

// Totals returns a description of the node that has only its totals and its stages.
func (ms *Meters) Totals() status.Live {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	live := status.Live{Refused: ms.refused, Extracted: ms.extracted, Loaded: ms.loaded}
	for _, stage := range ms.stages {
		live.Stages = append(live.Stages, *stage)
	}
	slices.SortFunc(live.Stages, compareStages)
	return live
}

func compareStages(a, b status.Stage) int {
	order := cmp.Or(strings.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	switch {
	case order != 0 || a.Undoing == b.Undoing:
		return order
	case a.Undoing:
		return 1
	}
	return -1
}

// addSteps needs the lock.
func (ms *Meters) addSteps(at Place, steps []store.Step) {
	pipeline, _, _ := strings.Cut(at.Task, "/")
	for _, step := range steps {
		key := status.Stage{Pipeline: pipeline, Undoing: at.Inbound && status.IsWire(step.Kind), Step: store.Step{Kind: step.Kind, Name: step.Name}}
		if ms.stages[key] == nil {
			ms.stages[key] = new(key)
		}
		total := ms.stages[key]
		total.Batches++
		total.Bytes += step.Bytes
		total.Took += step.Took
	}
}

// meter needs the lock.
func (ms *Meters) meter(s *route.Stream, role status.Role) *meter {
	key := meterKey{status.Key{Task: s.Task, From: s.From, To: s.To}, role}
	if ms.streams[key] == nil {
		ms.streams[key] = &meter{End: status.End{Key: key.Key, Role: role}}
	}
	return ms.streams[key]
}
