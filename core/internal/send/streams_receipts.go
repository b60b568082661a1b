package send

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// errDiverged is why a receipt is not taken until it is known whether another process runs this node.
var errDiverged = errors.New("the recipient has heard from this node what its state does not know of")

// A signedReceipt is a receipt with the packet that it came in.
type signedReceipt struct {
	delivery.Receipt
	raw []byte
	// noTwin is set once it is known that no other process runs this node.
	noTwin bool
}

// receive does what a receipt asks: it frees packets, goes back for a gap, or begins a new epoch.
func (ss *streams) receive(ctx context.Context, from string, r signedReceipt) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s, outbox := ss.find(from), ss.env.outbox
	if s.Retired || s.Yielded() || ctx.Err() != nil {
		return nil
	}
	digest := ""
	if r.Epoch == s.Epoch && r.Seq > s.Signed && r.Seq <= s.Last {
		e, err := outbox.Entry(from, r.Seq)
		if err != nil {
			return err
		}
		digest = e.Digest()
	}
	// A late receipt has an old count.
	if r.Epoch == s.Epoch && r.Seq >= s.Signed {
		if err := ss.doubts.hear(from, &s.doubts, r.Doubts); err != nil {
			return err
		}
	}
	if err := ss.doubts.raiseIfRestored(s.OutStream, r.Receipt); err != nil {
		return err
	}
	next := s.OutStream
	outcome := next.Receive(r.Receipt, digest)
	if outcome.Diverged {
		if !r.noTwin {
			return errDiverged
		}
		if err := ss.doubts.raiseIfForgotten(s.OutStream); err != nil {
			return err
		}
	}
	if err := ss.noteKept(s, r.Receipt, outcome); err != nil {
		return err
	}
	var err error
	switch {
	case outcome.Resync != "":
		err = outbox.Restart(&next, r.Epoch)
	case outcome.Freed:
		next.Receipt = r.raw
		err = outbox.Free(&next)
	case outcome.Resend || next.Aside != s.Aside:
		err = outbox.Save(&next)
	}
	if err != nil {
		return err
	}
	recordReceipt(ss.env, s, &next, outcome)
	s.OutStream = next
	s.followReceipt(r.Receipt, outcome)
	if outcome.Freed {
		ss.env.roomFreed.Raise()
		ss.env.askForTokens()
	}
	if outcome.Resync != "" {
		ss.env.wakeReader.Raise()
	}
	ss.env.wakePublisher.Raise()
	return nil
}

// noteKept stores whether a recipient keeps the rows of a held table, before their packets are freed.
// One that stops keeping them as it loses its place may have lost them too.
func (ss *streams) noteKept(s *stream, r delivery.Receipt, outcome delivery.Outcome) error {
	restarts := outcome.Resync != ""
	late := r.Epoch != s.Epoch || r.Seq < s.Signed
	if s.route.Onward != "" || r.Passing == s.kept || (late && !restarts) {
		return nil
	}
	if s.kept && restarts {
		if err := ss.doubts.raiseForKept(s.Recipient); err != nil {
			return err
		}
	}
	if err := ss.env.outbox.SetKept(s.Recipient, r.Passing); err != nil {
		return err
	}
	s.kept = r.Passing
	return nil
}

// followReceipt sets the holds and the next probe of a stream that has just taken r.
func (s *stream) followReceipt(r delivery.Receipt, outcome delivery.Outcome) {
	if s.Held == "" && r.Passing {
		s.remote.Set(r.Reason)
	} else {
		s.remote.Set(s.Held)
	}
	if outcome.Freed {
		s.signedAt = time.Now()
		s.probeBackoff.Reset()
		// What could not be published needs no publishing once it is signed for.
		if s.Signed == s.Last {
			s.local.Release()
		}
	}
	if (outcome.Freed || outcome.Resend) && !s.probing {
		s.probeAt = time.Time{}
	}
	if outcome.Probe || outcome.Resync != "" {
		s.probeNow()
	}
}

// recordReceipt logs and counts a receipt that is about to change s into next.
func recordReceipt(e *env, s *stream, next *store.OutStream, outcome delivery.Outcome) {
	log := e.Log.With("task", e.task, "peer", s.Recipient)
	if outcome.Resync != "" {
		log.Warn("sending a fresh copy", "reason", outcome.Resync)
		e.Store.Log(store.Event{Action: store.Resync, Task: e.task, Peer: s.Recipient, Detail: outcome.Resync})
	}
	if s.route.Onward != "" && !next.Passing && next.Epoch == s.Epoch && (s.Passing || outcome.Freed) {
		e.Store.Log(store.Event{Action: store.Passed, Task: e.task, Peer: s.Recipient, Epoch: next.Epoch, Seq: next.Signed})
	}
	if outcome.Resend {
		log.Info("resending at the recipient's request", "from_packet", next.Sent+1)
		e.Store.Log(store.Event{Action: store.Resent, Task: e.task, Peer: s.Recipient, Seq: next.Sent + 1, Detail: fmt.Sprintf("through %d", s.Sent)})
	}
	var signed int64
	if outcome.Freed {
		signed = next.SignedBytes - s.SignedBytes
	}
	var items uint64
	if next.Aside > s.Aside {
		items = next.Aside - s.Aside
		log.Warn("the recipient has set items aside", "items", items)
	}
	e.Meters.Heard(s.route, signed, items)
}

func (ss *streams) refused(ctx context.Context, by, recipient string) error {
	s := ss.find(recipient)
	if s == nil {
		return ErrNotSent
	}
	if !slices.Contains(s.route.Path, by) {
		return errors.New("it refuses a stream that does not pass its signer")
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.Owed() && ctx.Err() == nil {
		s.remote.Set(fmt.Sprintf("the files at %s have no stream of %q to %s; give it the same files as here", by, ss.env.task, recipient))
	}
	return nil
}

// ErrNotSent is why a refusal of an unknown stream is itself refused.
var ErrNotSent = errors.New("it refuses a stream that this node does not send")

// yield holds a stream, and leaves its recipient to a twin.
func (ss *streams) yield(ctx context.Context, recipient string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	s := ss.find(recipient)
	s.Yield()
	s.cancelProbe()
	s.remote.Set(link.ErrTwin.Error())
	ss.yielded.Raise()
}

// resume undoes every yield.
func (ss *streams) resume() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.list {
		if s.Yielded() {
			s.Resume()
			s.remote.Release()
			s.probeNow()
		}
	}
	ss.env.wakePublisher.Raise()
}
