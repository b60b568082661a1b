package delivery

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// A message is a packet, or a probe if item is 0.
type message struct {
	Entry
	item   int
	digest string
}

type kept struct {
	item         int
	prev, digest string
}

// schedules is how many seeds each simulation tries.
const schedules = 2000

// A world joins a sender and a receiver by a link that does its worst. Items
// are numbered from 1. An item that is read again gets another digest, as a packet does.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand

	sender Sender
	outbox map[uint64]kept
	// made counts the source's items, and read those that the sender knows of.
	made, read, packets int
	receiver            *Receiver[int]
	// stored is the receiver's durable position, and applied its target.
	stored  Position
	applied []int
	// everApplied holds digests, and is not lost in a restore.
	everApplied map[string]bool

	forth             []message
	back              []Receipt
	publishes, epochs int
	// twoSenders and twoReceivers are set while an end knows that a copy of it runs too.
	twoSenders, twoReceivers bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, everApplied: map[string]bool{}, random: rand.New(rand.NewPCG(seed, 0)), sender: Sender{Epoch: 1}, outbox: map[uint64]kept{}}
	w.restartReceiver()
	return w
}

func (w *world) restartReceiver() { w.receiver = NewReceiver[int](w.stored, 0, 3) }

func (w *world) enqueue(item int) {
	w.packets++
	digest := strconv.Itoa(w.packets)
	seq, prev := w.sender.Append(digest)
	w.outbox[seq] = kept{item, prev, digest}
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
}

func (w *world) produce() {
	w.made++
	w.catchUp()
}

func (w *world) catchUp() {
	for ; w.read < w.made; w.read++ {
		w.enqueue(w.read + 1)
	}
}

func (w *world) publish(confirmed bool) {
	seq, ok := w.sender.Next()
	if !ok {
		return
	}
	k, ok := w.outbox[seq]
	if !ok {
		w.fail("packet %d is wanted, but has left the outbox", seq)
	}
	e := w.sender.Publish(seq, k.prev, false)
	w.forth, w.publishes = append(w.forth, message{e, k.item, k.digest}), w.publishes+1
	if confirmed {
		w.sender.Confirmed(e)
	} else {
		w.sender.Failed()
	}
}

func (w *world) probe() { w.forth = append(w.forth, message{Entry: w.sender.Probe()}) }

func (w *world) answer() {
	if r := w.receiver.Receipt(); !r.Broken || !w.twoReceivers {
		w.back = append(w.back, r)
	}
}

// take removes a message from a link: the first, or with shuffle set any.
func take[T any](w *world, link *[]T, shuffle bool) (m T, ok bool) {
	if len(*link) == 0 {
		return m, false
	}
	i := 0
	if shuffle {
		i = w.random.IntN(len(*link))
	}
	m = (*link)[i]
	*link = slices.Delete(*link, i, i+1)
	return m, true
}

func (w *world) receive(shuffle bool) {
	switch m, ok := take(w, &w.forth, shuffle); {
	case !ok:
	case m.item == 0:
		w.receiver.Probe(m.Entry)
		w.answer()
	default:
		w.receiver.Offer(Packet[int]{Entry: m.Entry, Digest: m.digest, Size: 1, Value: m.item})
	}
}

func (w *world) apply() {
	if queue := w.receiver.Queue(); len(queue) > 0 {
		p := queue[0]
		if at := w.stored; p.Epoch < at.Epoch || (p.Epoch > at.Epoch && p.Seq != 1) || (p.Epoch == at.Epoch && (p.Seq != at.Seq+1 || p.Prev != at.Digest)) {
			w.fail("%+v is applied after %+v", p, at)
		}
		w.everApplied[p.Digest] = true
		w.applied, w.stored = append(w.applied, p.Value), Position{p.Epoch, p.Seq, p.Digest}
		w.receiver.Applied(0)
		w.answer()
	}
}

func (w *world) tick() {
	if w.receiver.Tick() {
		w.answer()
	}
}

func (w *world) hear(shuffle bool) {
	r, ok := take(w, &w.back, shuffle)
	if !ok {
		return
	}
	switch out := w.sender.Receive(r, w.outbox[r.Seq].digest); {
	case out.Diverged && w.twoSenders:
		w.sender.Yield()
	case out.Resync != "":
		w.sender.Restart(0, r.Epoch)
		w.epochs++
		clear(w.outbox)
		w.read = 0
		w.catchUp()
		w.probe()
	case out.Probe:
		w.probe()
	}
	for seq := w.sender.Signed; w.outbox[seq].item != 0; seq-- {
		if !w.everApplied[w.outbox[seq].digest] {
			w.fail("packet %d leaves the outbox, but was never applied", seq)
		}
		delete(w.outbox, seq)
	}
}

