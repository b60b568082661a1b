// Package csv holds the parser and the formatter named "csv". docs/files.md describes them.
package csv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/grid"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// delimiters are those that are told without a setting.
var delimiters = []string{",", ";", "\t", "|"}

type parseSettings struct {
	records.Settings
	grid.Layout
	Charset     string `xflow:"charset" doc:"The charset of files that have no byte-order mark, such as utf-8, gbk or windows-1250. Without it, one that is not UTF-8 is guessed with a warning, or set aside."`
	Delimiter   string `xflow:"delimiter" doc:"What separates fields. By default a comma, semicolon, tab or bar, as the file shows."`
	Quote       string `xflow:"quote" default:"auto" doc:"The character around fields, or \"\" for none. \"auto\" is the double quote, but sets aside lines of tabs that read as well without it."`
	Escape      string `xflow:"escape" doc:"A character, such as a backslash, that takes the next one literally. With it \\n is a line end, \\t a tab, and \\N null."`
	Comment     string `xflow:"comment" doc:"Lines that start with this text, such as \"#\", are skipped."`
	Pad         bool   `xflow:"pad" doc:"Fill a row that lacks its last fields with nulls. By default it is set aside."`
	QuotedNulls bool   `xflow:"quoted_nulls" doc:"Apply nulls to text in quotes too, for files that quote every field."`
	Guard       bool   `xflow:"formula_guard" default:"true" doc:"Drop the apostrophe that guards a quoted formula, as in \"'=1+1\"."`
}

func (s parseSettings) Validate() error {
	return cmp.Or(charsets.Validate(s.Charset), checkDelimiter(s.Delimiter), s.checkMarks(), s.Settings.Validate(), s.Layout.Validate())
}

// autoQuote is the default of `quote`.
const autoQuote = "auto"

func (s parseSettings) checkMarks() error {
	isMark := func(text string) bool {
		return text == "" || (len(text) == 1 && text[0] > ' ' && !isWordByte(text[0]) && !strings.Contains(s.Delimiter, text))
	}
	switch {
	case s.Quote != autoQuote && !isMark(s.Quote):
		return errors.New(`quote: it is one ASCII punctuation mark that is not in the delimiter, or "" for none`)
	case !isMark(s.Escape):
		return errors.New("escape: it is one ASCII punctuation mark that is not in the delimiter")
	case strings.ContainsAny(s.Comment, "\r\n"):
		return errors.New("comment: it cannot hold a line end")
	}
	return nil
}

// dialect returns what the settings say of a file.
func (s parseSettings) dialect() dialect {
	d := dialect{delimiter: s.Delimiter, guarded: s.Guard, comment: s.Comment}
	if s.Quote == autoQuote {
		d.quote, d.wary = '"', true
	} else if s.Quote != "" {
		d.quote = s.Quote[0]
	}
	// A quote that escapes itself is just doubled.
	if s.Escape != "" && s.Escape[0] != d.quote {
		d.escape = s.Escape[0]
	}
	if s.QuotedNulls {
		d.nulls = s.Nulls
	}
	return d
}

func checkDelimiter(d string) error {
	if strings.ContainsAny(d, "\"\r\n") {
		return errors.New("delimiter: it cannot hold a quote or a line end")
	}
	return nil
}

// Parse returns the parser "csv".
func Parse() sdk.Service {
	info := sdk.Info{Code: "csv", Summary: "Reads text separated by commas, semicolons, tabs or bars."}
	return sdk.NewParser(info, func(_ context.Context, env *sdk.Env, s parseSettings) (sdk.Parser, error) {
		if s.Nulls == nil {
			s.Nulls = []string{""}
		}
		return records.NewParser(env, s.Settings, s.cut), nil
	})
}

