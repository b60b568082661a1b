package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

var errNaN = errors.New("NaN is neither less nor greater than a number")

func comparableTypes(a, b sdk.Type) bool {
	switch {
	case isMoment(a) && isMoment(b):
		return (a == sdk.TypeTime) == (b == sdk.TypeTime)
	case isMoment(a) || isMoment(b):
		return a == sdk.TypeText || b == sdk.TypeText
	}
	return (isNumber(a) && isNumber(b)) || (isString(a) && isString(b)) || (a == sdk.TypeBool && b == a)
}

func compareHint(a, b sdk.Type) string {
	switch {
	case a == sdk.TypeJSON || b == sdk.TypeJSON:
		return "; compare a member of it, or use tostring()"
	case (a == sdk.TypeText && isNumber(b)) || (b == sdk.TypeText && isNumber(a)):
		return "; give the column a type under types, or use todecimal() or tostring()"
	}
	return ""
}

// equal takes values that are not null. NaN equals only itself.
func (e *Evaluator) equal(a, b sdk.Value) (bool, error) {
	if a.Type() == sdk.TypeText && b.Type() == sdk.TypeText {
		return str(a) == str(b), nil
	}
	order, err := e.compare(a, b)
	if err != nil && errors.Is(err, errNaN) {
		return str(a) == str(b), nil
	}
	return order == 0, err
}

// compare returns -1, 0 or 1 for values that are not null.
func (e *Evaluator) compare(a, b sdk.Value) (int, error) {
	switch s, t := a.Type(), b.Type(); {
	case isNumber(s) && isNumber(t):
		return e.compareNumbers(a, b)
	case !comparableTypes(s, t):
		return 0, fmt.Errorf("cannot compare %s with %s%s", show(a), show(b), compareHint(s, t))
	case isMoment(s) || isMoment(t):
		return e.compareMoments(a, b)
	}
	// As text, false comes before true.
	return strings.Compare(str(a), str(b)), nil
}

// compareNumbers works on the digits, so a float stands for its shortest text.
func (e *Evaluator) compareNumbers(a, b sdk.Value) (int, error) {
	if order, ok := compareSmall(str(a), str(b)); ok {
		return order, nil
	}
	x, y := e.plain(a), e.plain(b)
	switch {
	case x == "NaN" || y == "NaN":
		return 0, errNaN
	case infinity(x) != 0 || infinity(y) != 0:
		return cmp.Compare(infinity(x), infinity(y)), nil
	}
	return compareSigned(x, y, '.'), nil
}

// plain returns a number's text with no exponent.
func (e *Evaluator) plain(v sdk.Value) string {
	if v.Type() == sdk.TypeFloat && strings.Contains(str(v), "e") {
		if d, err := e.Convert(v, sdk.TypeDecimal); err == nil {
			return str(d)
		}
	}
	return str(v)
}

func infinity(s string) int {
	switch s {
	case "Infinity":
		return 1
	case "-Infinity":
		return -1
	}
	return 0
}

// compareSigned orders texts that have a sign, a whole number, and after mark a
// rest that sorts as text: decimals, and times of day.
func compareSigned(x, y string, mark byte) int {
	x, xNegative := strings.CutPrefix(x, "-")
	y, yNegative := strings.CutPrefix(y, "-")
	xWhole, xRest := cutDigits(x, mark)
	yWhole, yRest := cutDigits(y, mark)
	order := cmp.Or(cmp.Compare(len(xWhole), len(yWhole)), strings.Compare(xWhole, yWhole), strings.Compare(xRest, yRest))
	switch {
	case xNegative && yNegative:
		return -order
	case xNegative == yNegative || (order == 0 && xWhole == "" && xRest == ""):
		return order
	case xNegative:
		return -1
	}
	return 1
}

// cutDigits splits s at mark, and leaves out the zeros at each end.
func cutDigits(s string, mark byte) (whole, rest string) {
	if i := strings.IndexByte(s, mark); i >= 0 {
		s, rest = s[:i], strings.TrimRight(s[i+1:], "0")
	}
	return strings.TrimLeft(s, "0"), rest
}

// compareMoments reads text as the other's type, and takes a date for its midnight.
func (e *Evaluator) compareMoments(a, b sdk.Value) (int, error) {
	t := max(a.Type(), b.Type())
	if t == sdk.TypeDate && a.Type() != b.Type() {
		// The text may have a time of day.
		t = sdk.TypeTimestamp
	}
	a, errA := e.Convert(a, t)
	b, errB := e.Convert(b, t)
	switch x, y := str(a), str(b); {
	case errA != nil || errB != nil:
		return 0, cmp.Or(errA, errB)
	case a.IsNull() || b.IsNull():
		return 0, fmt.Errorf("cannot compare blank text with a %s; == null tests for a missing value", t)
	case infinity(x) != 0 || infinity(y) != 0:
		return cmp.Compare(infinity(x), infinity(y)), nil
	case t == sdk.TypeTime:
		return compareSigned(x, y, ':'), nil
	case t == sdk.TypeTimestampTZ:
		p, errA := instant(a)
		q, errB := instant(b)
		return p.Compare(q), cmp.Or(errA, errB)
	default:
		// Years may be negative or long; what follows them sorts as text.
		i, j := 1+strings.IndexByte(x[1:], '-'), 1+strings.IndexByte(y[1:], '-')
		return cmp.Or(compareSigned(x[:i], y[:j], '.'), strings.Compare(x[i:], y[j:])), nil
	}
}
