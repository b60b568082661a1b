package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	marks  = convert.Point | convert.Comma
	orders = convert.DayFirst | convert.MonthFirst
)

// A typer turns the cells of one table into values.
//
// A value that can be read in two ways, such as 1,234 or 01/02/2026, is read as
// the plain values of its column are written, or else those of the whole sheet.
type typer struct {
	settings Settings
	columns  []sdk.Column
	// survey is nil on a retry, when there is no file to look at.
	survey *survey
	// strict forbids the customary reading of 1.234 and 5.1.2026.
	strict bool
	// seen holds the clues that each column has given, and used those that settled the latest record.
	seen, used []convert.Clue
	values     []sdk.Value
	// converters holds the one that follows the settings, and one for each clue.
	converters [convert.MonthFirst + 1]*convert.Converter
	// verbatim has, for each column, the length above which a bare cell is text as it stands.
	verbatim []int
	// notations has nil for a column without one.
	notations    []notation
	hasNotations bool
}

func newTyper(s Settings, columns []sdk.Column) *typer {
	n := len(columns)
	t := &typer{settings: s, columns: columns, seen: make([]convert.Clue, n), used: make([]convert.Clue, n), values: make([]sdk.Value, n)}
	point, comma := s.Options, s.Options
	point.Decimal, comma.Decimal = ".", ","
	day, month := s.Options, s.Options
	day.DateOrder, month.DateOrder = "dmy", "mdy"
	for clue, o := range map[convert.Clue]convert.Options{0: s.Options, convert.Point: point, convert.Comma: comma, convert.DayFirst: day, convert.MonthFirst: month} {
		// Settings.Validate has passed the options.
		t.converters[clue], _ = convert.New(o)
	}
	t.notations = s.notations(columns)
	t.hasNotations = slices.ContainsFunc(t.notations, func(n notation) bool { return n != nil })
	longestNull := -1
	for _, null := range s.Nulls {
		longestNull = max(longestNull, len(null))
	}
	t.verbatim = slices.Repeat([]int{math.MaxInt}, n)
	for i, c := range columns {
		if c.Type == sdk.TypeText && !s.Trim {
			t.verbatim[i] = longestNull
		}
	}
	return t
}

// read fills t.values, which last until the next read, or returns the record's
// first fault. column counts from 1, and is 0 if no one column is at fault.
func (t *typer) read(r *Record) (column int, fault error) {
	for _, c := range &t.converters {
		if c != nil {
			c.Reset()
		}
	}
	clear(t.used)
	if r.Fault != nil {
		return r.Column, r.Fault
	}
	if t.hasNotations {
		return t.readNotated(r)
	}
	values, verbatim := t.values[:len(r.Cells)], t.verbatim[:len(r.Cells)]
	for i := range r.Cells {
		c := &r.Cells[i]
		if c.Type == Bare && len(c.Text) > verbatim[i] {
			values[i] = sdk.Raw(sdk.TypeText, c.Text)
			continue
		}
		var err error
		if values[i], err = t.value(i, *c); err != nil && fault == nil {
			column, fault = i+1, t.withCurrencyHint(i, c.Text, err)
		}
	}
	return column, fault
}

// readNotated is the loop of read for a table with notations. It is apart so that no other pays for them.
func (t *typer) readNotated(r *Record) (column int, fault error) {
	for i, c := range r.Cells {
		var err error
		// A date such as 20260105 may be stored as a number.
		written := c.Type == Bare || c.Type == sdk.TypeText || c.Type == sdk.TypeInt
		if rewrite := t.notations[i]; rewrite != nil && written && !IsNull(t.settings.Nulls, bytes.TrimFunc(c.Text, names.IsSpace)) {
			c.Type = Bare
			c.Text, err = rewrite(c.Text)
		}
		if err == nil {
			t.values[i], err = t.value(i, c)
		}
		if err != nil && fault == nil {
			column, fault = i+1, t.withCurrencyHint(i, c.Text, err)
		}
	}
	return column, fault
}

func (t *typer) value(i int, c Cell) (sdk.Value, error) {
	want := t.columns[i].Type
	if c.Type != Bare && c.Type != sdk.TypeText {
		return t.native(c, want)
	}
	if c.Type == Bare && t.settings.Trim {
		c.Text = bytes.TrimFunc(c.Text, names.IsSpace)
	}
	if (c.Type == Bare || !Literal(want)) && IsNull(t.settings.Nulls, c.Text) {
		return sdk.Null(), nil
	}
	if want == sdk.TypeText {
		return sdk.Raw(want, c.Text), nil
	}
	v, clue, err := t.converters[0].Read(c.Text, want)
	switch {
	case clue == convert.Doubtful:
		return t.disambiguate(i, c.Text, v, err)
	case err == nil:
		t.seen[i] |= clue
	case !Literal(want) && IsNull(t.settings.Nulls, bytes.TrimSpace(c.Text)):
		return sdk.Null(), nil
	}
	return v, err
}