func (s parseSettings) cut(in *records.Input) ([]records.Sheet, error) {
	text, err := in.Text(s.Charset)
	if err != nil {
		return nil, err
	}
	f := file{text: text, dialect: s.dialect()}
	if err := f.readHint(); err != nil {
		return nil, err
	}
	top, err := s.findDelimiter(&f)
	if err != nil {
		return nil, err
	}
	if err := s.checkGuess(top, f.delimiter); err != nil {
		return nil, err
	}
	if len(top.Rows) > 0 && s.Header {
		f.spaced = isSpaced(top.Rows[top.Header].Cells)
	}
	sheet, err := top.Sheet(in, grid.Shape{Sparse: s.Pad, Joiner: f.delimiter}, f.open)
	sheet.Dialect, sheet.AmbiguousPoint = text.Charset.Name+f.delimiter, f.delimiter == ";"
	return []records.Sheet{sheet}, err
}

type file struct {
	text *charsets.Text
	dialect
	// start is past the hint, if there is one.
	start records.Position
}

func (f file) open(from records.Position) (records.Reader, error) {
	from = cmp.Or(from, f.start)
	r, err := f.text.Open(from.Offset)
	return newScanner(r, from, f.dialect), err
}

// readHint takes a first line such as "sep=;", which Excel obeys.
func (f *file) readHint() error {
	r, err := f.text.Open(0)
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(r, int64(len("sep=;\r\n"))))
	if len(head) > 5 && bytes.EqualFold(head[:4], []byte("sep=")) && (head[5] == '\r' || head[5] == '\n') && checkDelimiter(string(head[4:5])) == nil {
		f.delimiter, f.start = cmp.Or(f.delimiter, string(head[4:5])), records.Position{Offset: int64(lineEnd(head, 5)), Line: 1}
	}
	return err
}

// A trial is the top of a file as one delimiter cuts it.
type trial struct {
	delimiter string
	top       *grid.Top
	err       error
	// score is greater for a likelier delimiter, by its first difference.
	score []int
}

func (s parseSettings) findDelimiter(f *file) (*grid.Top, error) {
	candidates := slices.DeleteFunc(slices.Clone(delimiters), func(d string) bool { return d == s.Quote || d == s.Escape })
	if f.delimiter != "" {
		candidates = []string{f.delimiter}
	}
	var best, rival trial
	for _, f.delimiter = range candidates {
		r, err := f.open(records.Position{})
		if err != nil {
			return nil, err
		}
		t := trial{delimiter: f.delimiter}
		t.top, t.err = s.Top(r, s.Settings)
		t.score = s.score(t.top)
		if order := slices.Compare(t.score, best.score); order > 0 {
			best, rival = t, trial{}
		} else if order == 0 && t.score[1] > 0 {
			rival = t
		}
		if errors.Is(t.err, records.ErrTooLong) && len(t.top.Rows) == 0 {
			break
		}
	}
	if rival.top != nil {
		return nil, records.AtLine(best.top.Rows[best.top.Header].Line, fmt.Errorf("fields may be separated by %q or by %q: set delimiter", best.delimiter, rival.delimiter))
	}
	// With a header in hand, the rows before an unreadable place can flow on.
	if f.delimiter = best.delimiter; len(best.top.Rows) > 0 {
		return best.top, nil
	}
	return best.top, best.err
}

// score prefers a header with names from the settings, then one that is split at
// all, then rows that agree with it, then more columns.
func (s parseSettings) score(top *grid.Top) []int {
	rows := top.Rows[top.Header:]
	if !s.Header {
		rows = top.Body()
	}
	if len(rows) == 0 {
		return []int{0, 0, 0, 0}
	}
	width, agree := 0, 0
	for _, row := range rows[:min(max(s.HeaderRows, 1), len(rows))] {
		width = max(width, len(row.Cells))
	}
	if width == 1 {
		return []int{top.Matches, 0, 0, 0}
	}
	for _, row := range rows {
		if row.Fault == nil && len(row.Cells) == width {
			agree++
		}
	}
	return []int{top.Matches, 1, 4 * agree / len(rows), width}
}

// isSpaced reports whether a header is written as in "a, b, c".
func isSpaced(header []records.Cell) bool {
	spaced := false
	for _, c := range header[1:] {
		if c.Type == records.Bare && len(c.Text) > 0 {
			if spaced = c.Text[0] == ' '; !spaced {
				return false
			}
		}
	}
	return spaced
}
