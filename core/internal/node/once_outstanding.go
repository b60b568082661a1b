package node

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/send"
)

const (
	// doubtTimeout is how long a single run waits to hear that a recipient's doubts have ended.
	doubtTimeout = 3 * time.Second
	// However little patience a run has with holds, a recipient has leastAnswerPatience to answer
	// a healing or an audit. One in the same process is sure to be running, and has neighbourPatience.
	leastAnswerPatience = 4 * time.Second
	neighbourPatience   = time.Minute
)

// outstanding is what a single run has yet to do, and the holds that it has given up on.
type outstanding struct {
	patience   time.Duration
	busy, held []error
	// named lists the holds in held.
	named []monitor.Hold
}

// add files one end of a stream, or one source. work says what remains there, or is empty.
func (o *outstanding) add(task, node string, hold monitor.Hold, work string) {
	switch {
	case hold.Outlasts(o.patience):
		// Both ends of a stream report its hold.
		if !slices.ContainsFunc(o.named, hold.SameFault) {
			o.named = append(o.named, hold)
			o.held = append(o.held, errors.New(hold.String()))
		}
	case hold.Active():
		o.busy = append(o.busy, errors.New(hold.String()))
	case work != "":
		o.busy = append(o.busy, fmt.Errorf("%s at %s: %s", task, node, work))
	}
}

func (r *onceRun) newOutstanding() *outstanding { return &outstanding{patience: r.HoldPatience} }

func (r *onceRun) everyone() *outstanding {
	left := r.newOutstanding()
	r.senders(left)
	r.receivers(left)
	return left
}

func (r *onceRun) senders(left *outstanding) {
	for _, n := range r.nodes {
		for name, t := range n.view().tasks {
			state, work := t.State(), ""
			if state.Reading || state.OwesTokens {
				work = "the source is still being read"
			}
			left.add(name, n.Name(), state.Hold, work)
			for _, s := range state.Streams {
				work := describeWork(s, s.Remaining&r.awaited(s.Recipient))
				// A read asks for healing before it ends, so this comes after the look at the task.
				if work == "" && !state.Hold.Active() && r.awaitsComparison(t.source, s.Recipient) {
					work = "the tables of " + s.Recipient + " are still being healed or audited"
				}
				left.add(name, n.Name(), s.Hold, work)
			}
		}
		if n.requests.busy() {
			left.busy = append(left.busy, errors.New(n.Name()+" is still answering a command"))
		}
	}
}

// awaitsComparison reports whether the run waits for a healing or an audit of a source, which may be nil.
// It gives up on a recipient in another process that does not answer, as it does on a hold.
func (r *onceRun) awaitsComparison(s *source, recipient string) bool {
	if s == nil || s.idle {
		return false
	}
	state := s.auditor.State(recipient)
	patience := max(r.HoldPatience, leastAnswerPatience)
	if r.runs(recipient) {
		patience = max(patience, neighbourPatience)
	}
	return state.Busy && (state.Unanswered.IsZero() || time.Since(state.Unanswered) < patience)
}

// awaited returns the work of a stream to a recipient that the run waits for.
func (r *onceRun) awaited(recipient string) send.Work {
	work := send.Unpublished | send.Probing
	if r.Wait || r.runs(recipient) {
		work |= send.Unsigned
	}
	if r.Wait {
		work |= send.Passing
	}
	if r.Wait && time.Since(r.start) < doubtTimeout {
		work |= send.Doubted
	}
	return work
}

// describeWork puts the first of some of a stream's work in words. It is empty if there is none.
func describeWork(s send.StreamState, work send.Work) string {
	switch {
	case work.Has(send.Unpublished | send.Probing):
		return fmt.Sprintf("%d packets for %s are not yet with the broker", s.Last-s.Sent, s.Recipient)
	case work.Has(send.Unsigned):
		return fmt.Sprintf("%s has yet to sign for %d packets", s.Recipient, s.Last-s.Signed)
	case work.Has(send.Passing) && s.Route.Onward == "":
		return s.Recipient + " keeps rows that it has yet to load"
	case work.Has(send.Passing):
		return "the recipients beyond " + s.Recipient + " have yet to sign"
	case work.Has(send.Doubted):
		return s.Recipient + " has yet to say whether its doubts have ended"
	}
	return ""
}

func (r *onceRun) receivers(left *outstanding) {
	for _, n := range r.nodes {
		for _, in := range n.view().streams {
			state, work := in.State(), ""
			if state.Remaining != 0 {
				work = "packets from " + in.Route().From + " are still being applied"
			}
			left.add(in.Route().Task, n.Name(), state.Hold, work)
		}
	}
}