// Literal reports whether quotes keep a value of the type from being one of `nulls`.
func Literal(t sdk.Type) bool {
	return t == sdk.TypeText || t == sdk.TypeAbsent || t == sdk.TypeBytes || t == sdk.TypeJSON
}

// IsNull reports whether text is one of nulls.
func IsNull(nulls []string, text []byte) bool {
	for _, null := range nulls {
		if string(text) == null {
			return true
		}
	}
	return false
}

// native converts a cell that has a type of its own, so that no mark or order is in doubt.
func (t *typer) native(c Cell, want sdk.Type) (sdk.Value, error) {
	exact := t.converters[convert.Point]
	if c.Type != sdk.TypeInt && c.Type != sdk.TypeDecimal {
		return exact.To(sdk.Raw(c.Type, c.Text), want)
	}
	if want == sdk.TypeAbsent {
		want = c.Type
	}
	switch {
	case IsNull(t.settings.Nulls, c.Text):
		return sdk.Null(), nil
	case want == sdk.TypeBytes:
		return exact.To(sdk.Raw(c.Type, c.Text), want)
	}
	v, _, err := exact.Read(c.Text, want)
	return v, err
}

// kindOf returns the clues that bear on a type.
func kindOf(t sdk.Type) convert.Clue {
	switch t {
	case sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat:
		return marks
	case sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		return orders
	}
	return 0
}

// disambiguate reads doubtful text. custom and refusal are what it gave with no clue.
func (t *typer) disambiguate(i int, text []byte, custom sdk.Value, refusal error) (sdk.Value, error) {
	want := t.columns[i].Type
	kind := kindOf(want)
	clue := t.seen[i] & kind
	if t.survey != nil {
		own, all := t.survey.clues(t, i, kind)
		clue |= own
		if clue == 0 {
			clue = all
		}
	}
	if clue == 0 && refusal == nil && (!t.strict || (kind == orders && t.survey != nil)) {
		t.used[i] = kind & (convert.Point | convert.DayFirst)
		return custom, nil
	}
	switch {
	case clue == convert.Point && refusal == nil:
		// The customary mark is the point, so the text need not be read again.
		t.used[i] = clue
		return custom, nil
	case clue != 0 && clue != kind:
		t.used[i] = clue
		v, _, err := t.converters[clue].Read(text, want)
		return v, err
	case kind == marks:
		return custom, fmt.Errorf(`%s may have a decimal mark or a thousands mark: set decimal_mark to "." or ","`, convert.Quote(text))
	}
	return custom, fmt.Errorf(`%s may have the day or the month first: set date_order to "dmy" or "mdy"`, convert.Quote(text))
}

// surveyStep is how many records a survey reads before it looks at what it has.
const surveyStep = 1000

// A survey reads a sheet from its start for clues, when a value is first in
// doubt. What it finds depends on the file alone, so it is the same after a crash.
type survey struct {
	sheet Sheet
	in    *Input
	// done holds the kinds that have been surveyed, and all the union of found.
	done, all convert.Clue
	found     []convert.Clue
}

// clues returns the clues of one kind in column i, and in any column.
func (s *survey) clues(t *typer, i int, kind convert.Clue) (own, all convert.Clue) {
	if s.done&kind == 0 {
		s.done |= kind
		if s.found == nil {
			s.found = make([]convert.Clue, len(t.columns))
		}
		// A file that is unreadable further on is refused when the parser gets there.
		if err := s.read(t, kind); err != nil && !errors.Is(err, io.EOF) {
			s.in.Log.Debug("the search for clues ends early", "cause", err)
		}
	}
	return s.found[i] & kind, s.all & kind
}

func (s *survey) read(t *typer, kind convert.Clue) error {
	converter, err := convert.New(t.settings.Options)
	if err != nil {
		return err
	}
	reader, err := s.sheet.Open(Position{})
	if err != nil {
		return err
	}
	for n := 0; n%surveyStep != 0 || s.all&kind == 0; n++ {
		r, err := reader.Next()
		if err != nil {
			return err
		}
		converter.Reset()
		for i, c := range r.Cells {
			if want := t.columns[i].Type; r.Fault == nil && kindOf(want) == kind && (c.Type == Bare || c.Type == sdk.TypeText) {
				if rewrite := t.notations[i]; rewrite != nil {
					// Text that does not fit its notation gives no clue.
					c.Text, _ = rewrite(c.Text)
				}
				if _, clue, err := converter.Read(c.Text, want); err == nil {
					s.found[i], s.all = s.found[i]|clue&kind, s.all|clue&kind
				}
			}
		}
	}
	return nil
}
