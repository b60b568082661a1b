package expr

import (
	"errors"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/xflow-etl/xflow/sdk"
)

var numberFunctions = map[string]function{
	"abs":    {params: takes(number), run: abs},
	"signum": {params: takes(number), result: sdk.TypeInt, run: signum},
	"round":  rounder(apd.RoundHalfUp),
	"trunc":  rounder(apd.RoundDown),
	"ceil":   rounder(apd.RoundCeiling),
	"floor":  rounder(apd.RoundFloor),
	"pow":    {params: takes(number, whole), run: pow},
	"min":    extreme(-1),
	"max":    extreme(1),
}

func abs(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	if strings.HasPrefix(str(a[0]), "-") {
		return e.negate(a[0]), nil
	}
	return a[0], nil
}

func signum(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	order, err := e.compareNumbers(a[0], typed(sdk.TypeInt, "0"))
	return e.int(int64(order)), err
}

func rounder(mode apd.Rounder) function {
	return function{params: takes(number, whole), optional: 1, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		var places int64
		if len(a) == 2 {
			places = intOf(a[1])
		}
		if places > maxDigits || places < -maxDigits {
			return a[0], errDigits
		}
		if a[0].Type() == sdk.TypeInt {
			places = min(places, 0)
		}
		var d apd.Decimal
		if err := e.decimal(&d, a[0]); err != nil {
			return a[0], err
		}
		round(&d, int32(places), mode)
		return e.number(a[0].Type(), &d)
	}}
}

// round gives d so many places. Quantize would not do: it makes zero of a number
// that loses all its digits, whatever the mode.
func round(d *apd.Decimal, places int32, mode apd.Rounder) {
	shift := int64(d.Exponent + places)
	var unit, rest apd.BigInt
	unit.Exp(apd.NewBigInt(10), apd.NewBigInt(max(shift, -shift)), nil)
	if d.Exponent = -places; shift >= 0 {
		d.Coeff.Mul(&d.Coeff, &unit)
		return
	}
	d.Coeff.QuoRem(&d.Coeff, &unit, &rest)
	if rest.Sign() != 0 && mode.ShouldAddOne(&d.Coeff, d.Negative, rest.Add(&rest, &rest).Cmp(&unit)) {
		d.Coeff.Add(&d.Coeff, apd.NewBigInt(1))
	}
}

// pow multiplies by squaring, so it has the bounds and exactness of *.
func pow(e *Evaluator, a []sdk.Value) (v sdk.Value, err error) {
	base, n := a[0], intOf(a[1])
	if n < 0 {
		return v, errors.New("the power cannot be negative; divide by pow() instead")
	}
	for v = typed(base.Type(), "1"); n > 0 && err == nil; n >>= 1 {
		if n&1 == 1 {
			v, err = e.calculate('*', v, base)
		}
		if n > 1 && err == nil {
			base, err = e.calculate('*', base, base)
		}
	}
	return v, err
}

func extreme(side int) function {
	run := func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		best := a[0]
		for _, v := range a[1:] {
			order, err := e.compare(v, best)
			if err != nil {
				return v, err
			}
			if order == side {
				best = v
			}
		}
		return best, nil
	}
	return function{params: takes(anything, anything), variadic: true, prepare: func(args []*node) (operation, sdk.Type, error) {
		return run, common(args...), nil
	}}
}
