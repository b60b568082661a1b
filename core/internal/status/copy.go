package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// keptTables is how many of a copy's latest tables are listed, and drawnTables how many of those a terminal shows.
	keptTables  = 100
	drawnTables = 4
	// paceAfter is how long a copy must have been seen before its pace tells the time left.
	paceAfter = time.Second
)

// A Copy is the progress of a first or a fresh copy of tables, as one end has seen it since its node
// started. It is never changed, so it may be shared.
type Copy struct {
	// Tables are the latest that have been begun. All but the last are done.
	Tables []TableCopy `json:"tables"`
	// Earlier counts the tables that were done before those.
	Earlier int64 `json:"earlier_tables,omitempty"`
	// Later counts the tables that are yet to be begun, and LaterRows is about how many rows they have.
	Later     int64 `json:"later_tables"`
	LaterRows int64 `json:"later_rows"`
	// Rows counts those that have been copied after Began.
	Began time.Time `json:"began"`
	Rows  int64     `json:"rows"`
	// Left is about how many seconds it has to go, or 0 if that is not known. Only a [Report] has it.
	Left float64 `json:"seconds_left,omitempty"`
}

// A TableCopy is one table's part of a [Copy].
type TableCopy struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	// Total is an estimate until it is done. It is 0 if there is none, or the table has outgrown it.
	Total int64 `json:"total_rows,omitempty"`
	Done  bool  `json:"done"`
	// Left is as in a [Copy].
	Left float64 `json:"seconds_left,omitempty"`
}

// After returns the copy that follows from one more run, or nil if that ends it. c is nil before the first.
func (c *Copy) After(table string, p sdk.Progress, last bool, now time.Time) *Copy {
	if last && p.LaterTables == 0 {
		return nil
	}
	t := TableCopy{Name: table, Rows: p.Done, Done: last}
	if last {
		t.Total = p.Done
	} else if p.Total >= p.Done {
		t.Total = p.Total
	}
	next := &Copy{Began: now, Later: p.LaterTables, LaterRows: p.LaterRows, Tables: []TableCopy{t}}
	if c == nil {
		return next
	}
	done, copied := c.Tables, p.Done
	switch latest := c.Tables[len(c.Tables)-1]; {
	case latest.Name == table && p.Done >= latest.Rows:
		done, copied = done[:len(done)-1], p.Done-latest.Rows
	case !latest.Done || p.LaterTables >= c.Later:
		// Another copy has taken its place.
		return next
	}
	dropped := max(len(done)+1-keptTables, 0)
	next.Tables = append(slices.Clone(done[dropped:]), t)
	next.Earlier = c.Earlier + int64(dropped)
	next.Began, next.Rows = c.Began, c.Rows+copied
	return next
}

// timed returns the copy with the time that it has left. c may be nil.
func (c *Copy) timed(now time.Time) *Copy {
	if c == nil || len(c.Tables) == 0 {
		return nil
	}
	timed := *c
	timed.Tables = slices.Clone(c.Tables)
	current := &timed.Tables[len(timed.Tables)-1]
	took := now.Sub(c.Began)
	if c.Rows <= 0 || took < paceAfter || (current.Total == 0 && !current.Done) {
		return &timed
	}
	seconds := func(rows int64) float64 { return float64(int64(float64(rows)*took.Seconds()/float64(c.Rows)) + 1) }
	if !current.Done {
		current.Left = seconds(current.Total - current.Rows)
	}
	timed.Left = seconds(current.Total - current.Rows + c.LaterRows)
	return &timed
}

func timeLeft(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	const longest = 365 * 24 * time.Hour
	return terminal.Age(time.Duration(min(seconds, longest.Seconds()))*time.Second) + " left"
}

// summary says how the whole copy stands.
func (c *Copy) summary() string {
	begun := c.Earlier + int64(len(c.Tables))
	parts := []string{fmt.Sprintf("copying table %d of %d", begun, begun+c.Later)}
	if c.LaterRows > 0 {
		parts = append(parts, "then about "+terminal.Count(c.LaterRows, "row")+" more")
	}
	if c.Left > 0 {
		parts = append(parts, "about "+timeLeft(c.Left))
	}
	return strings.Join(parts, ", ")
}

// lines draws the latest tables, in the fullest layout that fits some columns, or with 0 any number.
func (c *Copy) lines(columns int) (lines []terminal.Line) {
	for _, layout := range []struct{ cells, name int }{{30, 32}, {16, 24}, {6, 12}} {
		var rows [][]terminal.Span
		for _, t := range c.Tables[max(len(c.Tables)-drawnTables, 0):] {
			rows = append(rows, append([]terminal.Span{{Text: "  "}, {Text: terminal.Shorten(t.Name, layout.name)}}, t.bar(layout.cells)...))
		}
		lines = terminal.Table("lllrr", rows)
		if columns == 0 || !slices.ContainsFunc(lines, func(l terminal.Line) bool { return l.Width() >= columns }) {
			break
		}
	}
	return lines
}

func (t TableCopy) bar(cells int) []terminal.Span {
	switch {
	case t.Done:
		return []terminal.Span{{Tone: terminal.Good, Text: strings.Repeat("█", cells)}, {Text: terminal.Count(t.Rows, "row")}, terminal.Faint.Say("done")}
	case t.Total == 0:
		return []terminal.Span{{Tone: terminal.Faint, Text: strings.Repeat("░", cells)}, {Text: terminal.Count(t.Rows, "row")}, terminal.Faint.Say("so far")}
	}
	share := min(max(float64(t.Rows)/float64(t.Total), 0), 0.99)
	full := int(share * float64(cells))
	return []terminal.Span{
		{Tone: terminal.Accent, Text: strings.Repeat("█", full) + strings.Repeat("░", cells-full)},
		terminal.Plain.Say("%2d%% of about %s rows", int(share*100), humanize.Comma(t.Total)),
		terminal.Faint.Say("%s", cmp.Or(timeLeft(t.Left), "-")),
	}
}
