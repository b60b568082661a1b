package node

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A survey is what a single run has yet to do, and what it has given up on.
type survey struct {
	busy, held []error
}

// note files one place. work says what remains there, or is empty.
func (r *onceRun) note(s *survey, n *Node, at place, work string) {
	hold, held := n.holds.oldest(at)
	switch {
	case held && time.Since(hold.Since) > r.HoldPatience:
		// Both ends of a stream report its hold.
		if !slices.ContainsFunc(s.held, func(e error) bool { return e.Error() == hold.String() }) {
			s.held = append(s.held, errors.New(hold.String()))
		}
	case held:
		s.busy = append(s.busy, errors.New(hold.String()))
	case work != "":
		s.busy = append(s.busy, fmt.Errorf("%s at %s: %s", at.task, n.name, work))
	}
}

func (r *onceRun) senders(s *survey) {
	for _, n := range r.nodes {
		for _, o := range n.view().outgoing {
			r.sender(s, o)
		}
		if n.requests.busy() {
			s.busy = append(s.busy, errors.New(n.name+" is still answering a command"))
		}
	}
}

func (r *onceRun) sender(s *survey, o *outgoing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	work := ""
	if !o.reads.idle() || !o.tokens.idle() || !o.retries.idle() || slices.ContainsFunc(o.streams, func(st *outStream) bool { return st.Copying }) {
		work = "the source is still being read"
	}
	r.note(s, o.node, place{task: o.task}, work)
	for _, st := range o.streams {
		work = ""
		switch {
		case st.Sent < st.Last || st.probing:
			work = fmt.Sprintf("%d packets for %s are not yet with the broker", st.Last-st.Sent, st.Recipient)
		case st.Signed < st.Last && (r.runs(st.Recipient) || r.Wait):
			work = fmt.Sprintf("%s has yet to sign for %d packets", st.Recipient, st.Last-st.Signed)
		case st.Passing && r.Wait:
			work = "the recipients beyond " + st.Recipient + " have yet to sign"
		case st.doubtStands && r.Wait && time.Since(r.start) < doubtPatience:
			work = st.Recipient + " has yet to say whether its doubts have ended"
		}
		r.note(s, o.node, place{task: o.task, peer: st.Recipient}, work)
	}
}

func (r *onceRun) receivers(s *survey) {
	for _, n := range r.nodes {
		for _, in := range n.view().incoming {
			in.mu.Lock()
			work := ""
			if len(in.state.Queue()) > 0 || in.state.Gap() != 0 || in.state.Broken() != "" || in.answer || in.answering || !in.retries.idle() {
				work = "packets from " + in.at.peer + " are still being applied"
			}
			in.mu.Unlock()
			r.note(s, n, in.at, work)
		}
	}
}
