package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
)

const (
	// A stream flows for flowingFor after data has moved, and waits after waitingAfter without progress.
	flowingFor   = 5 * time.Second
	waitingAfter = 3 * time.Second
	// probeGap is more than the longest that a sender which is owed a receipt goes without asking.
	probeGap = 150 * time.Second
)

// A judge decides states.
type judge struct {
	Options
	now time.Time
	// sights holds each node's processes, its own before those that only relay.
	sights map[string][]*Sight
	ends   map[endKey]*seenEnd
}

type endKey struct {
	Key
	role Role
}

type seenEnd struct {
	End
	// live is set if a running node speaks for it. Otherwise End is from the store, or the node's last word.
	live bool
}

func newJudge(sights []Sight, opts Options, now time.Time) *judge {
	opts.Silence = cmp.Or(opts.Silence, DefaultSilence)
	j := &judge{Options: opts, now: now, sights: map[string][]*Sight{}, ends: map[endKey]*seenEnd{}}
	for i := range sights {
		s := &sights[i]
		j.sights[s.Node] = append(j.sights[s.Node], s)
		for _, e := range s.Ends {
			key := endKey{e.Key, e.Role}
			if !s.Running {
				e = End{Key: e.Key, Role: e.Role, Hold: e.Hold, Receipt: e.Receipt}
			}
			// Of several that relay, the last to hear from the recipient knows best.
			if old := j.ends[key]; old == nil || (s.Running && (!old.live || e.Heard.After(old.Heard))) {
				j.ends[key] = &seenEnd{e, s.Running}
			}
		}
		for _, stream := range s.Stored {
			e := s.storedEnd(stream)
			if old := j.ends[endKey{e.Key, Sender}]; old == nil {
				j.ends[endKey{e.Key, Sender}] = &seenEnd{End: e}
			} else if !old.live {
				e.Hold = old.Hold
				old.End = e
			}
		}
	}
	return j
}

// running returns a process of a node that runs, or nil.
func (j *judge) running(node string) *Sight {
	if i := slices.IndexFunc(j.sights[node], func(s *Sight) bool { return s.Running }); i >= 0 {
		return j.sights[node][i]
	}
	return nil
}

// A verdict is a state, why it is so, since when, and where.
type verdict struct {
	state  State
	reason string
	since  time.Time
	at     string
}

// fault says what is wrong with a node that can be seen. With brokers that
// includes its own, and those of the chosen hubs.
func (j *judge) fault(node string, brokers bool, chosen func(hub string) bool) verdict {
	s := j.running(node)
	switch {
	case s == nil:
		return verdict{state: Stopped, reason: node + " is not running", at: node}
	case s.Frozen:
		return verdict{state: Stalled, reason: node + " does not answer; its process may be suspended, or stuck on its disk", at: node}
	case s.Mute:
		return verdict{state: Stalled, reason: node + " cannot write its state; its disk may be full", at: node}
	case s.Stopping:
		return verdict{state: Stopped, reason: node + " is stopping", at: node}
	case !brokers:
		return verdict{}
	case s.Fault.Reason != "":
		return verdict{Offline, node + ": " + s.Fault.Reason, s.Fault.Since, node}
	}
	for _, hub := range slices.Sorted(maps.Keys(s.Links)) {
		if link := s.Links[hub]; chosen(hub) {
			return verdict{Offline, fmt.Sprintf("the link from %s to %s is down: %s", node, hub, link.Reason), link.Since, node}
		}
	}
	return verdict{}
}

func (j *judge) node(n *config.Node) Node {
	node := Node{Name: n.Name, Hub: n.Hub, State: Elsewhere}
	if j.sights[n.Name] == nil {
		return node
	}
	v := j.fault(n.Name, true, func(string) bool { return true })
	node.State, node.Reason = cmp.Or(v.state, Running), v.reason
	for _, s := range j.sights[n.Name] {
		if s.Running {
			node.Reload = cmp.Or(node.Reload, s.Reload)
		}
		for _, items := range s.Aside {
			node.Aside += items
		}
	}
	return node
}

