package delivery

import (
	"maps"
	"slices"
	"testing"
)

// backUpSender returns what puts the sender back as it is now. Its old packets stay in flight.
func (w *world) backUpSender() (restore func()) {
	sender, outbox, read := w.sender, maps.Clone(w.outbox), w.read
	return func() {
		w.sender, w.outbox, w.read = sender, maps.Clone(outbox), read
		w.crashSender()
		if w.random.IntN(2) == 0 {
			// The source has meanwhile let go of what the sender forgot.
			w.made = read
		}
	}
}

// backUpReceiver does the same for the receiver, with its target.
func (w *world) backUpReceiver() (restore func()) {
	stored, applied := w.stored, slices.Clone(w.applied)
	return func() {
		w.stored, w.applied = stored, slices.Clone(applied)
		w.restartReceiver()
	}
}

// Either end is wiped or restored, at any moment and any number of times, amid all other faults.
func TestRestoresAreMendedWithNoOperator(t *testing.T) {
	resyncs := 0
	for seed := range uint64(2 * schedules) {
		w := newWorld(t, seed)
		restores := []func(){w.backUpSender(), w.backUpReceiver()}
		for range 1 + w.random.IntN(6) {
			w.storm(w.random.IntN(200))
			restores = append(restores, w.backUpSender(), w.backUpReceiver())
			w.storm(w.random.IntN(200))
			restores[w.random.IntN(len(restores))]()
		}
		w.mend()
		resyncs += w.epochs
	}
	if resyncs < schedules {
		t.Errorf("only %d restores needed a fresh copy", resyncs)
	}
}

// mend runs without faults, and checks that the ends then agree and that no item is missing.
func (w *world) mend() {
	w.t.Helper()
	w.catchUp()
	w.calm()
	// A receipt from before a restore can hide it until the sender's next probe.
	w.calm()
	for range gapTicks {
		w.tick()
	}
	w.calm()

	want := Position{w.sender.Epoch, w.sender.Last, w.sender.LastDigest}
	if r := w.receiver.Receipt(); r.Position != want || r.Broken || w.receiver.Gap() != 0 {
		w.fail("the sender is at %+v, but the receiver says %+v", want, r)
	}
	for item := 1; item <= w.made; item++ {
		if !slices.Contains(w.applied, item) {
			w.fail("item %d of %d is missing from %v", item, w.made, w.applied)
		}
	}
}
