package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// Look returns a state's tone, and a mark that tells it without colour.
func (s State) Look() (terminal.Tone, string) {
	switch {
	case s.Faulty():
		return terminal.Bad, "✗"
	case s == Paused:
		return terminal.Caution, "‖"
	case s == Waiting:
		return terminal.Caution, "◐"
	case s == Flowing || s == Running:
		return terminal.Good, "●"
	}
	return terminal.Plain, "○"
}

func (s State) span() terminal.Span {
	tone, mark := s.Look()
	return tone.Say("%s %s", mark, s)
}

// Tally counts the streams by state, worst first.
func (r *Report) Tally() (line terminal.Line) {
	for _, state := range States() {
		n := 0
		for _, s := range r.Streams {
			if s.State == state {
				n++
			}
		}
		if tone, _ := state.Look(); n > 0 {
			line = append(line, terminal.Plain.Say(", "), tone.Say("%d %s", n, state))
		}
	}
	if len(line) == 0 {
		return terminal.Line{terminal.Plain.Say("no streams")}
	}
	return line[1:]
}

func (s *Stream) way() string {
	if s.From == s.To {
		return s.From
	}
	return s.From + " → " + s.To
}

// label is the pipeline's name, with the task's block where that is needed to tell streams apart.
func (r *Report) label(s *Stream) string {
	if slices.ContainsFunc(r.Streams, func(o Stream) bool {
		return o.Pipeline == s.Pipeline && o.From == s.From && o.To == s.To && o.Task != s.Task
	}) {
		_, block, _ := strings.Cut(s.Task, "/")
		return s.Pipeline + "/" + block
	}
	return s.Pipeline
}

func (r *Report) row(s *Stream) []terminal.Span {
	none := terminal.Faint.Say("-")
	backlog, lag, rate, receipt, aside := terminal.Faint.Say("?"), none, none, none, none
	if s.Backlog != nil {
		if backlog = none; s.Backlog.Packets > 0 {
			backlog = terminal.Span{Text: terminal.Size(s.Backlog.Bytes)}
		}
	}
	if s.Lag > 0 {
		lag = terminal.Span{Text: terminal.Age(s.Lagging())}
	}
	if s.Rate > 0 {
		rate = terminal.Span{Text: terminal.Size(s.Rate) + "/s"}
	}
	if !s.LastReceipt.IsZero() {
		receipt = terminal.Span{Text: terminal.Age(r.Time.Sub(s.LastReceipt)) + " ago"}
	}
	switch {
	case s.Aside > 0 && s.Reported > 0:
		aside = terminal.Caution.Say("%s+%s*", humanize.Comma(s.Aside), humanize.Comma(s.Reported))
	case s.Aside > 0:
		aside = terminal.Caution.Say("%s", humanize.Comma(s.Aside))
	case s.Reported > 0:
		aside = terminal.Plain.Say("%s*", humanize.Comma(s.Reported))
	}
	return []terminal.Span{{Text: r.label(s)}, {Text: s.way()}, s.State.span(), backlog, lag, rate, receipt, aside}
}

// Lines draws the report for some columns, or with 0 for any number.
func (r *Report) Lines(columns int) []terminal.Line {
	if !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.State != Elsewhere }) {
		return []terminal.Line{{{Text: "No node has run here. If one has, give its --state folder."}}}
	}
	lines := append([]terminal.Line{r.headline()}, nil)
	for _, n := range r.Nodes {
		if n.Reload != "" {
			lines = append(lines, terminal.Wrap(terminal.Bad, "", n.Name+" runs under earlier files, since a reload failed: "+n.Reload, columns)...)
			lines = append(lines, nil)
			break
		}
	}
	// What is wrong comes first, so that it stays on a screen that is too short.
	// In a short list the other rows keep their places.
	streams := slices.Clone(r.Streams)
	slices.SortStableFunc(streams, func(a, b Stream) int { return a.urgency(len(streams) > 15) - b.urgency(len(streams) > 15) })
	rows := [][]terminal.Span{nil}
	for _, head := range []string{"PIPELINE", "STREAM", "STATE", "BACKLOG", "LAG", "RATE", "RECEIPT", "ASIDE"} {
		rows[0] = append(rows[0], terminal.Span{Tone: terminal.Faint, Text: head})
	}
	for i := range streams {
		rows = append(rows, r.row(&streams[i]))
	}
	table := terminal.Table("lllrrrrr", rows)
	// On a narrow screen the rate and then the last receipt make way.
	for range 2 {
		if columns > 0 && table[0].Width() >= columns {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], 5, 6)
			}
			table = terminal.Table("lllrrrrr", rows)
		}
	}
	lines = append(lines, table[0])
	for i, s := range streams {
		lines = append(lines, table[i+1])
		// Streams in a row that have one reason give it once, under the last.
		if s.Reason != "" && (i+1 == len(streams) || streams[i+1].Reason != s.Reason) {
			lines = append(lines, r.explain(&s, columns)...)
		}
		// Likewise those of one source give what waits there once.
		lastOfSource := i+1 == len(streams) || streams[i+1].Task != s.Task || streams[i+1].From != s.From
		if text := s.Source.describe(); text != "" && lastOfSource {
			lines = append(lines, detail(terminal.Plain, text, columns)...)
		}
		if s.Copy != nil {
			lines = slices.Concat(lines, detail(terminal.Plain, s.Copy.summary(), columns), s.Copy.lines(columns))
		}
		if s.Audit != nil {
			lines = append(lines, detail(terminal.Faint, s.Audit.describe(r.Time), columns)...)
		}
	}
	return append(lines, r.notes(columns)...)
}

