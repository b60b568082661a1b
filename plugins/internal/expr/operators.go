package expr

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
)

var symbols = map[*hclsyntax.Operation]byte{
	hclsyntax.OpAdd: '+', hclsyntax.OpSubtract: '-', hclsyntax.OpMultiply: '*', hclsyntax.OpDivide: '/', hclsyntax.OpModulo: '%',
}

// outcomes has each comparison's result where the left is less, equal and greater.
var outcomes = map[*hclsyntax.Operation][3]bool{
	hclsyntax.OpEqual: {false, true, false}, hclsyntax.OpNotEqual: {true, false, true},
	hclsyntax.OpLessThan: {true, false, false}, hclsyntax.OpLessThanOrEqual: {true, true, false},
	hclsyntax.OpGreaterThan: {false, false, true}, hclsyntax.OpGreaterThanOrEqual: {false, true, true},
}

// expect refuses a node that can never be of a kind. A column's type does not
// count, since rows of the wrong type are set aside one by one.
func (c *compiler) expect(k kind, nodes ...*node) error {
	for _, n := range nodes {
		if c.table == nil && known(n.typ) && !k.takes(n.typ) {
			return fmt.Errorf("a value of type %s is not %s", n.typ, k.want)
		}
	}
	return nil
}

func (c *compiler) unary(x *hclsyntax.UnaryOpExpr) (*node, error) {
	args, err := c.all(x.Val)
	if err != nil {
		return nil, err
	}
	if x.Op == hclsyntax.OpNegate {
		return c.strict("", args[0].typ, args, func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
			if err := number.check(a[0]); err != nil {
				return a[0], err
			}
			return e.negate(a[0]), nil
		}), c.expect(number, args...)
	}
	return c.strict("", sdk.TypeBool, args, func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		if !isTruth(a[0]) {
			return a[0], notTruth(a[0])
		}
		return sdk.Bool(!a[0].Bool()), nil
	}), c.expect(truth, args...)
}

func (c *compiler) binary(x *hclsyntax.BinaryOpExpr) (*node, error) {
	if x.Op == hclsyntax.OpLogicalAnd || x.Op == hclsyntax.OpLogicalOr {
		return c.logical(x)
	}
	args, err := c.all(x.LHS, x.RHS)
	if err != nil {
		return nil, err
	}
	symbol, ok := symbols[x.Op]
	if !ok {
		return c.comparison(outcomes[x.Op], args)
	}
	t := common(args...)
	if symbol == '/' && t == sdk.TypeInt {
		t = sdk.TypeDecimal
	} else if !isNumber(t) {
		t = sdk.TypeAbsent
	}
	return c.strict("", t, args, func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return e.calculate(symbol, a[0], a[1])
	}), c.expect(number, args...)
}

func (c *compiler) comparison(outcome [3]bool, args []*node) (*node, error) {
	equality := outcome[0] == outcome[2]
	for i, n := range args {
		other := args[1-i]
		if equality && n.value.Type() == sdk.TypeNull {
			return isNull(other, outcome[1]), nil
		}
		// A date that is written out is read once. If that fails, it fails for each row, with the reason.
		if n.value.Type() == sdk.TypeText && isMoment(other.typ) {
			if v, err := c.folder.Convert(n.value, other.typ); err == nil && !v.IsNull() {
				args[i] = constant(v)
			}
		}
	}
	if a, b := args[0].typ, args[1].typ; c.table == nil && known(a) && known(b) && !comparableTypes(a, b) {
		return nil, fmt.Errorf("cannot compare %s with %s%s", a, b, compareHint(a, b))
	}
	return c.strict("", sdk.TypeBool, args, func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		if equality {
			same, err := e.equal(a[0], a[1])
			return sdk.Bool(same == outcome[1]), err
		}
		order, err := e.compare(a[0], a[1])
		return sdk.Bool(outcome[order+1]), err
	}), nil
}

func isNull(arg *node, want bool) *node {
	n := over(sdk.TypeBool, arg)
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		v, err := arg.eval(e)
		return sdk.Bool(v.IsNull() == want), err
	}
	return n
}

// test evaluates a condition.
func (n *node) test(e *Evaluator) (sdk.Value, error) {
	v, err := n.eval(e)
	if err == nil && !isTruth(v) {
		err = notTruth(v)
	}
	return v, err
}

// logical is SQL's AND and OR. One side can settle the result although the
// other is null, or absent.
func (c *compiler) logical(x *hclsyntax.BinaryOpExpr) (*node, error) {
	left, err := c.compile(x.LHS)
	if err != nil {
		return nil, err
	}
	rest, err := c.guard(x.RHS)
	if err != nil {
		return nil, err
	}
	right, settles := rest[0], x.Op == hclsyntax.OpLogicalOr
	n := over(sdk.TypeBool, left, right)
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		a, errA := left.test(e)
		if (errA == nil && !a.IsNull() && a.Bool() == settles) || (errA != nil && !errors.Is(errA, ErrAbsent)) {
			return a, errA
		}
		b, errB := right.test(e)
		if errB != nil || (!b.IsNull() && b.Bool() == settles) {
			return b, errB
		}
		if errA != nil || a.IsNull() {
			return a, errA
		}
		return b, nil
	}
	return n, c.expect(truth, left, right)
}

func (c *compiler) conditional(x *hclsyntax.ConditionalExpr) (*node, error) {
	condition, err := c.compile(x.Condition)
	if err != nil {
		return nil, err
	}
	arms, err := c.guard(x.TrueResult, x.FalseResult)
	if err != nil {
		return nil, err
	}
	n := over(common(arms...), condition, arms[0], arms[1])
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		switch v, err := condition.test(e); {
		case err != nil:
			return v, err
		case v.Bool():
			return arms[0].eval(e)
		}
		return arms[1].eval(e)
	}
	return n, c.expect(truth, condition)
}
