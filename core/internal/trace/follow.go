package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A record is an event, and the folder whose log has it.
type record struct {
	folder status.Folder
	store.Event
}

// gather returns every event of a lead's packets. For one packet, that includes
// those on the other side of a transforming hub.
func (scene Scene) gather(l *lead) ([]record, error) {
	read := func() (records []record, err error) {
		for _, f := range scene.Folders {
			events, err := f.EventsOf(slices.Collect(maps.Keys(l.parts)))
			if err != nil {
				return nil, err
			}
			for _, e := range events {
				records = append(records, record{f, e})
			}
		}
		return records, nil
	}
	records, err := read()
	if err != nil || l.event == "" {
		return records, err
	}
	for _, r := range records {
		if r.Action != store.Applied && (r.Action != store.Queued || r.Epoch == 0) {
			continue
		}
		linked, err := r.folder.Across(r.Event)
		if err != nil {
			return nil, err
		}
		for _, e := range linked {
			l.parts[e.Event] = store.Item{}
		}
	}
	return read()
}

func (scene Scene) follow(l *lead) (Journey, error) {
	j := Journey{Name: l.name, Origin: l.origin, Others: l.others, Started: l.latest, Aside: l.aside, Timeline: []Entry{}, Outcomes: []Outcome{}}
	j.Pipeline, _, _ = strings.Cut(l.task, "/")
	for _, s := range scene.Routes.Streams {
		if s.Task == l.task {
			j.Pipeline = s.Pipeline.Name
		}
	}
	if len(l.parts) == 0 {
		return j, nil
	}
	records, err := scene.gather(l)
	if err != nil || len(records) == 0 {
		return j, err
	}
	slices.SortStableFunc(records, func(a, b record) int { return a.Time.Compare(b.Time) })
	j.Started = records[0].Time
	// It is measured where it was first seen, since a later stage may drop rows.
	first, counted := records[0], map[string]bool{}
	for _, r := range records {
		if it := l.parts[r.Event.Event]; r.folder == first.folder && r.Action == first.Action && r.Task == first.Task && !counted[r.Event.Event] {
			counted[r.Event.Event] = true
			j.Packets, j.Event, j.Size, j.Rows = j.Packets+1, r.Event.Event, max(j.Size, it.Size), j.Rows+it.Rows
		}
	}
	if j.Outcomes, err = scene.outcomes(l, records); err != nil {
		return j, err
	}
	mishaps, err := mishapsAmong(records, slices.ContainsFunc(j.Outcomes, func(o Outcome) bool { return o.Fate == UnderWay }))
	j.Timeline = append(timeline(records), mishaps...)
	slices.SortStableFunc(j.Timeline, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return j, err
}

// undone names what a recipient does for each wire stage.
var undone = map[sdk.Kind]sdk.Kind{sdk.KindProtocol: "unpack", sdk.KindEncode: "decode", sdk.KindCompress: "decompress", sdk.KindEncrypt: "decrypt"}

// timeline merges what one node did to each packet in turn into one entry.
func timeline(records []record) (entries []Entry) {
	type key struct {
		node, task, peer, detail string
		action                   store.Action
	}
	places := map[key]int{}
	for _, r := range records {
		k := key{r.folder.Node, r.Task, r.Peer, r.Detail, r.Action}
		if _, known := places[k]; !known {
			places[k] = len(entries)
			entries = append(entries, Entry{Time: r.Time, Node: k.node, Action: r.Action, Peer: r.Peer, Detail: r.Detail})
		}
		e := &entries[places[k]]
		e.Until, e.Packets, e.Bytes = r.Time, e.Packets+1, e.Bytes+int64(r.Bytes)
		for _, step := range r.Steps {
			if r.Action == store.Applied {
				step.Kind = cmp.Or(undone[step.Kind], step.Kind)
			}
			i := slices.IndexFunc(e.Stages, func(s Stage) bool { return s.Kind == step.Kind && s.Name == step.Name })
			if i < 0 {
				i, e.Stages = len(e.Stages), append(e.Stages, Stage{Kind: step.Kind, Name: step.Name})
			}
			e.Stages[i].Bytes += step.Bytes
			e.Stages[i].Seconds += step.Took.Seconds()
		}
	}
	return entries
}

// mishapsAmong returns the holds and resends of the records' tasks while they were on their way.
func mishapsAmong(records []record, unfinished bool) (entries []Entry, err error) {
	type key struct {
		folder status.Folder
		task   string
	}
	var keys []key
	peers := map[key][]string{}
	for _, r := range records {
		k := key{r.folder, r.Task}
		if peers[k] == nil {
			keys = append(keys, k)
		}
		if peers[k] = append(peers[k], strings.Split(r.Peer, ",")...); len(peers[k]) > 64 {
			slices.Sort(peers[k])
			peers[k] = slices.Compact(peers[k])
		}
	}
	from, to := records[0].Time.UnixMicro(), records[len(records)-1].Time.UnixMicro()
	if unfinished {
		to = math.MaxInt64
	}
	for _, k := range keys {
		events, err := k.folder.Mishaps(k.task, from, to)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if e.Peer == "" || slices.Contains(peers[k], e.Peer) {
				entries = append(entries, Entry{Time: e.Time, Until: e.Time, Node: k.folder.Node, Action: e.Action, Peer: e.Peer, Detail: e.Detail})
			}
		}
	}
	return entries, nil
}

