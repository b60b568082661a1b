package trace

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// Summary says what the journey is of, apart from its name.
func (j *Journey) Summary() string {
	parts := []string{"pipeline " + j.Pipeline}
	if j.Origin != "" {
		parts[0] += " from " + j.Origin
	}
	if j.Size > 0 {
		parts = append(parts, terminal.Size(j.Size))
	}
	if j.Rows > 0 {
		parts = append(parts, terminal.Count(j.Rows, "row"))
	}
	if j.Packets > 1 {
		parts = append(parts, terminal.Count(j.Packets, "packet"))
	}
	if j.Others > 0 {
		parts = append(parts, "sharing a packet with "+terminal.Count(j.Others, "other"))
	}
	return strings.Join(parts, ", ")
}

// Sentence says what the node did.
func (e *Entry) Sentence() string {
	text := map[store.Action]string{
		store.Queued: "queued for %s", store.Published: "published for %s", store.Relayed: "relayed to %s", store.Applied: "applied from %s",
		store.Signed: "receipt from %s", store.Resent: "resent to %s", store.Resync: "fresh copy for %s", store.Refused: "refused from %s",
	}[e.Action]
	switch {
	case e.Action == store.Held:
		return "held: " + e.Detail
	case e.Action == store.Released:
		return "no longer held"
	case text == "":
		return string(e.Action)
	}
	if text = fmt.Sprintf(text, strings.ReplaceAll(e.Peer, ",", ", ")); e.Detail != "" {
		return text + ": " + e.Detail
	}
	if e.Bytes > 0 {
		text += ", " + terminal.Size(e.Bytes)
	}
	if e.Packets > 1 {
		text += fmt.Sprintf(", %s in %s", terminal.Count(e.Packets, "packet"), terminal.Took(e.Until.Sub(e.Time)))
	}
	return text
}

// Sentence says how the journey has ended there, after its fate.
func (o *Outcome) Sentence(started time.Time) string {
	var parts []string
	if !o.Time.IsZero() {
		parts = append(parts, "after "+terminal.Took(max(o.Time.Sub(started), 0)))
		if o.Time.Equal(started) {
			parts[0] = "at " + o.Time.Local().Format(time.TimeOnly)
		}
	}
	if len(o.Path) > 2 {
		parts = append(parts, "through "+strings.Join(o.Path[1:len(o.Path)-1], " and "))
	}
	if o.Receipt != nil {
		parts = append(parts, fmt.Sprintf("signed for as packet %d", o.Position.Seq))
	}
	text := strings.Join(parts, ", ")
	if o.Aside > 0 {
		text += fmt.Sprintf("; it set aside %s of this delivery", terminal.Count(o.Aside, "item"))
	} else if o.Lacking && o.Fate == Arrived {
		text += "; without what is set aside"
	}
	if o.Note != "" {
		text += "; " + o.Note
	}
	return strings.TrimPrefix(text, "; ")
}

// Sentence says what is kept, and why.
func (a *Aside) Sentence() string {
	what := terminal.Count(a.Items, "row")
	if a.Whole && a.Items == 1 {
		what = "the file"
	} else if a.Whole {
		what = terminal.Count(a.Items, "item")
	}
	return fmt.Sprintf("%s: %s (xflow aside show %d --node %s)", what, a.Reason, a.First, a.Node)
}

// Look returns an outcome's tone, and a mark that tells it without colour.
func (o *Outcome) Look() (terminal.Tone, string) {
	switch {
	case o.Stuck || o.Fate == Dropped:
		return terminal.Bad, "✗"
	case o.Fate == Arrived && o.Aside == 0 && !o.Lacking:
		return terminal.Good, "✓"
	case o.Fate == Arrived:
		return terminal.Caution, "!"
	}
	return terminal.Caution, "◐"
}

// Lines draws the journey: first how it has ended, and then each step.
func (j *Journey) Lines() []terminal.Line {
	lines := []terminal.Line{{{Tone: terminal.Strong, Text: cmp.Or(j.Name, "a packet that no node here has opened")}, terminal.Plain.Say("  %s", j.Summary())}}
	when := j.Started.Local().Format(time.DateTime)
	if j.Event != "" {
		when += ", event " + j.Event
	}
	lines = append(lines, terminal.Line{{Tone: terminal.Faint, Text: when}})
	var ends [][]terminal.Span
	for _, o := range j.Outcomes {
		tone, mark := o.Look()
		ends = append(ends, []terminal.Span{{}, tone.Say("%s %s", mark, o.Node), tone.Say("%s", o.Fate), {Text: o.Sentence(j.Started)}})
	}
	for _, a := range j.Aside {
		ends = append(ends, []terminal.Span{{}, terminal.Caution.Say("! %s", a.Node), terminal.Caution.Say("set aside"), {Text: a.Sentence()}})
	}
	if len(ends) > 0 {
		lines = append(append(lines, nil), terminal.Table("", ends)...)
	}
	var stages [][]terminal.Span
	for _, e := range j.Timeline {
		for _, s := range e.Stages {
			took := time.Duration(s.Seconds * float64(time.Second))
			stages = append(stages, []terminal.Span{{}, {Text: string(s.Kind) + " " + s.Name}, {Text: terminal.Size(s.Bytes)}, {Text: terminal.Took(took)}})
		}
	}
	stageLines := terminal.Table("llrr", stages)
	var rows [][]terminal.Span
	for _, e := range j.Timeline {
		tone := terminal.Plain
		if e.Action == store.Held || e.Action == store.Refused {
			tone = terminal.Bad
		}
		rows = append(rows, []terminal.Span{{}, terminal.Faint.Say("%s", e.Time.Local().Format("15:04:05.000")), {Tone: terminal.Accent, Text: e.Node}, {Tone: tone, Text: e.Sentence()}})
		for range e.Stages {
			var text strings.Builder
			for _, span := range stageLines[0] {
				text.WriteString(span.Text)
			}
			rows, stageLines = append(rows, []terminal.Span{{}, {}, {}, {Tone: terminal.Faint, Text: text.String()}}), stageLines[1:]
		}
	}
	if len(rows) > 0 {
		lines = append(append(lines, nil), terminal.Table("", rows)...)
	}
	return lines
}
