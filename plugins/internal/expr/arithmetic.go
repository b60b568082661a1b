package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// maxDigits bounds the numbers that arithmetic takes and gives.
	maxDigits = 10_000
	// A quotient that never ends is rounded to quotientDigits, or to more if that
	// would leave it under quotientPlaces after the point.
	quotientDigits, quotientPlaces = 34, 16
	// smallDigits is how many digits always fit an int64, with room for one addition.
	smallDigits = 18
)

var (
	errZero   = errors.New("division by zero")
	errDigits = fmt.Errorf("arithmetic takes and gives numbers of up to %d digits", maxDigits)
)

// calculate applies +, -, *, / or %. It is exact unless a side is a float, or a quotient never ends.
func (e *Evaluator) calculate(op byte, a, b sdk.Value) (sdk.Value, error) {
	if !isNumber(a.Type()) || !isNumber(b.Type()) {
		return sdk.Value{}, cmp.Or(number.check(a), number.check(b))
	}
	t := max(a.Type(), b.Type())
	if t == sdk.TypeFloat {
		return e.calculateFloat(op, a, b)
	}
	if v, ok := e.calculateSmall(op, t, str(a), str(b)); ok {
		return v, nil
	}
	var x, y, z apd.Decimal
	err := cmp.Or(e.decimal(&x, a), e.decimal(&y, b))
	switch {
	case err != nil:
	case op == '+':
		_, err = apd.BaseContext.Add(&z, &x, &y)
	case op == '-':
		_, err = apd.BaseContext.Sub(&z, &x, &y)
	case op == '*':
		_, err = apd.BaseContext.Mul(&z, &x, &y)
	case y.IsZero():
		err = errZero
	case op == '%':
		_, err = apd.BaseContext.WithPrecision(2*maxDigits).Rem(&z, &x, &y)
	default:
		t, err = sdk.TypeDecimal, divide(&z, &x, &y)
	}
	if err != nil {
		return sdk.Value{}, err
	}
	return e.number(t, &z)
}

func divide(z, x, y *apd.Decimal) error {
	// A quotient that ends has no more digits than this.
	ending := x.NumDigits() + 4*y.NumDigits()
	condition, err := apd.BaseContext.WithPrecision(uint32(ending)).Quo(z, x, y)
	if err == nil && condition.Inexact() {
		whole := z.NumDigits() + int64(z.Exponent)
		_, err = apd.BaseContext.WithPrecision(uint32(max(quotientDigits, whole+quotientPlaces))).Quo(z, x, y)
	}
	z.Reduce(z)
	return err
}

func (e *Evaluator) calculateFloat(op byte, a, b sdk.Value) (sdk.Value, error) {
	x, errA := strconv.ParseFloat(str(a), 64)
	y, errB := strconv.ParseFloat(str(b), 64)
	var z float64
	switch {
	case op == '+':
		z = x + y
	case op == '-':
		z = x - y
	case op == '*':
		z = x * y
	case y == 0:
		return sdk.Value{}, errZero
	case op == '%':
		z = math.Mod(x, y)
	default:
		z = x / y
	}
	if errA != nil || errB != nil || (math.IsInf(z, 0) && !math.IsInf(x, 0) && !math.IsInf(y, 0)) {
		return sdk.Value{}, errors.New("the result is out of the range of a float")
	}
	return e.float(z), nil
}

// A small is a decimal of few digits, which is what most data holds.
type small struct {
	units         int64
	digits, scale int
}

func readSmall(s string) (n small, ok bool) {
	negative := s != "" && s[0] == '-'
	if negative {
		s = s[1:]
	}
	if len(s) > smallDigits {
		return n, false
	}
	n.digits = len(s)
	for i := range len(s) {
		switch digit := s[i] - '0'; {
		case digit <= 9:
			n.units = n.units*10 + int64(digit)
		case s[i] == '.':
			n.scale = len(s) - i - 1
			n.digits--
		default:
			return n, false
		}
	}
	if negative {
		n.units = -n.units
	}
	return n, true
}

