package delivery

import (
	"cmp"
	"fmt"
)

// A Sender is the sending end of a stream. Its exported fields are durable;
// Sent may be stored late, at the cost of repeats.
type Sender struct {
	Epoch, Round uint64
	// Last is the newest packet in the outbox, Sent the newest that the broker
	// has confirmed with all before it, and Signed the newest signed for.
	Last, Sent, Signed       uint64
	LastDigest, SignedDigest string
	// Aside is the receiver's count of what it has set aside.
	Aside uint64
	// Held is why the receiver cannot go on, or empty.
	Held string
	// Passing is set while data waits beyond a transforming hub, or for a held table.
	Passing bool

	// published is the newest packet given to the broker, confirmed or not.
	published uint64
	// yielded is set while the stream is left to another copy of this sender.
	yielded bool
}

// Append numbers a new packet, and returns the digest of the one before.
func (s *Sender) Append(digest string) (seq uint64, prev string) {
	s.Last++
	prev, s.LastDigest = s.LastDigest, digest
	return s.Last, prev
}

// Next returns the number to publish next, if there is one.
func (s *Sender) Next() (seq uint64, ok bool) {
	seq = max(s.published, s.Sent) + 1
	return seq, seq <= s.Last && s.Held == "" && !s.yielded
}

// Publish notes that the packet which Next named is being published.
func (s *Sender) Publish(seq uint64, prev string, replay bool) Entry {
	s.published = seq
	return Entry{Epoch: s.Epoch, Seq: seq, Prev: prev, Floor: s.Signed + 1, Round: s.Round, Replay: replay}
}

// Confirmed notes that the broker has taken a packet. One that follows a
// failure does not count: it is published again after the one that failed.
func (s *Sender) Confirmed(e Entry) {
	if e.Epoch == s.Epoch && e.Round == s.Round && e.Seq == s.Sent+1 {
		s.Sent = e.Seq
	}
}

// Failed notes that a publish failed, or that its fate is unknown.
func (s *Sender) Failed() { s.published = s.Sent }

// Owed reports whether the receiver has something to answer for.
func (s *Sender) Owed() bool {
	return !s.yielded && (s.Signed < s.Sent || s.Held != "" || s.Passing)
}

// Yield stops the stream, and has it ignore receipts, while another copy of this
// sender runs. Otherwise each would answer the other's epochs with later ones, for ever.
func (s *Sender) Yield() { s.yielded = true }

// Yielded reports whether the stream has been stopped by [Sender.Yield].
func (s *Sender) Yielded() bool { return s.yielded }

// Resume undoes [Sender.Yield]. A probe should follow, whose answer says what is needed.
func (s *Sender) Resume() { s.yielded = false }

// Probe returns the entry of a probe, which must travel behind the packets.
func (s *Sender) Probe() Entry {
	return Entry{Epoch: s.Epoch, Seq: s.Sent, Floor: s.Signed + 1, Round: s.Round}
}

// An Outcome is what a receipt asks of the sender's surroundings.
type Outcome struct {
	// Freed is set if Signed has advanced.
	Freed bool
	// Resend is set if the stream has gone back for a gap.
	Resend bool
	// Probe asks for a probe now.
	Probe bool
	// Resync, if not empty, is why the stream needs [Sender.Restart].
	Resync string
	// Diverged, with Resync, says that the receiver has heard from this node what its
	// state does not know of. If another copy of it is running, [Sender.Yield] is due instead.
	Diverged bool
}

func diverged(sign string) Outcome {
	return Outcome{Resync: sign + ", so this node's state is from a backup, or another copy of the node has run", Diverged: true}
}

// maxCount is beyond any true number in a receipt. A sender that took up a larger
// one could not store its stream, nor with it those of the other recipients.
const maxCount = 1 << 62

// Receive takes a receipt. digest is that of the packet which r signs for, if
// the outbox holds one of that number.
func (s *Sender) Receive(r Receipt, digest string) Outcome {
	if r.Seq == s.Signed {
		digest = s.SignedDigest
	}
	switch {
	case s.yielded || max(r.Epoch, r.Round, r.Aside) > maxCount:
		return Outcome{}
	case r.Epoch < s.Epoch:
		return Outcome{Probe: r.Hello}
	case r.Epoch > s.Epoch:
		return diverged("the recipient has seen a later epoch")
	case r.Broken:
		return Outcome{Resync: cmp.Or(r.Reason, "the recipient has lost its place")}
	case r.Seq < s.Signed:
		// Late, or from a restored receiver; a probe's floor tells them apart.
		return Outcome{Probe: r.Hello}
	case r.Seq > s.Last || r.Digest != digest:
		return diverged(fmt.Sprintf("the recipient's packet %d is not this node's", r.Seq))
	case r.Want > s.Last:
		return diverged(fmt.Sprintf("the recipient asks for packet %d, which this node has not made", r.Want))
	}

	out := Outcome{Freed: r.Seq > s.Signed}
	s.Signed, s.SignedDigest, s.Sent, s.Aside = r.Seq, r.Digest, max(s.Sent, r.Seq), r.Aside
	wasHeld := s.Held != ""
	s.Passing = r.Passing
	if s.Held = ""; r.Held {
		s.Held = cmp.Or(r.Reason, "the recipient gave no reason")
	}
	if r.Round > s.Round {
		s.Round, s.published = r.Round, s.Sent
	}
	if r.Want > s.Signed && r.Round == s.Round {
		s.Round++
		s.Sent, s.published, out.Resend = r.Want-1, r.Want-1, true
	}
	out.Probe = s.Owed() && !out.Resend && (r.Hello || (wasHeld && !r.Held))
	return out
}

// Restart begins a new epoch, later than both its own and the receiver's. The
// caller then appends again every packet that was not signed for. now is any
// clock; it keeps a sender that lost its state from using an epoch twice.
func (s *Sender) Restart(now, receivers uint64) {
	*s = Sender{Epoch: max(now, s.Epoch+1, receivers+1), Aside: s.Aside}
}
