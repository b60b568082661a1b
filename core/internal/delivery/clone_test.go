package delivery

import (
	"maps"
	"slices"
	"testing"
)

// cloneSender starts a copy of the sender on the same links. It returns what gives the other copy its turn.
func (w *world) cloneSender() (swap func()) {
	sender, outbox := w.sender, maps.Clone(w.outbox)
	read := w.read
	return func() {
		sender, w.sender = w.sender, sender
		outbox, w.outbox = w.outbox, outbox
		read, w.read = w.read, read
	}
}

// cloneReceiver does the same for the receiver, with its target.
func (w *world) cloneReceiver() (swap func()) {
	receiver := NewReceiver[int](w.stored, 0, 3)
	stored, applied := w.stored, slices.Clone(w.applied)
	return func() {
		receiver, w.receiver = w.receiver, receiver
		stored, w.stored = w.stored, stored
		applied, w.applied = w.applied, applied
	}
}

// takeTurns runs two copies of one end, each taking some of the messages, with no other fault.
func (w *world) takeTurns(swap func(), turns int) {
	w.receiver.SetFull(false)
	for turn := range turns {
		if w.random.IntN(2) == 0 {
			swap()
		}
		if turn%20 == 0 {
			w.made++
		}
		w.catchUp()
		w.publish(true)
		if len(w.forth) == 0 && w.sender.Owed() {
			w.probe()
		}
		w.receive(false)
		w.apply()
		w.tick()
		w.hear(false)
	}
}

func TestClonesComeToRestAndTheSurvivorMendsTheStream(t *testing.T) {
	for name, clone := range map[string]func(w *world, known bool) (swap func()){
		"sender": func(w *world, known bool) func() {
			w.twoSenders = known
			return w.cloneSender()
		},
		"receiver": func(w *world, known bool) func() {
			w.twoReceivers = known
			return w.cloneReceiver()
		},
	} {
		// lateEpochs counts those begun once the two copies have long been running.
		lateEpochs := func(w *world, known bool) int {
			w.storm(w.random.IntN(200))
			swap := clone(w, known)
			for range w.random.IntN(10) {
				w.storm(w.random.IntN(40))
				swap()
			}
			w.takeTurns(swap, 500)
			before := w.epochs
			w.takeTurns(swap, 500)
			return w.epochs - before
		}
		t.Run(name, func(t *testing.T) {
			restless := 0
			for seed := range uint64(schedules / 4) {
				w := newWorld(t, seed)
				if n := lateEpochs(w, true); n > 0 {
					w.fail("%d more fresh copies", n)
				}
				w.twoSenders, w.twoReceivers = false, false
				w.sender.Resume()
				w.mend()
				restless += min(lateEpochs(newWorld(t, seed), false), 1)
			}
			if restless < schedules/8 {
				t.Errorf("copies that do not know of each other kept at it in only %d schedules, so this proves little", restless)
			}
		})
	}
}

// A backup of either end is restored while a copy of the sender runs.
func TestRestoresAmongClonesAreMended(t *testing.T) {
	for seed := range uint64(schedules) {
		w := newWorld(t, seed)
		w.storm(w.random.IntN(200))
		restores := []func(){w.backUpSender(), w.backUpReceiver()}
		swap := w.cloneSender()
		w.twoSenders = true
		for range 1 + w.random.IntN(6) {
			w.storm(w.random.IntN(100))
			swap()
			w.storm(w.random.IntN(100))
			restores[w.random.IntN(len(restores))]()
		}
		w.twoSenders = false
		w.sender.Resume()
		w.mend()
	}
}
