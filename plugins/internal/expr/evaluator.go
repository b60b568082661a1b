package expr

import (
	"errors"
	"fmt"
	"strconv"
	"unsafe"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// foldLimit bounds a value that is worked out while compiling; a larger one waits for a row.
	foldLimit = 64 << 10
	// workFactor is how many values of the largest size one row's expressions may make on their way.
	workFactor = 4
)

var errTooLarge = fmt.Errorf("the result is larger than a record may be, which is %d MiB", sdk.MaxRecord>>20)

// An Evaluator holds the row in hand and the memory of its results. It is not
// safe for concurrent use.
type Evaluator struct {
	converter *convert.Converter
	origin    string
	run       *sdk.Rows
	op        sdk.Op
	line      int64
	values    []sdk.Value
	record    *sdk.Row

	// out holds the text of results until the next row.
	out          []byte
	spent, limit int
}

// NewEvaluator returns an evaluator for programs compiled with the same options.
func NewEvaluator(options convert.Options) (*Evaluator, error) {
	converter, err := convert.New(options)
	return &Evaluator{converter: converter, run: &sdk.Rows{}, record: &sdk.Row{}, limit: sdk.MaxRecord}, err
}

// Enter says where the rows that follow come from.
func (e *Evaluator) Enter(origin string, run *sdk.Rows) { e.origin, e.run = origin, run }

// Start begins a row, and ends the life of earlier results.
func (e *Evaluator) Start(op sdk.Op, line int64) {
	e.op, e.line, e.out, e.spent = op, line, e.out[:0], 0
	e.converter.Reset()
}

// Convert returns v as a value of type t, which lasts until [Evaluator.Start].
func (e *Evaluator) Convert(v sdk.Value, t sdk.Type) (sdk.Value, error) { return e.converter.To(v, t) }

// keep returns, as a value, what was appended to e.out to make out.
func (e *Evaluator) keep(t sdk.Type, out []byte) sdk.Value {
	v := sdk.Raw(t, out[len(e.out):])
	e.out = out
	return v
}

// int and float give their values text at once, so that reading it does not allocate.
func (e *Evaluator) int(n int64) sdk.Value {
	return e.keep(sdk.TypeInt, strconv.AppendInt(e.out, n, 10))
}

func (e *Evaluator) float(f float64) sdk.Value {
	return e.keep(sdk.TypeFloat, sdk.Float(f).Append(e.out))
}

// fits is asked before making a result that can be many times its arguments' size.
func (e *Evaluator) fits(size int64) error {
	if size > int64(e.limit) {
		return errTooLarge
	}
	return nil
}

// spend counts a result against the row's allowance.
func (e *Evaluator) spend(v sdk.Value) error {
	size := len(v.Bytes())
	if e.spent += size; size > e.limit || e.spent > workFactor*e.limit {
		return errTooLarge
	}
	return nil
}

// str borrows a value's text.
func str(v sdk.Value) string {
	text := v.Bytes()
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// typed borrows s as the text of a value.
func typed(t sdk.Type, s string) sdk.Value { return sdk.Raw(t, sdk.Text(s).Bytes()) }

// show writes a value for a message, with its type.
func show(v sdk.Value) string {
	switch t := v.Type(); {
	case v.IsNull():
		return "null"
	case t == sdk.TypeText || t == sdk.TypeBytes || t == sdk.TypeJSON || len(v.Bytes()) > 60:
		return t.String() + " " + convert.Quote(v.Bytes())
	default:
		return t.String() + " " + v.String()
	}
}

func known(t sdk.Type) bool    { return t > sdk.TypeNull }
func isNumber(t sdk.Type) bool { return t >= sdk.TypeInt && t <= sdk.TypeFloat }
func isMoment(t sdk.Type) bool { return t >= sdk.TypeDate && t <= sdk.TypeTimestampTZ }
func isString(t sdk.Type) bool { return t == sdk.TypeText || t == sdk.TypeBytes }
func isTruth(v sdk.Value) bool { return v.Type() == sdk.TypeBool || v.IsNull() }

func notTruth(v sdk.Value) error {
	return errors.New(show(v) + " is not true or false; compare it with something, or use tobool()")
}