func (j *judge) stream(r *route.Stream) Stream {
	s := j.measure(r.Pipeline.Name, Key{r.Task, r.From, r.To}, r.Path)
	for _, end := range []struct {
		role Role
		node string
	}{{Sender, r.From}, {Recipient, r.To}} {
		if e := j.ends[endKey{s.Key, end.role}]; j.running(end.node) != nil && (e == nil || !e.live) && s.State != Retired && j.fault(end.node, false, nil).state == "" {
			s.State, s.At, s.Since = Stopped, end.node, time.Time{}
			s.Reason = end.node + " is running, but not this stream; if the files have changed, send it SIGHUP and see its log"
		}
	}
	j.addComparisons(&s, r)
	return s
}

// unlisted describes a stream that the files lack, if it runs or still keeps packets.
func (j *judge) unlisted(key Key) (Stream, bool) {
	pipeline, _, _ := strings.Cut(key.Task, "/")
	s := j.measure(pipeline, key, slices.Compact([]string{key.From, key.To}))
	for _, role := range []Role{Sender, Recipient} {
		if e := j.ends[endKey{key, role}]; e != nil && e.live {
			s.Reason = cmp.Or(s.Reason, "the files no longer have it; it runs until its node gets SIGHUP")
			return s, true
		}
	}
	s.State, s.At, s.Since = Orphaned, key.From, time.Time{}
	s.Reason = fmt.Sprintf("the outbox keeps packets of a stream that the files no longer have; restore it (a renamed pipeline needs id = %q), or drop them with xflow retire %s --pipeline %s",
		pipeline, key.To, pipeline)
	return s, s.Backlog != nil && s.Backlog.Packets > 0
}

func (j *judge) measure(pipeline string, key Key, path []string) Stream {
	s := Stream{Pipeline: pipeline, Key: key, Path: path, SeenBy: Relay, Source: j.source(key)}
	var from, via, to End
	best := &via
	if e := j.ends[endKey{key, Relay}]; e != nil {
		via = e.End
	}
	if sights := j.sights[key.To]; sights != nil {
		if e := j.ends[endKey{key, Recipient}]; e != nil {
			to = e.End
		}
		best, s.SeenBy, s.Aside = &to, Recipient, sights[0].Aside[store.Place{Task: key.Task, Sender: key.From}]
	}
	if sights := j.sights[key.From]; sights != nil {
		if e := j.ends[endKey{key, Sender}]; e != nil {
			from = e.End
		}
		best, s.SeenBy, s.Backlog = &from, Sender, &from.Backlog
		s.Aside += sights[0].Aside[store.Place{Task: key.Task}]
	}
	content := &from
	if to.Role != "" {
		content = &to
	} else if j.sights[key.To] == nil {
		s.Reported = best.Reported
	}
	s.Rate, s.LastReceipt, s.Copying = best.Rate, best.Receipt.UTC(), from.Copying
	s.ahead, s.contentRate = content == &from, content.ContentRate
	s.RowRate, s.Moved, s.Transfer = content.RowRate, content.Moved, content.Transfer
	s.Copy = content.Copy.timed(j.now)
	if !best.Oldest.IsZero() {
		s.Lag = max(j.now.Sub(best.Oldest), 0).Round(time.Millisecond).Seconds()
	}
	v := verdict{state: Retired, reason: "xflow resync brings it back"}
	if !from.Retired {
		paused := j.pause(&s, &from, &to)
		v = cmp.Or(j.pathFault(&s, &from, &to), paused, j.hold(&s, &from, &via, &to), j.pace(&s, best))
		if v.state != Paused && paused.state == Paused {
			v.reason += "; the pipeline is paused at " + paused.at
		}
	}
	s.State, s.Reason, s.Since, s.At = v.state, v.reason, v.since.UTC(), v.at
	return s
}

// pathFault finds a node on a stream's way that cannot carry it.
func (j *judge) pathFault(s *Stream, from, to *End) verdict {
	for _, node := range s.Path {
		if j.sights[node] == nil {
			continue
		}
		v := j.fault(node, len(s.Path) > 1, func(hub string) bool { return slices.Contains(s.Path, hub) })
		if hold := cmp.Or(to.Hold, from.Hold); v.state == Stopped && hold.Reason != "" && !pausing.IsReason(hold.Reason) {
			v.reason += "; the stream was held: " + hold.Reason
		}
		if v.state != "" {
			return v
		}
	}
	return verdict{}
}