// storm takes random steps, with every fault that leaves durable state whole.
func (w *world) storm(steps int) {
	var shuffle bool
	actions := []func(){
		w.produce, w.probe, w.tick, w.tick, w.apply, w.apply,
		func() { w.publish(true) }, func() { w.publish(!shuffle) },
		func() { w.receive(shuffle) }, func() { w.receive(false) }, func() { w.receive(false) },
		func() { w.hear(shuffle) }, func() { w.hear(false) }, func() { w.hear(false) },
		w.fault,
	}
	for range steps {
		shuffle = w.random.IntN(4) == 0
		actions[w.random.IntN(len(actions))]()
	}
}

func (w *world) fault() {
	switch w.random.IntN(8) {
	case 0:
		take(w, &w.forth, true)
	case 1:
		take(w, &w.back, true)
	case 2:
		w.forth = append(w.forth, w.forth[:min(2, len(w.forth))]...)
		w.back = append(w.back, w.back[:min(2, len(w.back))]...)
	case 3:
		w.restartReceiver()
	case 4:
		w.crashSender()
	case 5:
		if len(w.receiver.Queue()) > 0 {
			w.receiver.Hold("held")
			w.answer()
		}
	case 6:
		w.receiver.SetFull(w.random.IntN(3) == 0)
	case 7:
		w.forth, w.back = nil, nil
	}
}

// crashSender loses what a sender stores late, or not at all.
func (w *world) crashSender() {
	w.sender.published, w.sender.Held = 0, ""
	w.sender.Resume()
	w.sender.Sent = max(w.sender.Signed, w.sender.Sent/2)
}

// calm runs without faults until all is signed for.
func (w *world) calm() {
	w.receiver.SetFull(false)
	w.probe()
	for range 100_000 {
		w.publish(true)
		w.receive(false)
		w.apply()
		w.tick()
		w.hear(false)
		if len(w.forth)+len(w.back) > 0 {
			continue
		}
		if w.sender.Signed == w.sender.Last && w.sender.Held == "" {
			return
		}
		if w.sender.Owed() {
			w.probe()
		}
	}
	w.fail("no end: sender %+v, receiver %+v", w.sender, w.receiver)
}

func upTo(n int) (items []int) {
	for i := range n {
		items = append(items, i+1)
	}
	return items
}

func TestEachItemOnceAndInOrder(t *testing.T) {
	for seed := range uint64(schedules) {
		w := newWorld(t, seed)
		w.storm(1500)
		w.calm()
		if !slices.Equal(w.applied, upTo(w.made)) || w.epochs > 0 {
			t.Fatalf("seed %d: %d items became %v, with %d resyncs", seed, w.made, w.applied, w.epochs)
		}
	}
}

func TestRestoredReceiverGetsAFreshCopy(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(t, seed)
		w.storm(300)
		backup := w.stored
		w.produce()
		w.calm()
		w.stored, w.applied = backup, nil
		w.restartReceiver()
		w.storm(300)
		w.calm()
		if w.epochs == 0 || !slices.Equal(w.applied[max(0, len(w.applied)-w.made):], upTo(w.made)) {
			t.Fatalf("seed %d: %d items became %v, with %d resyncs", seed, w.made, w.applied, w.epochs)
		}
	}
}

func TestRestoredSenderFreesNothing(t *testing.T) {
	// The restored sender makes fewer, as many, or more packets than it had lost.
	for fresh := 1; fresh <= 3; fresh++ {
		w := newWorld(t, 0)
		backup := w.sender
		w.produce()
		w.produce()
		w.calm()
		w.sender = backup
		for range fresh {
			w.produce()
		}
		w.calm()
		if w.epochs != 1 || !slices.Equal(w.applied[2:], upTo(w.made)) {
			t.Errorf("%d new packets: applied %v, with %d resyncs", fresh, w.applied, w.epochs)
		}
	}
}

func TestSlownessAloneResendsNothing(t *testing.T) {
	w := newWorld(t, 0)
	for range 50 {
		w.produce()
		w.publish(true)
		w.probe()
	}
	for len(w.forth) > 0 {
		w.receive(false)
		w.tick()
		w.tick()
		w.hear(false)
	}
	if w.calm(); w.publishes != 50 {
		t.Errorf("%d publishes of 50 packets", w.publishes)
	}
}

func TestOneGapCausesOneResend(t *testing.T) {
	w := newWorld(t, 0)
	w.produce()
	w.publish(true)
	w.forth = nil
	for range 20 {
		w.probe()
		w.receive(false)
		w.tick()
	}
	if w.calm(); w.publishes != 2 {
		t.Errorf("%d publishes of one packet lost once", w.publishes)
	}
}
