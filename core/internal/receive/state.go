package receive

import (
	"time"

	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/status"
)

// Work is a set of things that a stream has yet to do. It is the one answer to "is this
// stream finished?": a caller names the work that it waits for, and looks whether any remains.
type Work uint8

// The kinds of work.
const (
	// Checking: the sinks have yet to be asked whether they have all that was signed for.
	Checking Work = 1 << iota
	// Missing: the stream waits for a packet that is known to have been sent, or for a new epoch.
	Missing
	// Unapplied: packets are here, and next in order, or the records of a held table are.
	Unapplied
	// Retrying: items that were set aside are to be tried again.
	Retrying
	// Unsigned: a receipt is owed, and is not yet with the broker.
	Unsigned
)

// Has reports whether w includes any of kinds.
func (w Work) Has(kinds Work) bool { return w&kinds != 0 }

// A State is a snapshot of a stream's receiving end.
type State struct {
	// Remaining is empty if the stream is finished.
	Remaining Work
	Hold      monitor.Hold
	// Backlog is what waits to be applied, and Oldest when the first of that was made.
	Backlog status.Backlog
	Oldest  time.Time
	// Writes counts the packets and the retries that the sinks have taken since the stream started.
	Writes int64
	// KeepsTables is set while the records of a held table wait here, although they are signed for.
	KeepsTables bool
}

// State returns a snapshot.
func (s *Stream) State() State {
	// What the loader does may leave work in the inbox, so it is looked at first.
	loading := s.loader.remaining()
	state := s.inbox.snapshot()
	state.Remaining |= loading
	state.KeepsTables = s.loader.holding.waits()
	state.Writes = s.loader.writes.Load()
	state.Hold = s.env.Holds.Oldest(s.env.place())
	return state
}

func (in *inbox) snapshot() (s State) {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	for _, p := range queue {
		s.Backlog.Packets++
		s.Backlog.Bytes += int64(p.Size)
	}
	if len(queue) > 0 {
		s.Remaining |= Unapplied
		s.Oldest = queue[0].Value.Created
	}
	if in.state.Gap() != 0 || in.state.Broken() != "" {
		s.Remaining |= Missing
	}
	if in.receipt.owed || in.receipt.sending {
		s.Remaining |= Unsigned
	}
	return s
}
