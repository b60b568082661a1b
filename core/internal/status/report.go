package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// A State is how a stream or a node is doing.
type State string

// The states of a stream. docs/monitoring.md defines them.
const (
	Held     State = "held"
	Offline  State = "offline"
	Stopped  State = "stopped"
	Silent   State = "silent"
	Stalled  State = "stalled"
	Orphaned State = "orphaned"
	Paused   State = "paused"
	Waiting  State = "waiting"
	Flowing  State = "flowing"
	Idle     State = "idle"
	Retired  State = "retired"
)

// A node is Offline, Stopped, Stalled, or one of these.
const (
	Running State = "running"
	// Elsewhere is a node that has no state here.
	Elsewhere State = "elsewhere"
)

// States lists those of a stream, worst first.
func States() []State {
	return []State{Held, Offline, Stopped, Silent, Stalled, Orphaned, Paused, Waiting, Flowing, Idle, Retired}
}

// Faulty reports whether a state needs an operator, or the mending of something outside xflow.
func (s State) Faulty() bool {
	return slices.Contains([]State{Held, Offline, Stopped, Silent, Stalled, Orphaned}, s)
}

// DefaultSilence is how long a stream may go without progress before that is a fault.
const DefaultSilence = 15 * time.Second

// Options say when waiting is a fault.
type Options struct {
	Silence time.Duration
	// MaxLag, if not zero, is the most that a stream may be behind.
	MaxLag time.Duration
}

// A Report is what the nodes that can be seen know, together.
type Report struct {
	Time  time.Time `json:"time"`
	Nodes []Node    `json:"nodes"`
	// Streams are those that pass a node which can be seen, in the order of the files.
	Streams []Stream `json:"streams"`
	// Aside counts the items that those nodes keep.
	Aside int64 `json:"aside"`
	// Doubts are those that stand at those nodes.
	Doubts []doubt.Standing `json:"doubts"`
	// Pending is the work that running nodes finish by themselves. At a node that has stopped, it is among Doubts.
	Pending []doubt.Standing `json:"pending,omitempty"`
	// Problems is empty if all is well.
	Problems []string `json:"problems"`

	// Lives are those of the nodes that run.
	Lives []Live `json:"-"`
}

// A Node is one of the files' nodes.
type Node struct {
	Name   string `json:"name"`
	Hub    string `json:"hub,omitempty"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Reload is why the node's last reload was refused.
	Reload string `json:"reload_error,omitempty"`
	Aside  int64  `json:"aside"`
}

// A Stream is one extract block from one node to one recipient.
type Stream struct {
	Pipeline string `json:"pipeline"`
	Key
	Path []string `json:"path"`
	// SeenBy is the best-placed role among the nodes that can be seen.
	SeenBy Role      `json:"seen_by"`
	State  State     `json:"state"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// At is the node that Reason is about.
	At string `json:"at,omitempty"`
	// Backlog is nil unless the sender can be seen.
	Backlog *Backlog `json:"backlog"`
	// Lag is the age of the oldest packet known to be waiting.
	Lag         float64   `json:"lag_seconds"`
	Rate        int64     `json:"bytes_per_second"`
	RowRate     int64     `json:"rows_per_second"`
	LastReceipt time.Time `json:"last_receipt,omitzero"`
	// Aside counts the items that the ends which can be seen keep. What a sender
	// sets aside is missing from each of its streams, and counts in each.
	Aside int64 `json:"aside"`
	// Reported is all that a recipient elsewhere has ever set aside.
	Reported int64    `json:"aside_reported,omitempty"`
	Copying  bool     `json:"copying,omitempty"`
	Transfer Transfer `json:"transfer,omitzero"`
	// Copy is nil unless tables are being copied. It is the recipient's if that can be seen.
	Copy *Copy `json:"copy,omitempty"`
	// Moved is the content that has passed since the node started.
	Moved Amount `json:"moved"`
	// Source is what waits at the source, which a task's streams share. It is nil unless the source has been asked.
	Source *SourceBacklog `json:"source,omitempty"`
	// Audit is nil unless the stream has one, and its sender can be seen.
	Audit *Audit `json:"audit,omitempty"`
	// Healed counts the rows that healings have ever mended.
	Healed int64 `json:"healed_rows,omitempty"`

	// ahead is set if Transfer and contentRate are the sender's, which reads ahead of the link.
	ahead       bool
	contentRate int64
}

