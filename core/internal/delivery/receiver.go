package delivery

import "fmt"

// A Packet is one that has arrived, with whatever the caller needs to apply it.
type Packet[T any] struct {
	Entry
	Digest string
	Size   int
	Value  T
}

// A Verdict is what became of an offered packet.
type Verdict int

// The verdicts. Only a Queued packet is sure to be applied without the sender's help.
const (
	// Queued: it is next in order.
	Queued Verdict = iota
	// Early: it is kept until the packets before it come.
	Early
	// Repeat: it is applied or kept already.
	Repeat
	// Dropped: it cannot be used, or there is no room.
	Dropped
)

// A Receiver is the receiving end of a stream. Only its position and its count
// of what is set aside are durable.
type Receiver[T any] struct {
	applied Position
	aside   uint64
	// queue holds the packets to apply, in order, and tail is the last of them.
	queue []Packet[T]
	tail  Position
	early map[uint64]Packet[T]
	// room is the most bytes of early packets to keep.
	room int

	// seen is the highest number known to have been sent in round.
	round, seen uint64
	// gapAge counts the ticks for which the packet after tail has been missing.
	gapAge       int
	held, broken string
	// full is set while the caller can queue nothing more.
	full bool
}

// NewReceiver resumes at a stored position.
func NewReceiver[T any](applied Position, aside uint64, room int) *Receiver[T] {
	return &Receiver[T]{applied: applied, aside: aside, tail: applied, room: room, early: map[uint64]Packet[T]{}}
}

// observe takes what an entry says about the stream, and reports whether the
// entry belongs to an epoch that can go on.
func (r *Receiver[T]) observe(e Entry) bool {
	if e.Epoch < r.tail.Epoch {
		return false
	}
	if e.Epoch > r.tail.Epoch {
		r.tail, r.round, r.seen, r.broken = Position{Epoch: e.Epoch}, 0, 0, ""
		clear(r.early)
	}
	if e.Round > r.round {
		r.round, r.seen, r.gapAge = e.Round, 0, 0
	}
	if e.Round == r.round {
		r.seen = max(r.seen, e.Seq)
	}
	if e.Floor > r.tail.Seq+1 && r.broken == "" {
		r.broken = fmt.Sprintf("the recipient has lost packets %d to %d, which it had signed for", r.tail.Seq+1, e.Floor-1)
	}
	return r.broken == ""
}

// Probe takes a probe. It should be answered with a receipt.
func (r *Receiver[T]) Probe(e Entry) { r.observe(e) }

// Offer takes a packet.
func (r *Receiver[T]) Offer(p Packet[T]) Verdict {
	if !r.observe(p.Entry) {
		return Dropped
	}
	if _, kept := r.early[p.Seq]; kept || p.Seq <= r.tail.Seq {
		return Repeat
	}
	if r.full {
		return Dropped
	}
	if p.Seq > r.tail.Seq+1 {
		size := p.Size
		for _, other := range r.early {
			size += other.Size
		}
		if size > r.room {
			return Dropped
		}
		r.early[p.Seq] = p
		return Early
	}
	if !r.enqueue(p) {
		return Dropped
	}
	for next, ok := r.early[r.tail.Seq+1]; ok && r.enqueue(next); {
		delete(r.early, next.Seq)
		next, ok = r.early[r.tail.Seq+1]
	}
	return Queued
}

func (r *Receiver[T]) enqueue(p Packet[T]) bool {
	if p.Prev != r.tail.Digest {
		r.broken = fmt.Sprintf("packet %d does not follow the one that the recipient has", p.Seq)
		return false
	}
	r.queue = append(r.queue, p)
	r.tail, r.gapAge = Position{Epoch: p.Epoch, Seq: p.Seq, Digest: p.Digest}, 0
	return true
}

// Queue returns the packets to apply, in order.
func (r *Receiver[T]) Queue() []Packet[T] { return r.queue }

// Applied notes that the first of the queue is durably applied, and that aside
// of its items were set aside.
func (r *Receiver[T]) Applied(aside int) {
	p := r.queue[0]
	r.queue[0] = Packet[T]{}
	r.queue = r.queue[1:]
	r.applied, r.held = Position{Epoch: p.Epoch, Seq: p.Seq, Digest: p.Digest}, ""
	r.aside += uint64(aside)
}

// Hold notes why the first of the queue cannot be applied for now.
func (r *Receiver[T]) Hold(reason string) { r.held = reason }

// SetFull makes the receiver drop what comes, and not ask for it yet.
func (r *Receiver[T]) SetFull(full bool) { r.full = full }

// Lose notes that the first of the queue needs something that the target no
// longer has. The rest of its epoch leaves the queue.
func (r *Receiver[T]) Lose(reason string) {
	epoch := r.queue[0].Epoch
	for len(r.queue) > 0 && r.queue[0].Epoch == epoch {
		r.queue[0] = Packet[T]{}
		r.queue = r.queue[1:]
	}
	if r.held = ""; epoch == r.tail.Epoch {
		r.broken = reason
		clear(r.early)
	}
}

// Epoch returns the latest epoch that the receiver has heard of, or 0.
func (r *Receiver[T]) Epoch() uint64 { return r.tail.Epoch }

// Break asks for a new epoch, though what is queued can still be applied.
func (r *Receiver[T]) Break(reason string) {
	r.broken = reason
	clear(r.early)
}

// Gap returns the first number that was sent and has not come, or 0.
func (r *Receiver[T]) Gap() uint64 {
	if r.seen <= r.tail.Seq || r.broken != "" {
		return 0
	}
	return r.tail.Seq + 1
}

// Broken returns why the stream waits for a new epoch, or "".
func (r *Receiver[T]) Broken() string { return r.broken }

// gapTicks is how long a gap is given to fill by itself, as it does when
// several processes relay.
const gapTicks = 6

// Tick marks the passing of a moment, and reports whether a gap has just
// become worth asking for.
func (r *Receiver[T]) Tick() bool {
	if r.Gap() == 0 || r.full {
		r.gapAge = 0
		return false
	}
	r.gapAge++
	return r.gapAge == gapTicks
}

// Receipt returns what to tell the sender now.
func (r *Receiver[T]) Receipt() Receipt {
	out := Receipt{Position: r.applied, Aside: r.aside, Round: r.round}
	if r.applied.Epoch != r.tail.Epoch {
		out.Position = Position{Epoch: r.tail.Epoch}
	}
	switch {
	case r.broken != "":
		out.Broken, out.Reason = true, r.broken
	case r.held != "":
		out.Held, out.Reason = true, r.held
	case r.gapAge >= gapTicks && !r.full:
		out.Want = r.Gap()
	}
	return out
}
