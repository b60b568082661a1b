// Package route is the routing table: which streams exist, and the nodes that
// each one passes. A client talks only to its hub, and a hub to its clients and
// the hubs that it trusts.
package route

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// A Stream is one extract block from one node to one recipient.
type Stream struct {
	Pipeline *config.Pipeline
	Extract  *config.Block
	// Task is the name of the extract block in headers.
	Task     string
	From, To string
	// Origin is the node that extracts. From differs from it after a transforming hub.
	Origin string
	// Onward, if set, is the task under which the recipient transforms the data and
	// sends it on, in place of loading it.
	Onward string
	// Path lists the nodes from From to To. It is one node for a stream to itself.
	Path []string
	// copied is set if the recipient is a hub that also passes the packets on. It
	// then takes its own copy as it relays, so that the sender publishes once.
	copied bool
}

// Name is unique among streams.
func (s *Stream) Name() string { return fmt.Sprintf("%s/%s/%s", s.Task, s.From, s.To) }

// Lane returns the lane of the stream's packets and probes.
func (s *Stream) Lane() transport.Lane { return transport.LaneOf(s.Pipeline.Priority) }

// Forward returns the queue to which the node at publishes the stream's packets.
// ok is false if at is not on the path.
func (s *Stream) Forward(at string) (q transport.Queue, ok bool) {
	i := slices.Index(s.Path, at)
	switch {
	case i < 0:
		return q, false
	case at == s.To:
		return transport.Queue{Node: at, Lane: s.Lane()}, true
	}
	next := s.Path[i+1]
	return transport.Queue{Node: next, Relay: next != s.To || s.copied, Lane: s.Lane()}, true
}

// Back returns the queue to which the node at publishes the stream's receipts.
func (s *Stream) Back(at string) (q transport.Queue, ok bool) {
	i := slices.Index(s.Path, at)
	if i < 0 {
		return q, false
	}
	next := s.Path[max(i-1, 0)]
	return transport.Queue{Node: next, Relay: next != s.From, Lane: transport.Control}, true
}

// Relays reports whether the stream passes through node's relay queues.
func (s *Stream) Relays(node string) bool {
	return slices.Index(s.Path, node) > 0 && (node != s.To || s.copied)
}

// A Table holds every stream of a configuration.
type Table struct {
	Streams []*Stream
	byKey   map[[3]string]*Stream
}

// New builds the table of a valid configuration.
func New(c *config.Config) *Table {
	t := &Table{byKey: map[[3]string]*Stream{}}
	for _, p := range c.Pipelines {
		for _, extract := range p.Extracts {
			for _, from := range extract.At {
				leg := Stream{Pipeline: p, Extract: extract, Task: p.Task(extract), From: from, Origin: from}
				if hub := p.Flows[from].Hub; hub != "" {
					leg.Onward = p.Onward(extract, from)
					t.add(c, leg, hub)
					leg.Task, leg.From, leg.Onward = leg.Onward, hub, ""
				}
				for _, to := range p.Recipients(from) {
					t.add(c, leg, to)
				}
			}
		}
	}
	for _, s := range t.Streams {
		for _, hub := range s.Path[1:max(len(s.Path)-1, 1)] {
			if own := t.Find(s.Task, s.From, hub); own != nil {
				own.copied = true
			}
		}
	}
	return t
}

func (t *Table) add(c *config.Config, s Stream, to string) {
	s.To, s.Path = to, path(c.Node(s.From), c.Node(to))
	t.Streams = append(t.Streams, &s)
	t.byKey[[3]string{s.Task, s.From, to}] = &s
}

func path(from, to *config.Node) []string {
	if from == to {
		return []string{to.Name}
	}
	return slices.Compact([]string{from.Name, from.Centre(), to.Centre(), to.Name})
}

// Toward returns the queue to which the node at publishes a control packet that
// belongs to no stream. ok is false if at is not on a way from one node to the other.
func Toward(c *config.Config, at, from, to string) (q transport.Queue, ok bool) {
	a, b := c.Node(from), c.Node(to)
	if a == nil || b == nil || at == to || (a.Centre() != b.Centre() && !slices.Contains(c.Node(a.Centre()).Trusts, b.Centre())) {
		return q, false
	}
	return (&Stream{From: to, Path: path(b, a)}).Back(at)
}

// Find returns a stream, or nil if the configuration does not allow it.
func (t *Table) Find(task, from, to string) *Stream { return t.byKey[[3]string{task, from, to}] }