// pause finds an end that is paused. Of one that cannot be seen, only a hold tells.
func (j *judge) pause(s *Stream, from, to *End) verdict {
	paused := func(node string, since time.Time) verdict {
		return verdict{Paused, fmt.Sprintf("an operator has paused it at %s; xflow resume %s there goes on", node, s.Pipeline), since, node}
	}
	id, _, _ := strings.Cut(s.Task, "/")
	for _, node := range []string{s.From, s.To} {
		if sights := j.sights[node]; sights != nil && !sights[0].Pauses[id].IsZero() {
			return paused(node, sights[0].Pauses[id])
		}
	}
	v := j.hold(s, from, &End{}, to)
	// A stopped node's last word may be older than a resume.
	stopped := j.sights[v.at] != nil && j.running(v.at) == nil
	if pausing.IsReason(v.reason) && !stopped {
		return paused(v.at, v.since)
	}
	return verdict{}
}

// hold prefers the recipient's own account to the sender's, which may be an echo of it.
func (j *judge) hold(s *Stream, from, via, to *End) verdict {
	switch {
	case to.Hold.Reason != "":
		return verdict{Held, to.Hold.Reason, to.Hold.Since, s.To}
	case from.Hold.Reason != "" && from.Remote:
		return verdict{Held, from.Hold.Reason, from.Hold.Since, s.To}
	case from.Hold.Reason != "":
		return verdict{Held, from.Hold.Reason, from.Hold.Since, s.From}
	case s.SeenBy == Relay && via.Hold.Reason != "":
		return verdict{Held, via.Hold.Reason, via.Hold.Since, s.To}
	}
	return verdict{}
}

// pace judges a stream with no known fault by how long it has gone without progress.
func (j *judge) pace(s *Stream, e *End) verdict {
	over := func(since time.Time, limit time.Duration) bool { return !since.IsZero() && j.now.Sub(since) > limit }
	switch {
	case over(e.Owed, j.Silence) && (!e.Heard.After(e.Owed) || over(e.Heard, max(j.Silence, probeGap))):
		whose := s.To
		if len(s.Path) > 2 && e.Role == Sender {
			whose += ", or a hub on the way,"
		}
		since := slices.MaxFunc([]time.Time{e.Owed, e.Heard}, time.Time.Compare)
		return verdict{Silent, fmt.Sprintf("%s owes a receipt and does not answer; see that %s is running and reaches its broker", s.To, whose), since, s.To}
	case over(e.Owed, j.Silence):
		return verdict{Stalled, s.To + " has answered, but signs for nothing more; its target may be locked or slow", e.Owed, s.To}
	case e.Role == Recipient && over(e.Stuck, j.Silence):
		return verdict{Stalled, "a packet is still being applied; the target may be locked or slow", e.Stuck, s.To}
	case over(e.Stuck, min(waitingAfter, j.Silence)):
		v := verdict{Waiting, "packets wait for their turn on the link", e.Stuck, s.From}
		switch {
		case !e.Owed.IsZero():
			v.reason, v.at = "waiting for a receipt from "+s.To, s.To
		case e.Role == Recipient:
			v.reason, v.at = "a packet is being applied", s.To
		case e.Backlog.Packets == 0 && e.Passing:
			v.reason, v.at = "the recipients beyond "+s.To+" have yet to sign", s.To
		case e.Backlog.Packets == 0:
			v.reason = "a fresh copy is being prepared"
		}
		return v
	case !e.Stuck.IsZero() || (!e.Active.IsZero() && !over(e.Active, flowingFor)):
		return verdict{state: Flowing}
	case s.Transfer.Name != "":
		return verdict{Waiting, "the rest of " + s.Transfer.Name + " has yet to come", e.Active, s.From}
	case s.Source.waits():
		return verdict{state: Waiting, reason: "the source has changes that are yet to be read", at: s.From}
	}
	return verdict{state: Idle}
}