// widen gives n at least scale places, and reports whether it is still small.
func (n *small) widen(scale int) bool {
	for ; n.scale < scale && n.digits <= smallDigits; n.scale++ {
		n.units, n.digits = n.units*10, n.digits+1
	}
	return n.digits <= smallDigits
}

// compareSmall gives the same order as [compareSigned], for numbers that are small.
func compareSmall(a, b string) (order int, ok bool) {
	x, okA := readSmall(a)
	y, okB := readSmall(b)
	if !okA || !okB || !x.widen(y.scale) || !y.widen(x.scale) {
		return 0, false
	}
	return cmp.Compare(x.units, y.units), true
}

// calculateSmall gives the same results as apd, without allocating.
func (e *Evaluator) calculateSmall(op byte, t sdk.Type, a, b string) (sdk.Value, bool) {
	x, okA := readSmall(a)
	y, okB := readSmall(b)
	switch {
	case !okA || !okB || op == '/':
		return sdk.Value{}, false
	case op == '*' && x.digits+y.digits <= smallDigits:
		x.units, x.scale = x.units*y.units, x.scale+y.scale
	case op == '*' || !x.widen(y.scale) || !y.widen(x.scale) || (op == '%' && y.units == 0):
		return sdk.Value{}, false
	case op == '+':
		x.units += y.units
	case op == '-':
		x.units -= y.units
	default:
		x.units %= y.units
	}
	return e.keep(t, x.append(e.out)), true
}

func (n small) append(dst []byte) []byte {
	if n.scale == 0 {
		return strconv.AppendInt(dst, n.units, 10)
	}
	var room [2 * smallDigits]byte
	at, rest := len(room), max(n.units, -n.units)
	for place := 0; rest > 0 || place <= n.scale; place++ {
		if place == n.scale {
			at--
			room[at] = '.'
		}
		at--
		room[at], rest = byte('0'+rest%10), rest/10
	}
	if n.units < 0 {
		dst = append(dst, '-')
	}
	return append(dst, room[at:]...)
}

// decimal sets d to a finite number.
func (e *Evaluator) decimal(d *apd.Decimal, v sdk.Value) error {
	s := e.plain(v)
	if n, ok := readSmall(s); ok {
		d.SetFinite(n.units, int32(-n.scale))
		return nil
	}
	switch {
	case s == "NaN" || infinity(s) != 0:
		return fmt.Errorf("%s is not a finite number", show(v))
	case len(s) > maxDigits:
		return errDigits
	}
	_, _, err := d.SetString(s)
	return err
}

// number returns d as a value of t, but for an int that needs a decimal.
func (e *Evaluator) number(t sdk.Type, d *apd.Decimal) (sdk.Value, error) {
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	v := e.keep(sdk.TypeDecimal, d.Append(e.out, 'f'))
	switch {
	case len(v.Bytes()) > maxDigits:
		return sdk.Value{}, errDigits
	case t == sdk.TypeFloat:
		f, err := strconv.ParseFloat(str(v), 64)
		return e.float(f), err
	case t == sdk.TypeInt:
		return narrow(v), nil
	}
	return v, nil
}

// narrow returns a whole number as an int if it fits one, and else as a decimal.
func narrow(v sdk.Value) sdk.Value {
	v = sdk.Raw(sdk.TypeInt, v.Bytes())
	if _, fits := v.Int(); fits {
		return v
	}
	return sdk.Raw(sdk.TypeDecimal, v.Bytes())
}

func (e *Evaluator) negate(v sdk.Value) sdk.Value {
	s, negative := strings.CutPrefix(str(v), "-")
	out := typed(v.Type(), s)
	if !negative && s != "NaN" && strings.Trim(s, "0.") != "" {
		out = e.keep(v.Type(), append(append(e.out, '-'), s...))
	}
	if v.Type() == sdk.TypeInt {
		return narrow(out)
	}
	return out
}
