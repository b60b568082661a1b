// Package trace follows a file, or a packet, through the task logs of the nodes
// that can be seen from here. [Find] is its one call.
package trace

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Journey is one version of a file, one copy of a table, or one packet, on its way to each recipient.
type Journey struct {
	// Name is empty for a packet whose content no node here has seen.
	Name     string `json:"name"`
	Pipeline string `json:"pipeline"`
	Origin   string `json:"origin"`
	// Others counts the further files or tables in the fullest of its packets.
	Others int   `json:"others,omitempty"`
	Size   int64 `json:"size,omitempty"`
	Rows   int64 `json:"rows,omitempty"`
	// Packets counts those that carried it, and Event is the ID of the last.
	Packets  int       `json:"packets"`
	Event    string    `json:"event,omitempty"`
	Started  time.Time `json:"started"`
	Timeline []Entry   `json:"timeline"`
	Outcomes []Outcome `json:"recipients"`
	Aside    []Aside   `json:"aside,omitempty"`
}

func (j *Journey) toUTC() {
	j.Started = j.Started.UTC()
	for i, e := range j.Timeline {
		j.Timeline[i].Time, j.Timeline[i].Until = e.Time.UTC(), e.Until.UTC()
	}
	for i, o := range j.Outcomes {
		j.Outcomes[i].Time = o.Time.UTC()
	}
}

// An Entry is one thing that a node did to a journey's packets.
type Entry struct {
	// Time is when it was done to the first, by that node's clock, and Until to the last.
	Time    time.Time    `json:"time"`
	Until   time.Time    `json:"until"`
	Node    string       `json:"node"`
	Action  store.Action `json:"action"`
	Peer    string       `json:"peer,omitempty"`
	Packets int          `json:"packets,omitempty"`
	Bytes   int64        `json:"bytes,omitempty"`
	Detail  string       `json:"detail,omitempty"`
	// Stages are totals over whole packets, which may hold other files too.
	Stages []Stage `json:"stages,omitempty"`
}

