// Package delivery is the logic of a stream's two ends, with no I/O and no
// clock. Given a link that loses, repeats and reorders, they apply each packet
// once and in order. docs/delivery.md gives the reasoning.
package delivery

// A Position is a place in a stream: the packet numbered Seq, or for Seq 0 the
// start of the epoch.
type Position struct {
	Epoch  uint64 `json:"epoch"`
	Seq    uint64 `json:"seq"`
	Digest string `json:"digest,omitempty"`
}

// An Entry places a packet in one stream. In a probe, Seq is the last packet
// that the broker has confirmed.
type Entry struct {
	Epoch uint64 `json:"epoch,omitempty"`
	Seq   uint64 `json:"seq,omitempty"`
	// Prev is the digest of the packet before.
	Prev string `json:"prev,omitempty"`
	// Floor is the oldest number that the sender still keeps.
	Floor uint64 `json:"floor,omitempty"`
	// Round counts the times that the sender has gone back. A gap request names
	// the round in which the gap was seen, so each gap causes one resend.
	Round uint64 `json:"round,omitempty"`
	// Replay marks a packet that comes before a fresh copy.
	Replay bool `json:"replay,omitempty"`
}

// A Receipt is all that a receiver has to say. Each stands alone, so any may
// be lost, repeated or late.
type Receipt struct {
	// Position is what has been durably applied, with all before it.
	Position
	// Aside counts what the stream has set aside, over its whole life.
	Aside uint64 `json:"aside,omitempty"`
	// Want, if not zero, asks for the packets from that number on.
	Want  uint64 `json:"want,omitempty"`
	Round uint64 `json:"round,omitempty"`
	// Held says that the next packet cannot be applied for now.
	Held bool `json:"held,omitempty"`
	// Broken says that this epoch cannot go on.
	Broken bool `json:"broken,omitempty"`
	// Hello marks the receipt that a receiver sends when it connects.
	Hello bool `json:"hello,omitempty"`
	// Passing is set by a transforming hub whose own recipients have yet to sign, and by
	// a recipient that has signed for the records of a held table.
	Passing bool `json:"passing,omitempty"`
	// Doubts counts those that stand at the recipient's loads, and beyond it if it is a hub.
	Doubts int `json:"doubts,omitempty"`
	// Reason explains Held or Broken, or else a hold beyond a hub. It may name
	// files, so it travels sealed.
	Reason string `json:"-"`
}
