package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// receive takes a verified receipt. If it cannot be stored it is as good as
// lost, and a probe will bring another.
func (o *outgoing) receive(from string, r delivery.Receipt, raw []byte) error {
	defer o.passBack()
	s := o.stream(from)
	err := o.takeReceipt(s, r, raw, false)
	if !errors.Is(err, errDiverged) {
		return err
	}
	// The broker is asked without the task's lock, which the source's commits need.
	if o.node.hasTwin(o.part.life, transport.Control) {
		o.yield(s)
		return nil
	}
	return o.takeReceipt(s, r, raw, true)
}

// errDiverged is why a receipt is not taken until it is known whether another process runs this node.
var errDiverged = errors.New("the recipient has heard from this node what its state does not know of")

// takeReceipt does what a receipt asks. alone says that no other process runs this node.
func (o *outgoing) takeReceipt(s *outStream, r delivery.Receipt, raw []byte, alone bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.Retired || s.Yielded() || o.part.life.Err() != nil {
		return nil
	}
	digest := ""
	if r.Epoch == s.Epoch && r.Seq > s.Signed && r.Seq <= s.Last {
		e, err := o.outbox.Entry(s.Recipient, r.Seq)
		if err != nil {
			return err
		}
		digest = e.Digest()
	}
	// A late receipt has an old count.
	if r.Epoch == s.Epoch && r.Seq >= s.Signed {
		if err := o.hearDoubts(s, r.Doubts); err != nil {
			return err
		}
	}
	if err := o.doubtIfRestored(s, r); err != nil {
		return err
	}
	next := s.OutStream
	outcome := next.Receive(r, digest)
	var err error
	switch {
	case outcome.Diverged && !alone:
		return errDiverged
	case outcome.Resync != "":
		err = o.outbox.Restart(&next, r.Epoch)
	case outcome.Freed:
		next.Receipt = raw
		err = o.outbox.Free(&next)
	case outcome.Resend || next.Aside != s.Aside:
		err = o.outbox.Save(&next)
	}
	if err != nil {
		return err
	}
	o.note(s, &next, outcome)
	s.OutStream = next
	if next.Held == "" && r.Passing {
		s.remote.set(r.Reason)
	} else {
		s.remote.set(next.Held)
	}
	if outcome.Freed {
		s.probes.Reset()
		// What could not be published needs no publishing once it is signed for.
		if s.Signed == s.Last {
			s.local.set("")
		}
		o.roomy.raise()
		o.tokens.wake()
	}
	if (outcome.Freed || outcome.Resend) && !s.probing {
		s.probeAt = time.Time{}
	}
	if outcome.Probe || outcome.Resync != "" {
		s.probeNow()
	}
	if outcome.Resync != "" {
		o.due.raise()
	}
	o.publishable.raise()
	return nil
}

// note logs what a receipt is about to change.
func (o *outgoing) note(s *outStream, next *store.OutStream, outcome delivery.Outcome) {
	n, event := o.node, store.Event{Task: o.task, Peer: s.Recipient}
	log := n.log.With("task", o.task, "peer", s.Recipient)
	if outcome.Resync != "" {
		log.Warn("sending a fresh copy", "reason", outcome.Resync)
		event.Action, event.Detail = store.Resync, outcome.Resync
		n.store.Log(event)
	}
	o.recordReceipt(s, next, outcome.Freed)
	if outcome.Resend {
		log.Info("resending at the recipient's request", "from_packet", next.Sent+1)
		event.Action = store.Resent
		event.Seq = next.Sent + 1
		event.Detail = fmt.Sprintf("through %d", s.Sent)
		n.store.Log(event)
	}
	if next.Aside > s.Aside {
		log.Warn("the recipient has set items aside", "items", next.Aside-s.Aside)
		n.progress.hear(s.Recipient, next.Aside-s.Aside)
	}
}