// A Stage is one stage's work on the packets of an [Entry].
type Stage struct {
	Kind sdk.Kind `json:"kind"`
	Name string   `json:"name"`
	// Bytes is the size of its output, or of a sink's input.
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

// A Fate is what has become of a journey at one recipient.
type Fate string

// The fates.
const (
	// Arrived: all of it is signed for, or applied.
	Arrived Fate = "arrived"
	// Passed: a transforming hub has signed for it, and has yet to hear from all beyond it.
	Passed   Fate = "passed on"
	UnderWay Fate = "under way"
	// Withdrawn: the file changed while it was read, and was sent afresh.
	Withdrawn Fate = "withdrawn"
	// Dropped: the recipient was retired first.
	Dropped Fate = "dropped"
	// Unknown: the logs here do not say.
	Unknown Fate = "unknown"
)

// An Outcome is a journey's end at one recipient.
type Outcome struct {
	Node string    `json:"node"`
	Path []string  `json:"path"`
	Fate Fate      `json:"fate"`
	Time time.Time `json:"time,omitzero"`
	Note string    `json:"note,omitempty"`
	// Stuck is set if it is under way on a stream that has a fault.
	Stuck bool `json:"stuck,omitempty"`
	// Aside counts what the recipient set aside from these packets, or from others under the same receipts.
	Aside int `json:"aside,omitempty"`
	// Lacking is set if a node on the way keeps some of the file set aside.
	Lacking bool `json:"lacking,omitempty"`
	// Position is the place of its last packet in the stream, which a receipt must reach.
	Position delivery.Position `json:"position,omitzero"`
	// Receipt is the recipient's signed packet, if it has all arrived and the sender can be seen.
	Receipt []byte `json:"receipt,omitempty"`
}

// An Aside is the items of a journey's file that one node keeps.
type Aside struct {
	Node  string `json:"node"`
	Items int    `json:"items"`
	// First is the number of the first, and Reason its reason.
	First  int64  `json:"first"`
	Whole  bool   `json:"whole,omitempty"`
	Reason string `json:"reason"`
}

// A Query says what to look for.
type Query struct {
	// Text is an event ID or its start, or the name of a file or a table. A file's
	// folders may be left out. If no name is the same, those that contain it serve.
	Text string
	// Limit is the most journeys to return.
	Limit int
}

// Scene is what can be seen from here.
type Scene struct {
	Folders []status.Folder
	Routes  *route.Table
	Report  *status.Report
}

var eventID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f-]{0,27})?$`)

// Find returns the journeys that match, newest first, and whether there are more.
func Find(scene Scene, q Query) (journeys []Journey, more bool, err error) {
	var leads []*lead
	if id := strings.ToLower(q.Text); eventID.MatchString(id) {
		leads, err = scene.byEvent(id, q.Limit+1)
	}
	same := func(name string) bool { return name == q.Text || strings.HasSuffix(name, "/"+q.Text) }
	like := func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(q.Text)) }
	for _, match := range []func(string) bool{same, like} {
		if err == nil && len(leads) == 0 {
			leads, err = scene.byName(q.Text, match, q.Limit+1)
		}
	}
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(leads, func(a, b *lead) int { return cmp.Or(b.latest.Compare(a.latest), strings.Compare(a.name, b.name)) })
	journeys = []Journey{}
	for _, l := range leads[:min(len(leads), q.Limit)] {
		j, err := scene.follow(l)
		if err != nil {
			return nil, false, err
		}
		j.toUTC()
		journeys = append(journeys, j)
	}
	return journeys, len(leads) > q.Limit, nil
}

// A lead is a journey that has been found, and not yet followed.
type lead struct {
	leadKey
	latest time.Time
	// parts holds, by event ID, what each packet has of it.
	parts  map[string]store.Item
	others int
	aside  []Aside
}

type leadKey struct {
	// task is without a transforming hub's suffix.
	task, origin, name string
	version            uint32
	// event is set if the journey is that of one packet.
	event string
}

// sourceOf returns the task and the node at which an event's data began.
func sourceOf(node string, e store.Event) (task, origin string) {
	if task, origin, onward := strings.Cut(e.Task, "@"); onward {
		return task, origin
	}
	switch e.Action {
	case store.Applied, store.Refused:
		return e.Task, e.Peer
	case store.Relayed:
		return e.Task, ""
	default:
		return e.Task, node
	}
}

func (scene Scene) byEvent(prefix string, limit int) ([]*lead, error) {
	leads := map[string]*lead{}
	for _, f := range scene.Folders {
		events, err := f.EventsLike(prefix, limit)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			task, origin := sourceOf(f.Node, e)
			l := cmp.Or(leads[e.Event], &lead{leadKey: leadKey{task: task, event: e.Event}, latest: e.Time})
			if l.origin = cmp.Or(l.origin, origin); l.parts == nil || len(e.Items) > 0 {
				whole := store.Item{}
				for _, it := range e.Items {
					whole.Rows += it.Rows
				}
				l.parts = map[string]store.Item{e.Event: whole}
			}
			if leads[e.Event] = l; len(e.Items) > 0 {
				l.name, l.others = e.Items[0].Name, len(e.Items)-1
			}
		}
	}
	return slices.Collect(maps.Values(leads)), nil
}

func (scene Scene) byName(text string, match func(string) bool, limit int) ([]*lead, error) {
	leads := map[leadKey]*lead{}
	for _, f := range scene.Folders {
		if err := named(f, text, match, limit, leads); err != nil {
			return nil, err
		}
	}
	for _, f := range scene.Folders {
		groups, err := f.AsidesNaming(text, 20*limit)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			if !match(g.File) {
				continue
			}
			// Items are those of the file's latest version. One that could not be read at all made no packet.
			task, _, _ := strings.Cut(g.Task, "@")
			key, when := leadKey{task: task, origin: g.Origin, name: g.File}, time.UnixMicro(g.Time)
			var owner *lead
			for k, l := range leads {
				if k.task == task && k.origin == g.Origin && k.name == g.File && (owner == nil || l.latest.After(owner.latest)) {
					owner = l
				}
			}
			if owner == nil || (g.Whole && g.Sender == "" && when.Sub(owner.latest) > time.Second) {
				owner = &lead{leadKey: key, latest: when}
				leads[key] = owner
			}
			owner.aside = append(owner.aside, Aside{Node: f.Node, Items: g.Count, First: g.ID, Whole: g.Whole, Reason: g.Reason})
		}
	}
	return slices.Collect(maps.Values(leads)), nil
}

// named adds to leads the newest that one node's log has. It reads on until it has the start of each.
func named(f status.Folder, text string, match func(string) bool, limit int, leads map[leadKey]*lead) error {
	begun, open := map[leadKey]bool{}, 0
	for e, err := range f.EventsNaming(text, match) {
		if err != nil {
			return err
		}
		for _, it := range e.Items {
			key := leadKey{name: it.Name, version: it.Version}
			if key.task, key.origin = sourceOf(f.Node, e); it.Version == 0 {
				key.event, it.First = e.Event, true
			}
			if _, known := begun[key]; !known && len(begun) == limit {
				continue
			} else if !known {
				open++
			}
			if it.First && !begun[key] {
				open--
			}
			begun[key] = begun[key] || it.First
			l := cmp.Or(leads[key], &lead{leadKey: key, latest: e.Time, parts: map[string]store.Item{}})
			leads[key], l.parts[e.Event], l.others = l, it, max(l.others, e.Content-1)
		}
		if len(begun) == limit && open == 0 {
			break
		}
	}
	return nil
}
