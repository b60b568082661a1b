package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/terminal"
)

const (
	mostBars = 8
	// mostCopies is how many streams show their tables. Any others get one bar.
	mostCopies = 2
	// A backlog gets a bar once it is this large, or this old.
	barBytes = 8 << 20
	barLag   = 2 * time.Second
)

// Bars draws the progress of a run from one report after another.
type Bars struct {
	// start holds what each stream had delivered when its present backlog began.
	start map[Key]int64
}

// Lines returns lines for each stream that is in trouble or has far to go, and whether any is a bar.
func (b *Bars) Lines(r *Report, columns int) (lines []terminal.Line, barred bool) {
	delivered, start := map[Key]int64{}, map[Key]int64{}
	for _, live := range r.Lives {
		for _, e := range live.Ends {
			if e.Role == Sender {
				delivered[e.Key] = e.Delivered
			}
		}
	}
	var faulty, moving, copying []*Stream
	cleared := map[Key]int64{}
	for i := range r.Streams {
		s := &r.Streams[i]
		began, known := b.start[s.Key]
		if !known || s.Backlog == nil || s.Backlog.Packets == 0 {
			began = delivered[s.Key]
		}
		start[s.Key] = began
		cleared[s.Key] = delivered[s.Key] - began
		switch {
		case s.State.Faulty() || s.State == Paused:
			faulty = append(faulty, s)
		case s.State == Retired:
		case s.Copy != nil && len(copying) < mostCopies:
			copying = append(copying, s)
		case s.Transfer.Name != "" || s.farBehind():
			moving = append(moving, s)
		}
	}
	b.start = start
	for _, s := range faulty[:min(len(faulty), mostBars)] {
		line := terminal.Line{s.State.span(), terminal.Plain.Say("  %s %s", r.label(s), s.way())}
		if len(faulty) > 2 {
			lines = append(lines, append(line, terminal.Bad.Say("  %s", s.Reason)))
		} else {
			why := r.explain(s, columns)
			lines = append(append(lines, line), why[:min(len(why), 3)]...)
		}
	}
	for _, s := range copying {
		lines = append(lines, terminal.Line{terminal.Plain.Say("%s %s  %s", r.label(s), s.way(), s.Copy.summary())})
		lines = append(lines, s.Copy.lines(columns)...)
	}
	lines = append(lines, r.bars(moving[:min(len(moving), mostBars)], cleared, columns)...)
	if over := max(len(faulty)-mostBars, 0) + max(len(moving)-mostBars, 0); over > 0 {
		lines = append(lines, terminal.Line{terminal.Faint.Say("and %d more; see xflow status", over)})
	}
	return lines, len(moving)+len(copying) > 0
}

func (s *Stream) farBehind() bool {
	return s.Backlog != nil && (s.Backlog.Bytes >= barBytes || s.Lagging() >= barLag)
}

// bars returns the fullest layout that fits.
func (r *Report) bars(streams []*Stream, cleared map[Key]int64, columns int) (lines []terminal.Line) {
	for _, layout := range []struct {
		cells, name int
		route       bool
	}{{30, 32, true}, {20, 24, true}, {20, 24, false}, {12, 20, false}, {8, 12, false}} {
		var rows [][]terminal.Span
		for _, s := range streams {
			label := r.label(s) + " → " + s.To
			if layout.route {
				label = r.label(s) + " " + s.way()
			}
			name := terminal.Shorten(cmp.Or(s.Transfer.Name, "backlog"), layout.name)
			rows = append(rows, append([]terminal.Span{{Text: label}, {Text: name}}, s.bar(cleared[s.Key], r.Time, layout.cells)...))
		}
		if lines = terminal.Table("lllrrr", rows); !slices.ContainsFunc(lines, func(l terminal.Line) bool { return l.Width() >= columns }) {
			break
		}
	}
	return lines
}

// bar returns a stream's bar, how far it is, how fast, and how long it has to go.
// Its figures are padded, so that the layout does not change with them.
func (s *Stream) bar(cleared int64, now time.Time, cells int) []terminal.Span {
	tone, t := terminal.Accent, s.Transfer
	if s.State == Waiting {
		tone = terminal.Caution
	}
	done, left, speed := t.Done, t.Size-t.Done, s.contentRate
	switch {
	// A sender that cannot see the recipient reads far ahead of the link, so its backlog says more.
	case s.farBehind() && (t.Name == "" || s.ahead):
		done, left, speed = cleared, s.Backlog.Bytes+left, s.Rate
	case t.Size == 0:
		// The number of rows is not known beforehand, so a block swings to and fro.
		at := int(now.UnixMilli() / 250 % int64(2*(cells-3)))
		at = min(at, 2*(cells-3)-at)
		swing := strings.Repeat("░", at) + "███" + strings.Repeat("░", cells-3-at)
		return []terminal.Span{{Tone: tone, Text: swing}, terminal.Plain.Say("%14s", terminal.Count(t.Rows, "row")), terminal.Faint.Say("%7s/s", humanize.Comma(s.RowRate))}
	}
	share, rest := float64(done)/float64(max(done+left, 1)), ""
	if speed > 0 {
		rest = terminal.Age(time.Duration(left/speed+1) * time.Second)
	}
	full := min(max(int(share*float64(cells)), 0), cells)
	return []terminal.Span{
		{Tone: tone, Text: strings.Repeat("█", full) + strings.Repeat("░", cells-full)},
		terminal.Plain.Say("%2d%% of %6s", int(share*100), terminal.Size(done+left)), terminal.Faint.Say("%6s/s", terminal.Size(speed)), terminal.Faint.Say("%6s", rest),
	}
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