// Name says which stream it is, for people.
func (s *Stream) Name() string {
	if s.From == s.To {
		return s.Task + " at " + s.From
	}
	return fmt.Sprintf("%s from %s to %s", s.Task, s.From, s.To)
}

// Lagging returns Lag as a duration.
func (s *Stream) Lagging() time.Duration { return time.Duration(s.Lag * float64(time.Second)) }

// Stream returns the stream of a key, or nil.
func (r *Report) Stream(key Key) *Stream {
	if i := slices.IndexFunc(r.Streams, func(s Stream) bool { return s.Key == key }); i >= 0 {
		return &r.Streams[i]
	}
	return nil
}

// Build joins what can be seen of some nodes.
func Build(c *config.Config, routes *route.Table, sights []Sight, opts Options, now time.Time) *Report {
	j := newJudge(sights, opts, now)
	r := &Report{Time: now.UTC(), Streams: []Stream{}, Doubts: []doubt.Standing{}, Problems: []string{}}
	for _, s := range sights {
		for _, d := range doubt.List(c, s.Node, s.Doubts) {
			if d.Pending && s.Running {
				r.Pending = append(r.Pending, d)
			} else {
				r.Doubts = append(r.Doubts, d)
			}
		}
		if s.Running {
			r.Lives = append(r.Lives, s.Live)
		}
	}
	for _, n := range c.Nodes {
		node := j.node(n)
		r.Nodes, r.Aside = append(r.Nodes, node), r.Aside+node.Aside
	}
	for _, s := range routes.Streams {
		if slices.ContainsFunc(s.Path, func(node string) bool { return j.sights[node] != nil }) {
			r.Streams = append(r.Streams, j.stream(s))
		}
	}
	for _, key := range j.others(routes) {
		if s, ok := j.unlisted(key); ok {
			r.Streams = append(r.Streams, s)
		}
	}
	r.findProblems(opts)
	return r
}

// others lists the streams that nodes know of and the files lack.
func (j *judge) others(routes *route.Table) []Key {
	keys := map[Key]bool{}
	for at := range j.ends {
		if routes.Find(at.Task, at.From, at.To) == nil {
			keys[at.Key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b Key) int {
		return cmp.Or(strings.Compare(a.Task, b.Task), strings.Compare(a.From, b.From), strings.Compare(a.To, b.To))
	})
}

func (r *Report) findProblems(opts Options) {
	add := func(format string, args ...any) { r.Problems = append(r.Problems, fmt.Sprintf(format, args...)) }
	if !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.State != Elsewhere }) {
		add("no node has run here")
	}
	told := map[string]bool{}
	for _, n := range r.Nodes {
		if told[n.Reason] = true; n.State.Faulty() {
			add("%s", n.Reason)
		}
		if n.Reload != "" && !told[n.Reload] {
			told[n.Reload] = true
			add("%s runs under earlier files, since a reload failed: %s", n.Name, n.Reload)
		}
	}
	for _, s := range r.Streams {
		switch {
		case s.State.Faulty() && !told[s.Reason]:
			add("%s is %s: %s", s.Name(), s.State, s.Reason)
		case !s.State.Faulty() && opts.MaxLag > 0 && s.Lagging() > opts.MaxLag:
			add("%s is %s behind", s.Name(), terminal.Age(s.Lagging()))
		}
	}
	r.Problems = append(r.Problems, slices.Concat(r.logProblems(), r.AuditProblems())...)
}
