// Package route is the routing table: which streams exist, and the nodes that
// each one passes. A client talks only to its hub, and a hub to its clients and
// the hubs that it trusts.
package route

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// A Stream is one extract block from one node to one recipient.
type Stream struct {
	Pipeline *config.Pipeline
	Extract  *config.Block
	// Task is the name of the extract block in headers.
	Task     string
	From, To string
	// Path lists the nodes from From to To. It is one node for a stream to itself.
	Path []string
}

// Name is unique among streams.
func (s *Stream) Name() string { return fmt.Sprintf("%s/%s/%s", s.Task, s.From, s.To) }

// Next returns the node after at on the way to the recipient, or with back set
// on the way to the sender. ok is false if the stream does not go on from at.
func (s *Stream) Next(at string, back bool) (next string, ok bool) {
	i, step := slices.Index(s.Path, at), 1
	if back {
		step = -1
	}
	switch {
	case i < 0:
		return "", false
	case len(s.Path) == 1:
		return at, true
	case i+step < 0 || i+step >= len(s.Path):
		return "", false
	}
	return s.Path[i+step], true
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
				for _, to := range p.Recipients(from) {
					s := &Stream{Pipeline: p, Extract: extract, Task: p.Task(extract), From: from, To: to, Path: []string{from}}
					if from != to {
						s.Path = slices.Compact([]string{from, c.Node(from).Centre(), c.Node(to).Centre(), to})
					}
					t.Streams = append(t.Streams, s)
					t.byKey[[3]string{s.Task, from, to}] = s
				}
			}
		}
	}
	return t
}

// Find returns a stream, or nil if the configuration does not allow it.
func (t *Table) Find(task, from, to string) *Stream { return t.byKey[[3]string{task, from, to}] }
