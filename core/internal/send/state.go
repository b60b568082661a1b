package send

import (
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// Work is a set of things that a stream has yet to do. It is the one answer to "is this
// stream finished?": a caller names the work that it waits for, and looks whether any remains.
type Work uint8

// The kinds of work, in the order that they end.
const (
	// Copying: a fresh copy is not yet wholly in the outbox.
	Copying Work = 1 << iota
	// Unpublished: packets in the outbox are not yet with the broker.
	Unpublished
	// Probing: a probe that was asked for is not yet with the broker.
	Probing
	// Unsigned: the recipient has yet to sign for packets.
	Unsigned
	// Passing: the recipient is a transforming hub, and those beyond it have yet to sign.
	Passing
	// Doubted: a recipient in another process has told of doubts, and not yet of their end.
	Doubted

	// Undelivered is the work that stands between the source's data and its targets.
	Undelivered = Copying | Unsigned | Passing
)

// Has reports whether w includes any of kinds.
func (w Work) Has(kinds Work) bool { return w&kinds != 0 }

// A State is a snapshot of a task.
type State struct {
	// Reading is set while a read, a retry or a fresh copy is owed or under way.
	Reading bool
	// Drafting is set while batches are on their way to the outbox.
	Drafting bool
	// OwesTokens is set until the source has been told of all that is committed or signed for.
	OwesTokens bool
	// Hold is that of the source, or of a stage before the outbox.
	Hold    monitor.Hold
	Streams []StreamState
}

// A StreamState is a snapshot of the sending end of one stream.
type StreamState struct {
	Route *route.Stream
	store.OutStream
	// Remaining is empty if the stream is finished.
	Remaining Work
	Hold      monitor.Hold
	// HeldRemotely is set if Hold was told to this node, and is no failure of its own.
	HeldRemotely bool
	// Doubts is the recipient's latest count.
	Doubts int
}

// State returns a snapshot. Work only ever passes from the reader to the streams and from
// them to the tokens, and is looked for in that order, so none is missed on its way.
func (t *Task) State() State {
	var s State
	s.Reading = !t.reader.reads.Idle() || !t.reader.retries.Idle()
	s.Drafting = t.reader.drafting.Load()
	s.Streams = t.streams.snapshot()
	s.OwesTokens = !t.env.tokenPasses.Idle()
	s.Hold = t.env.Holds.Oldest(monitor.Place{Task: t.env.task})
	for _, stream := range s.Streams {
		s.Reading = s.Reading || stream.Remaining.Has(Copying)
	}
	return s
}

// To returns the state of the stream to a recipient, or the zero value if there is none.
func (s State) To(recipient string) StreamState {
	for _, stream := range s.Streams {
		if stream.Recipient == recipient {
			return stream
		}
	}
	return StreamState{}
}

func (s *stream) remaining() (w Work) {
	if s.Retired {
		return 0
	}
	add := func(kind Work, remains bool) {
		if remains {
			w |= kind
		}
	}
	add(Copying, s.Copying)
	add(Unpublished, s.Sent < s.Last)
	add(Probing, s.probing)
	add(Unsigned, s.Signed < s.Last)
	add(Passing, s.Passing)
	add(Doubted, s.doubts.standing)
	return w
}
