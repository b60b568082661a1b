package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/terminal"
)

const (
	mostBars = 8
	// A backlog gets a bar once it is this large, or this old.
	barBytes = 8 << 20
	barLag   = 2 * time.Second
)

// Bars draws the progress of a run from one report after another.
type Bars struct {
	// start holds what each stream had delivered when its present backlog began.
	start map[Key]int64
}

// Lines returns a line for each stream that is in trouble or has far to go, and whether any is a bar.
func (b *Bars) Lines(r *Report, columns int) (lines []terminal.Line, moving bool) {
	delivered, start := map[Key]int64{}, map[Key]int64{}
	for _, live := range r.Lives {
		for _, e := range live.Ends {
			if e.Role == Sender {
				delivered[e.Key] = e.Delivered
			}
		}
	}
	var faults []terminal.Line
	var rows [][]terminal.Span
	for i := range r.Streams {
		s := &r.Streams[i]
		began, known := b.start[s.Key]
		if !known || s.Backlog == nil || s.Backlog.Packets == 0 {
			began = delivered[s.Key]
		}
		start[s.Key] = began
		name := terminal.Plain.Say("%s %s", r.label(s), s.way())
		if s.State.Faulty() {
			faults = append(faults, terminal.Line{s.State.span(), {Text: "  "}, name, terminal.Bad.Say("  %s", s.Reason)})
		} else if row := s.bar(delivered[s.Key]-began, r.Time, columns); row != nil {
			rows = append(rows, append([]terminal.Span{name}, row...))
		}
	}
	b.start = start
	lines = slices.Concat(faults, terminal.Table("lllrrr", rows))
	if over := len(lines) - mostBars; over > 0 {
		lines = append(lines[:mostBars], terminal.Line{terminal.Faint.Say("and %d more; see xflow status", over)})
	}
	return lines, len(rows) > 0
}

// bar returns what is moving, its bar, how far it is, how fast, and how long it has to go.
func (s *Stream) bar(cleared int64, now time.Time, columns int) []terminal.Span {
	cells := min(max(columns-80, 10), 30)
	tone, t := terminal.Accent, s.Transfer
	if s.State == Waiting {
		tone = terminal.Caution
	}
	what, done, total := terminal.Shorten(t.Name, min(max(columns-68, 12), 30)), t.Done, t.Size
	left, speed := total-done, s.contentRate
	switch {
	case s.State == Retired:
		return nil
	// A sender that cannot see the recipient reads far ahead of the link, so its backlog says more.
	case s.Backlog != nil && (s.Backlog.Bytes >= barBytes || s.Lagging() >= barLag) && (t.Name == "" || s.ahead):
		done, left, speed = cleared, s.Backlog.Bytes+t.Size-t.Done, s.Rate
		what, total = cmp.Or(what, "backlog"), done+left
	case t.Name == "":
		return nil
	case t.Size == 0:
		// The number of rows is not known beforehand, so a block swings to and fro.
		at := int(now.UnixMilli()/250) % (2 * (cells - 3))
		at = min(at, 2*(cells-3)-at)
		swing := strings.Repeat("░", at) + "███" + strings.Repeat("░", cells-3-at)
		return []terminal.Span{{Text: what}, {Tone: tone, Text: swing}, {Text: terminal.Count(t.Rows, "row")}, terminal.Faint.Say("%s/s", humanize.Comma(s.RowRate))}
	}
	share := float64(done) / float64(max(total, 1))
	full := min(int(share*float64(cells)), cells)
	row := []terminal.Span{
		{Text: what}, {Tone: tone, Text: strings.Repeat("█", full) + strings.Repeat("░", cells-full)},
		{Text: fmt.Sprintf("%d%% of %s", int(share*100), terminal.Size(total))}, terminal.Faint.Say("%s/s", terminal.Size(speed)),
	}
	if speed > 0 {
		row = append(row, terminal.Faint.Say("%s left", terminal.Age(time.Duration(left/speed+1)*time.Second)))
	}
	return row
}

// Totals returns what the nodes have taken from their sources, and given to their targets.
func (r *Report) Totals() (sent, applied Amount) {
	for _, live := range r.Lives {
		sent, applied = sent.Plus(live.Extracted), applied.Plus(live.Loaded)
	}
	return sent, applied
}

func (a Amount) String() string {
	var parts []string
	if a.Rows > 0 {
		parts = append(parts, terminal.Count(a.Rows, "row"))
	}
	if a.Files > 0 {
		parts = append(parts, terminal.Count(a.Files, "file"))
	}
	if len(parts) == 0 && a.Bytes == 0 {
		return "nothing"
	}
	return strings.Join(append(parts, terminal.Size(a.Bytes)), ", ")
}
