package monitor

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// overheardFor is how long a hub believes what it has overheard of a stream in
// trouble. It is longer than the longest pause between probes.
const overheardFor = 5 * time.Minute

type meterKey struct {
	status.Key
	role status.Role
}

// A meter has the fields of an End that only the passing of packets can tell.
type meter struct {
	status.End
	// version is that of the Transfer.
	version uint32
	// at is the position that was last seen to be signed for.
	at delivery.Position
	// probes counts those that a hub has relayed since the last receipt, and probed is when it last did.
	probes int
	probed time.Time
}

func (m *meter) move(t Tally) {
	m.Moved, m.Active = m.Moved.Plus(t.Amount), time.Now()
	for _, run := range t.copied {
		m.Copy = m.Copy.After(run.table, run.progress, run.last, m.Active)
	}
	for _, it := range t.Items {
		switch {
		case it.Version == 0:
		case it.Last || it.Abort:
			if it.Version == m.version {
				m.Transfer, m.version = status.Transfer{}, 0
			}
		case it.Version == m.version:
			m.Transfer.Done = it.Upto
			m.Transfer.Rows += it.Rows
		default:
			m.version = it.Version
			m.Transfer = status.Transfer{Name: it.Name, Done: it.Upto, Rows: it.Rows}
			if it.Upto > 0 {
				m.Transfer.Size = it.Size
			}
		}
	}
}

// since returns when a condition began, given the last answer. It is zero while the condition is false.
func since(began time.Time, holds bool, now time.Time) time.Time {
	if !holds {
		return time.Time{}
	}
	return cmp.Or(began, now)
}

// SenderEnd returns what the meters know of a stream's sending end, whose state is s. It
// reads the store only for a backlog that has moved.
func (ms *Meters) SenderEnd(r *route.Stream, s store.OutStream, unfinished bool, now time.Time) status.End {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.meter(r, status.Sender)
	first := m.at == delivery.Position{}
	at := delivery.Position{Epoch: s.Epoch, Seq: s.Signed}
	if at != m.at || s.Signed == s.Last {
		m.at, m.Oldest = at, time.Time{}
	}
	if s.Signed < s.Last && m.Oldest.IsZero() {
		// After a failure, as for a packet that has just been freed, the next look will do.
		if e, err := ms.store.Outbox(r.Task).Entry(r.To, s.Signed+1); err == nil {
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
	m.Owed = since(m.Owed, s.Signed < s.Sent, began)
	m.Stuck = since(m.Stuck, unfinished, began)
	return m.End
}

// RecipientEnd returns what the meters know of a stream's receiving end.
func (ms *Meters) RecipientEnd(r *route.Stream, unfinished bool, now time.Time) status.End {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.meter(r, status.Recipient)
	m.Stuck = since(m.Stuck, unfinished, now)
	return m.End
}

// RelayEnd returns what a hub has overheard of a stream.
func (ms *Meters) RelayEnd(r *route.Stream, now time.Time) status.End {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.meter(r, status.Relay)
	if now.Sub(m.probed) > overheardFor && now.Sub(m.Heard) > overheardFor {
		m.probes, m.Hold = 0, status.Trouble{}
	}
	end := m.End
	// One probe may only have crossed its receipt.
	if m.probes < 2 {
		end.Owed = time.Time{}
	}
	end.Stuck = end.Owed
	return end
}

// Overhear lets a hub follow a stream by the parts of packets that are not sealed.
// A sender probes only while it is owed a receipt, so probes that go unanswered
// tell of a silent recipient, even if other processes relay too.
func (ms *Meters) Overhear(s *route.Stream, p *packet.Packet) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m, now := ms.meter(s, status.Relay), time.Now()
	switch p.Kind {
	case packet.Data:
		m.Delivered += int64(len(p.Content))
		m.Active = now
	case packet.Probe:
		m.probes++
		m.probed = now
		if m.probes == 1 {
			m.Owed = now
		}
	case packet.Receipt:
		var r delivery.Receipt
		if json.Unmarshal(p.Content, &r) == nil {
			m.overhearReceipt(r, now)
		}
	default:
	}
}

func (m *meter) overhearReceipt(r delivery.Receipt, now time.Time) {
	if r.Position != m.at && !r.Hello {
		m.Receipt = now
	}
	m.at = r.Position
	m.Heard = now
	m.probes = 0
	m.Reported = int64(r.Aside)
	if !r.Held {
		m.Hold = status.Trouble{}
	} else if m.Hold.Reason == "" {
		m.Hold = status.Trouble{Reason: "the reason is sealed; xflow status at " + m.From + " or " + m.To + " gives it", Since: now}
	}
}
