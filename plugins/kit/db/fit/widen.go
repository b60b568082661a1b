package fit

import (
	"bytes"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The digits of the widest decimal that every database has a type for.
const (
	UsualPrecision = 65
	UsualScale     = 30
)

// usualChecks take the values of each type that every database's column for it holds.
var usualChecks = map[sdk.Type][]tables.Check{
	sdk.TypeDecimal:     {Digits(UsualPrecision, UsualScale)},
	sdk.TypeDate:        {realMoment},
	sdk.TypeTime:        {realMoment, Seconds(6)},
	sdk.TypeTimestamp:   {realMoment, Seconds(6)},
	sdk.TypeTimestampTZ: {realMoment, Seconds(6)},
}

func realMoment(v sdk.Value) error {
	if _, ok := v.Time(); !ok {
		return errors.New("is not on the calendar or the clock")
	}
	return nil
}

// A Widener finds the type that takes all of a column's values, for [sdk.Column.WiderType].
// Show it the values that may not fit, and then, if any did not, all of them.
type Widener struct {
	fitter   Fitter
	from     sdk.Column
	declared *tables.Column
	// wider has the types that have taken every value so far, best first.
	wider []*tables.Column
}

// NewWidener returns one for column c.
func NewWidener(c *tables.Column) *Widener {
	w := &Widener{fitter: Fitter{new(convert.Converter)}, from: c.Column, declared: usual(c.Type)}
	if c.Type == sdk.TypeDecimal && c.Precision > 0 {
		w.declared.Checks = []tables.Check{Digits(c.Precision, c.Scale)}
	}
	if c.Type == sdk.TypeText && !tables.Unenforced(c.Column) {
		w.declared.Checks = c.Checks
	}
	var types []sdk.Type
	switch c.Type {
	case sdk.TypeAbsent, sdk.TypeText, sdk.TypeJSON:
	case sdk.TypeDecimal:
		types = []sdk.Type{sdk.TypeDecimal}
	default:
		types = []sdk.Type{sdk.TypeInt, sdk.TypeFloat, sdk.TypeDecimal, sdk.TypeTimestamp, sdk.TypeTimestampTZ}
	}
	for _, t := range append(types, sdk.TypeText) {
		w.wider = append(w.wider, usual(t))
	}
	return w
}

func usual(t sdk.Type) *tables.Column {
	if t == sdk.TypeAbsent {
		t = sdk.TypeText
	}
	return &tables.Column{Column: sdk.Column{Type: t}, Checks: usualChecks[t]}
}

// Fits reports whether a column of the declared type takes v.
func (w *Widener) Fits(v sdk.Value) bool { return w.takes(w.declared, v) }

// Add rules out the types that do not take v.
func (w *Widener) Add(v sdk.Value) {
	w.wider = slices.DeleteFunc(w.wider, func(to *tables.Column) bool { return !w.takes(to, v) })
}

// Type returns the best type that takes all the values that were added.
func (w *Widener) Type() sdk.Type {
	if len(w.wider) == 0 {
		return sdk.TypeBytes
	}
	return w.wider[0].Type
}

func (w *Widener) takes(to *tables.Column, v sdk.Value) bool {
	if v.Type() == sdk.TypeBytes && bytes.IndexByte(v.Bytes(), 0) >= 0 {
		return false
	}
	w.fitter.Reset()
	_, err := w.fitter.Fit(v, &w.from, to)
	return err == nil
}
