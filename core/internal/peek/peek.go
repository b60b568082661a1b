// Package peek shows what a parser makes of a file, and suggests settings for it. A suggestion
// is only reported, and no pipeline acts on it. Each has been tried on the whole file, with the real parser.
package peek

import (
	"context"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/sdk"
)

// shownRefusals is how many of the rows that would be set aside a report has.
const shownRefusals = 5

// A Peek is one look at a file.
type Peek struct {
	Reader       reading.Reader
	Path, Format string
	// Given are the user's settings, which no suggestion replaces.
	Given reading.Settings
	// Rows is how many to show of each table.
	Rows int
	// Notices must be the log of the Reader's plugins.
	Notices *Notices
	// Show, if set, is given each table once its first rows are known, which may be long before the file's end.
	Show func(*Table)
}

// A Report is what a file holds.
type Report struct {
	Tables []*Table
	// Refused counts the rows that would be set aside, and Refusals has the first.
	Refused  int64
	Refusals []reading.Refusal
	// Notes are what the parser had to say, and why a type is not suggested.
	Notes []string
	// Settings are those that were given, and those that are suggested.
	Settings reading.Settings
	// Charsets is empty unless the file's charset is in doubt.
	Charsets []Candidate
}

// A Table is a file's records, or those of one sheet.
type Table struct {
	sdk.Table
	Sheet string
	// First has the first rows, and Count counts all.
	First []sdk.Row
	Count int64
	shown bool
}

// Run reads the file. If that fails, the report has what came before the fault.
func (p *Peek) Run(ctx context.Context) (*Report, error) {
	r := &Report{Settings: p.Given}
	columns := profiles{}
	err := p.Reader.Read(ctx, p.Path, p.Format, p.Given, func(step reading.Step) bool {
		for _, run := range step.Runs {
			p.keep(r, run)
			columns.add(run)
		}
		r.Refused += int64(len(step.Refused))
		r.Refusals = append(r.Refusals, step.Refused[:min(len(step.Refused), shownRefusals-len(r.Refusals))]...)
		return true
	})
	for _, t := range r.Tables {
		p.show(t)
	}
	// All that a plugin has logged is in once it has stopped.
	p.Reader.Services.Rest()
	var guess string
	r.Notes, guess = p.Notices.take()
	if err := p.suggestCharset(r, guess, err == nil); err != nil {
		return r, err
	}
	if err != nil {
		return r, err
	}
	if len(r.Tables) == 1 && r.Tables[0].Sheet != "" {
		r.Settings = r.Settings.With("sheet", r.Tables[0].Sheet)
	}
	p.suggestDelimiter(ctx, r)
	return r, p.suggestTypes(ctx, r, columns.types(p.Format))
}

// keep counts a run, and keeps its rows if they are among its table's first.
func (p *Peek) keep(r *Report, run *sdk.Rows) {
	if len(r.Tables) == 0 || r.Tables[len(r.Tables)-1].Sheet != run.Sheet {
		for _, earlier := range r.Tables {
			p.show(earlier)
		}
		r.Tables = append(r.Tables, &Table{Table: run.Table, Sheet: run.Sheet})
	}
	t := r.Tables[len(r.Tables)-1]
	t.Count += int64(run.Len())
	for _, row := range run.All() {
		if len(t.First) == p.Rows {
			p.show(t)
			return
		}
		t.First = append(t.First, row.Clone())
	}
}

func (p *Peek) show(t *Table) {
	if !t.shown && p.Show != nil {
		p.Show(t)
	}
	t.shown = true
}

// suggestDelimiter names the delimiter that gives the columns which the parser found by itself.
func (p *Peek) suggestDelimiter(ctx context.Context, r *Report) {
	if p.Format != "csv" || p.Given.Values["delimiter"] != nil || p.Given.Values["columns"] != nil || len(r.Tables) != 1 || len(r.Tables[0].Columns) < 2 {
		return
	}
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		trial := r.Settings.With("delimiter", delimiter)
		same := false
		err := p.Reader.Read(ctx, p.Path, p.Format, trial, func(step reading.Step) bool {
			if len(step.Runs) > 0 {
				same = slices.EqualFunc(step.Runs[0].Table.Columns, r.Tables[0].Columns, func(a, b sdk.Column) bool { return a.Name == b.Name })
			}
			return len(step.Runs) == 0
		})
		if err == nil && same {
			r.Settings = trial
			return
		}
	}
}

// suggestTypes tries some types on the whole file, and suggests those that have no further row set aside.
func (p *Peek) suggestTypes(ctx context.Context, r *Report, types map[string]string) error {
	for len(types) > 0 {
		trial := reading.Settings{Values: r.Settings.Values, Types: maps.Clone(types)}
		maps.Copy(trial.Types, p.Given.Types)
		withdrawn := false
		err := p.Reader.Read(ctx, p.Path, p.Format, trial, func(step reading.Step) bool {
			for _, refusal := range step.Refused {
				if kind := types[refusal.Column]; kind != "" {
					r.Notes = append(r.Notes, kind+" is not suggested, because of "+refusal.String())
					delete(types, refusal.Column)
					withdrawn = true
				}
			}
			return !withdrawn
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			r.Notes = append(r.Notes, "no types are suggested: "+err.Error())
			break
		}
		if !withdrawn {
			r.Settings = trial
			break
		}
	}
	return nil
}
