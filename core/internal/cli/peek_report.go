package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/xflow-etl/xflow/core/internal/peek"
	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/sdk"
)

// widestCell is how many columns of the screen a value may take.
const widestCell = 40

// peekText writes what peek finds, for people.
type peekText struct {
	screen *terminal.Screen
	// err is the first fault in writing.
	err error
}

func (w *peekText) print(lines ...terminal.Line) { w.err = cmp.Or(w.err, w.screen.Print(lines...)) }

func (w *peekText) say(tone terminal.Tone, format string, args ...any) {
	w.print(terminal.Line{tone.Say(format, args...)})
}

func (w *peekText) showRows(t *peek.Table) {
	if t.Sheet != "" {
		w.say(terminal.Faint, "Sheet %q", t.Sheet)
	}
	var header []terminal.Span
	for _, c := range t.Columns {
		header = append(header, terminal.Span{Tone: terminal.Strong, Text: runewidth.Truncate(c.Name, widestCell, "…")})
	}
	rows := [][]terminal.Span{header}
	for _, row := range t.First {
		var cells []terminal.Span
		for _, v := range row.Values {
			cells = append(cells, cellOf(v))
		}
		rows = append(rows, cells)
	}
	w.print(append(terminal.Table("", rows), nil)...)
}

func cellOf(v sdk.Value) terminal.Span {
	if v.IsNull() {
		return terminal.Faint.Say("(null)")
	}
	return terminal.Span{Text: runewidth.Truncate(v.String(), widestCell, "…")}
}

// showReport follows the rows. whole is set if the file could be read to its end.
func (w *peekText) showReport(p *peek.Peek, r *peek.Report, whole bool) error {
	var rows int64
	for _, t := range r.Tables {
		rows += t.Count
	}
	if whole {
		w.say(terminal.Plain, "%s in all.", terminal.Count(rows, "row"))
	}
	if r.Refused > 0 {
		w.say(terminal.Caution, "Besides, %s would be set aside:", terminal.Count(r.Refused, "row"))
	}
	for _, refusal := range r.Refusals {
		w.say(terminal.Plain, "  %s", refusal)
	}
	for _, note := range r.Notes {
		w.say(terminal.Caution, "Note: %s", note)
	}
	if len(r.Charsets) > 0 {
		w.say(terminal.Caution, "The file is not UTF-8. Give the --charset in which this reads right:")
		var table [][]terminal.Span
		for _, c := range r.Charsets {
			table = append(table, []terminal.Span{{}, {Text: c.Charset}, {Text: c.Text}})
		}
		w.print(terminal.Table("", table)...)
	}
	if !whole {
		return w.err
	}
	w.print(nil)
	for line := range strings.SplitSeq(r.Settings.Block(p.Format).String(), "\n") {
		w.say(terminal.Plain, "%s", line)
	}
	command := []string{"xflow copy", shellWord(p.Path), "TARGET"}
	if p.Format != reading.FormatOf(p.Path) {
		command = append(command, "--from", shellWord(p.Format))
	}
	w.say(terminal.Plain, "%s", strings.Join(slices.Concat(command, flagsFor(r.Settings)), " "))
	return w.err
}

type peekReport struct {
	Format   string            `json:"format"`
	Tables   []peekTable       `json:"tables"`
	Refused  int64             `json:"refused"`
	Refusals []reading.Refusal `json:"refusals,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
	Charsets []peek.Candidate  `json:"charsets,omitempty"`
	// Settings, Types and HCL are left out if Error says why the file cannot be read.
	Settings reading.Values    `json:"settings,omitempty"`
	Types    map[string]string `json:"types,omitempty"`
	HCL      string            `json:"hcl,omitempty"`
	Error    string            `json:"error,omitempty"`
}

type peekTable struct {
	Name    string      `json:"name"`
	Sheet   string      `json:"sheet,omitempty"`
	Columns []string    `json:"columns"`
	Rows    [][]*string `json:"rows"`
	Count   int64       `json:"count"`
}

func peekJSON(p *peek.Peek, r *peek.Report, fault error) peekReport {
	out := peekReport{Format: p.Format, Tables: []peekTable{}, Refused: r.Refused, Refusals: r.Refusals, Notes: r.Notes, Charsets: r.Charsets}
	if fault != nil {
		out.Error = fault.Error()
	} else {
		out.Settings, out.Types = r.Settings.Values, r.Settings.Types
		out.HCL = r.Settings.Block(p.Format).String()
	}
	for _, t := range r.Tables {
		table := peekTable{Name: t.Name, Sheet: t.Sheet, Columns: []string{}, Rows: [][]*string{}, Count: t.Count}
		for _, c := range t.Columns {
			table.Columns = append(table.Columns, c.Name)
		}
		for _, row := range t.First {
			values := make([]*string, len(row.Values))
			for i, v := range row.Values {
				if !v.IsNull() {
					values[i] = new(v.String())
				}
			}
			table.Rows = append(table.Rows, values)
		}
		out.Tables = append(out.Tables, table)
	}
	return out
}
