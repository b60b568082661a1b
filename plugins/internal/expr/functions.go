package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
)

// A kind is what a parameter takes.
type kind struct {
	want  string
	takes func(sdk.Type) bool
}

var (
	anything = kind{"a value", func(sdk.Type) bool { return true }}
	// textual lets a number or a date stand for its text.
	textual = kind{"text; use hex() or base64encode()", func(t sdk.Type) bool { return t != sdk.TypeBytes }}
	number  = kind{"a number; give the column a type under types, or use todecimal()", isNumber}
	whole   = kind{"an int; use toint()", func(t sdk.Type) bool { return t == sdk.TypeInt }}
	truth   = kind{"true or false", func(t sdk.Type) bool { return t == sdk.TypeBool }}
	moment  = kind{"a date or a time; give the column a type under types, or use todate() or totimestamp()", isMoment}
	dated   = kind{"a date or a timestamp; give the column a type under types, or use todate() or totimestamp()", func(t sdk.Type) bool {
		return isMoment(t) && t != sdk.TypeTime
	}}
	nested = kind{"a list or an object; jsondecode() reads one from text", func(t sdk.Type) bool { return t == sdk.TypeJSON }}
)

func (k kind) check(v sdk.Value) error {
	if k.takes(v.Type()) {
		return nil
	}
	return errors.New(show(v) + " is not " + k.want)
}

// intOf takes an argument of the kind whole.
func intOf(v sdk.Value) int64 {
	n, _ := v.Int()
	return n
}

// validText refuses text that a function would damage by reading it as characters.
func validText(v sdk.Value) error {
	if !utf8.Valid(v.Bytes()) {
		return errors.New(show(v) + " is not UTF-8")
	}
	return nil
}

// A function has one of run, prepare and form. With the first two, a null
// argument makes the result null.
type function struct {
	// params are the arguments, of which the last optional may be left out.
	params   []kind
	optional int
	variadic bool
	// result is the result's type; if it is absent, that of the first argument.
	result sdk.Type

	run operation
	// prepare does once what depends on arguments that are the same for every row.
	// It may return a type to stand for result.
	prepare func(args []*node) (operation, sdk.Type, error)
	// form compiles a function that decides which arguments to evaluate, and what null means.
	form func(c *compiler, syntax []hclsyntax.Expression) (*node, error)
}

func takes(params ...kind) []kind { return params }

// functions is filled by init, as forms refer to the compiler that refers to it.
var functions = map[string]function{}

func init() {
	for _, group := range []map[string]function{
		textFunctions, regexFunctions, numberFunctions, dateFunctions, conversionFunctions, hashFunctions, listFunctions, formFunctions,
	} {
		maps.Copy(functions, group)
	}
}

func (c *compiler) call(x *hclsyntax.FunctionCallExpr) (*node, error) {
	f, ok := functions[x.Name]
	switch {
	case !ok:
		return nil, unknownFunction(x.Name)
	case x.ExpandFinal:
		return nil, fmt.Errorf(`%s: a row expression cannot spread a list with "..."`, x.Name)
	case len(x.Args) < len(f.params)-f.optional || (len(x.Args) > len(f.params) && !f.variadic):
		return nil, fmt.Errorf("%s takes %s, not %d", x.Name, f.arity(), len(x.Args))
	case f.form != nil:
		return f.form(c, x.Args)
	}
	args, err := c.all(x.Args...)
	if err != nil {
		return nil, err
	}
	kinds := make([]kind, len(args))
	for i, arg := range args {
		kinds[i] = f.params[min(i, len(f.params)-1)]
		if err := c.expect(kinds[i], arg); err != nil {
			return nil, fmt.Errorf("%s: argument %d: %w", x.Name, i+1, err)
		}
	}
	run, t := f.run, f.result
	if f.prepare != nil {
		if run, t, err = f.prepare(args); err != nil {
			return nil, fmt.Errorf("%s: %w", x.Name, err)
		}
	} else if t == sdk.TypeAbsent {
		t = args[0].typ
	}
	return c.strict(x.Name, t, args, func(e *Evaluator, values []sdk.Value) (sdk.Value, error) {
		for i, v := range values {
			if err := kinds[i].check(v); err != nil {
				return v, err
			}
		}
		return run(e, values)
	}), nil
}

func (f function) arity() string {
	most := len(f.params)
	count := strconv.Itoa(most - f.optional)
	switch {
	case f.variadic:
		count += " or more"
	case f.optional > 0:
		count += " to " + strconv.Itoa(most)
	case most == 1:
		return "1 argument"
	}
	return count + " arguments"
}

func unknownFunction(name string) error {
	if slices.Contains([]string{"now", "today", "timestamp", "uuid", "random"}, name) {
		return fmt.Errorf("there is no function %s: a row must give the same result each time, so there is no clock and no chance", name)
	}
	best, least := "", 3
	for _, other := range slices.Sorted(maps.Keys(functions)) {
		if distance := levenshtein.Distance(name, other, nil); distance < least {
			best, least = other, distance
		}
	}
	if best == "" {
		return fmt.Errorf("there is no function %s in row expressions", name)
	}
	return fmt.Errorf("there is no function %s in row expressions; did you mean %s?", name, best)
}

// fixedText returns an argument that must be known before any row is.
func fixedText(arg *node, what string) (string, error) {
	if arg.value.Type() != sdk.TypeText {
		return "", fmt.Errorf("%s must be text that is the same for every row", what)
	}
	return arg.value.String(), nil
}