// A leg is a journey's packets on one stream.
type leg struct {
	status.Key
	// sender is nil unless its log can be seen.
	sender *status.Folder
	// packets are in order. signed and applied are by event ID.
	packets         []string
	signed, applied map[string]store.Event
}

func legsOf(records []record) (legs []*leg) {
	byKey, listed := map[status.Key]*leg{}, map[status.Key]map[string]bool{}
	on := func(key status.Key, event string) *leg {
		if byKey[key] == nil {
			byKey[key], listed[key] = &leg{Key: key, signed: map[string]store.Event{}, applied: map[string]store.Event{}}, map[string]bool{}
			legs = append(legs, byKey[key])
		}
		if !listed[key][event] {
			listed[key][event], byKey[key].packets = true, append(byKey[key].packets, event)
		}
		return byKey[key]
	}
	for _, r := range records {
		switch id := r.Event.Event; r.Action {
		case store.Queued, store.Signed:
			for to := range strings.SplitSeq(r.Peer, ",") {
				g := on(status.Key{Task: r.Task, From: r.folder.Node, To: to}, id)
				if g.sender = &r.folder; r.Action == store.Signed {
					g.signed[id] = r.Event
				}
			}
		case store.Applied:
			on(status.Key{Task: r.Task, From: r.Peer, To: r.folder.Node}, id).applied[id] = r.Event
		default:
		}
	}
	return legs
}

func (scene Scene) outcomes(l *lead, records []record) ([]Outcome, error) {
	legs, outcomes := legsOf(records), []Outcome{}
	for _, g := range legs {
		o, err := scene.outcome(l, g)
		if err != nil {
			return nil, err
		}
		o.Lacking = slices.ContainsFunc(l.aside, func(a Aside) bool { return a.Node == l.origin || slices.Contains(o.Path, a.Node) })
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (scene Scene) outcome(l *lead, g *leg) (Outcome, error) {
	o, last := Outcome{Node: g.To, Path: slices.Compact([]string{g.From, g.To})}, g.packets[len(g.packets)-1]
	stream := scene.Routes.Find(g.Task, g.From, g.To)
	if stream != nil {
		o.Path = stream.Path
	}
	var signedAside, appliedAside int
	for _, id := range g.packets {
		signedAside, appliedAside = signedAside+g.signed[id].Aside, appliedAside+g.applied[id].Aside
	}
	// A stream is applied in order, so the last packet speaks for those before it.
	signed, isSigned := g.signed[last]
	applied, isApplied := g.applied[last]
	if o.Aside, o.Time = signedAside, cmp.Or(applied.Time, signed.Time); isApplied {
		o.Aside = appliedAside
	}
	switch end := l.parts[last]; {
	case end.Abort:
		o.Fate, o.Note = Withdrawn, "the file changed while it was read, or could not be read to its end"
		return o, nil
	case (l.event == "" && !end.Last) || (!isSigned && !isApplied):
		o.Time = time.Time{}
		return o, scene.unfinished(&o, g, last, isSigned || isApplied)
	}
	o.Fate = Arrived
	onward := stream != nil && stream.Onward != ""
	if onward {
		o.Fate, o.Note = Passed, g.To+" transforms it, and sends it on"
	}
	if !isSigned {
		return o, nil
	}
	o.Position.Epoch, o.Position.Seq = signed.Epoch, signed.Seq
	receipt, _, err := g.sender.Following(signed, store.Signed)
	if o.Receipt = receipt.Receipt; !isApplied && receipt.ID != signed.ID {
		o.Aside += receipt.Aside
	}
	if onward && err == nil {
		var all bool
		if _, all, err = g.sender.Following(signed, store.Passed); all {
			o.Fate, o.Note = Arrived, g.To+" has transformed it, and tells that every recipient beyond has signed"
		}
	}
	return o, err
}

// unfinished explains a leg of which some has yet to arrive. caughtUp is set if all that was queued has.
func (scene Scene) unfinished(o *Outcome, g *leg, last string, caughtUp bool) error {
	o.Fate = UnderWay
	if done := max(len(g.signed), len(g.applied)); done > 0 && g.sender != nil {
		o.Note = fmt.Sprintf("%d of the %d packets so far have arrived", done, len(g.packets))
	}
	stream := scene.Report.Stream(g.Key)
	if g.sender != nil && !caughtUp {
		owed, err := g.sender.Owed([]string{last})
		if err != nil {
			return err
		}
		if !slices.Contains(owed[last], g.To) {
			o.Fate, o.Note = Unknown, "it has left the outbox, and the log has no receipt for it"
			if stream != nil && stream.State == status.Retired {
				o.Fate, o.Note = Dropped, g.To+" is retired"
			}
			return nil
		}
	}
	if stream != nil && stream.Reason != "" {
		o.Note, o.Stuck = strings.TrimPrefix(fmt.Sprintf("%s; %s: %s", o.Note, stream.State, stream.Reason), "; "), stream.State.Faulty()
	}
	return nil
}
