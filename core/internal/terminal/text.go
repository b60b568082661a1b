// Package terminal writes for people: text that cannot drive the terminal,
// colour, tables, and lines that are redrawn in place.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
)

// Safe escapes what a terminal would act on, what would reorder a line, and bytes that are not UTF-8.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// A Tone is a colour, by what it means.
type Tone string

// The tones. Their values are the terminal's codes.
const (
	Plain   Tone = ""
	Strong  Tone = "1"
	Faint   Tone = "2"
	Bad     Tone = "31"
	Good    Tone = "32"
	Caution Tone = "33"
	Accent  Tone = "36"
)

// A Span is text of one tone. It is made safe when it is drawn.
type Span struct {
	Tone Tone
	Text string
}

// Say returns formatted text in this tone.
func (t Tone) Say(format string, args ...any) Span { return Span{t, fmt.Sprintf(format, args...)} }

// A Line is drawn on one row.
type Line []Span

func width(text string) int { return runewidth.StringWidth(Safe(text)) }

// Width returns the columns that the line takes.
func (l Line) Width() (n int) {
	for _, s := range l {
		n += width(s.Text)
	}
	return n
}

// Shorten fits a name into some columns. It keeps the end, which tells names apart.
func Shorten(name string, columns int) string {
	name = Safe(name)
	if over := width(name) - columns; over > 0 {
		return runewidth.TruncateLeft(name, over+1, "…")
	}
	return name
}

// Wrap breaks text between words into lines of some columns, each after indent.
// With 0 columns it makes one line.
func Wrap(tone Tone, indent, text string, columns int) (lines []Line) {
	row := ""
	for word := range strings.FieldsSeq(Safe(text)) {
		if row != "" && columns > 0 && width(indent+row+" "+word) > columns {
			lines, row = append(lines, Line{{Plain, indent}, {tone, row}}), ""
		}
		row = strings.TrimPrefix(row+" "+word, " ")
	}
	return append(lines, Line{{Plain, indent}, {tone, row}})
}

// Table aligns cells. align has an "r" for each column that is set to the right.
func Table(align string, rows [][]Span) []Line {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(cell.Text))
		}
	}
	lines := make([]Line, len(rows))
	for r, row := range rows {
		owed := 0
		for i, cell := range row {
			spare := widths[i] - width(cell.Text)
			if i < len(align) && align[i] == 'r' {
				owed, spare = owed+spare, 0
			}
			if cell.Text != "" {
				lines[r], owed = append(lines[r], Span{Plain, strings.Repeat(" ", owed)}, cell), 0
			}
			owed += spare + 2
		}
	}
	return lines
}

// Size writes a number of bytes.
func Size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

// Limit writes an amount of bytes and the limit that a setting puts on it. Both are in binary
// units if the limit is a whole number of them, so that "10GiB" is shown as it was written.
func Limit(amount, limit int64) (amountText, limitText string) {
	if limit%1024 != 0 || limit%1_000_000 == 0 {
		return Size(amount), Size(limit)
	}
	return humanize.IBytes(uint64(max(amount, 0))), humanize.IBytes(uint64(limit))
}

// Count writes a number of things.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Age writes a duration in its two largest units, down to seconds.
func Age(d time.Duration) string {
	switch s := int64(max(d, 0) / time.Second); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Took writes a duration that may be short.
func Took(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case d.Abs() < 10*time.Millisecond:
		return fmt.Sprintf("%.1fms", ms)
	case d.Abs() < time.Second:
		return fmt.Sprintf("%.0fms", ms)
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return Age(d)
}

// Moment writes a local time, with its date unless that is now's.
func Moment(t, now time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}