func (s *Stream) urgency(long bool) int {
	switch {
	case s.State.Faulty():
		return 0
	case s.State == Waiting || s.State == Paused:
		return 1
	case s.State == Flowing && long:
		return 2
	}
	return 3
}

func (r *Report) explain(s *Stream, columns int) []terminal.Line {
	text := s.Reason
	if !s.Since.IsZero() {
		text = fmt.Sprintf("since %s (%s): %s", terminal.Moment(s.Since, r.Time), terminal.Age(r.Time.Sub(s.Since)), text)
	}
	if s.State == Held && s.From != s.To {
		text = "at " + s.At + " " + text
	}
	tone, _ := s.State.Look()
	return detail(tone, text, columns)
}

// detail draws text under a stream's row.
func detail(tone terminal.Tone, text string, columns int) []terminal.Line {
	lines := terminal.Wrap(tone, "    ", text, max(columns-1, 0))
	lines[0][0] = terminal.Faint.Say("  └ ")
	return lines
}

func (r *Report) headline() terminal.Line {
	line := terminal.Line{terminal.Strong.Say("%s: ", terminal.Count(len(r.Streams), "stream"))}
	line = append(line, r.Tally()...)
	for _, state := range []State{Stopped, Offline, Stalled, Running} {
		var names []string
		for _, n := range r.Nodes {
			if n.State == state {
				names = append(names, n.Name)
			}
		}
		if len(names) > 4 {
			names = []string{terminal.Count(len(names), "node")}
		}
		if tone, _ := state.Look(); len(names) > 0 {
			line = append(line, terminal.Faint.Say(" · "), tone.Say("%s", state), terminal.Plain.Say(": %s", strings.Join(names, ", ")))
		}
	}
	return line
}

func (r *Report) notes(columns int) (lines []terminal.Line) {
	note := func(when bool, tone terminal.Tone, text string) {
		if when {
			lines = append(lines, terminal.Wrap(tone, "", text, max(columns-1, 0))...)
		}
	}
	const mostProblems, mostDoubts = 10, 5
	problems := slices.Concat(r.logProblems(), r.AuditProblems())
	for _, problem := range problems[:min(len(problems), mostProblems)] {
		note(true, terminal.Bad, problem)
	}
	note(len(problems) > mostProblems, terminal.Bad, fmt.Sprintf("and %d more; see xflow status --check", len(problems)-mostProblems))
	for _, d := range r.Doubts[:min(len(r.Doubts), mostDoubts)] {
		note(true, terminal.Caution, d.String())
	}
	note(len(r.Doubts) > 0, terminal.Caution, terminal.Count(len(r.Doubts), "doubt")+" in all; see xflow doubts")
	for _, d := range r.Pending[:min(len(r.Pending), mostDoubts)] {
		note(true, terminal.Faint, fmt.Sprintf("%s at %s is not finished: %s", d.Subject(), d.Node, d.Reason))
	}
	note(r.Aside > 0, terminal.Caution, terminal.Count(r.Aside, "item")+" set aside; see xflow aside list")
	note(slices.ContainsFunc(r.Streams, func(s Stream) bool { return s.Reported > 0 }), terminal.Faint, "* all that the recipient has ever set aside; xflow aside list there shows what is left")
	note(slices.ContainsFunc(r.Streams, func(s Stream) bool { return s.Backlog == nil }), terminal.Faint, "? only the sender knows its backlog, and whether its source is held")
	if len(lines) > 0 {
		lines = slices.Insert(lines, 0, nil)
	}
	return lines
}
