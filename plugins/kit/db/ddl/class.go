package ddl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxDepth bounds the nesting of an expression.
const maxDepth = 64

// Class returns the kind of an expression's values, or an error if it is malformed or its operands do not
// suit each other. Every number is a [Decimal] here, and the class of null is empty. The error holds none of its values.
func (t *Table) Class(e *Expr) (Kind, error) { return t.class(e, maxDepth) }

// Class returns the class of the type's values in an expression: see [Table.Class].
func (t Type) Class() Kind {
	switch t.Kind {
	case Int, Float, Year:
		return Decimal
	case "":
		return Other
	}
	return t.Kind
}

var errOperands = errors.New("it mixes values of different types")

func (t *Table) class(e *Expr, depth int) (Kind, error) {
	switch {
	case e == nil || depth == 0:
		return "", errors.New("it is nested too deeply, or lacks an operand")
	case e.Op == OpColumn && len(e.Args) == 0:
		c := t.Column(e.Value)
		if c == nil {
			return "", errors.New("it reads a column that the table lacks")
		}
		return c.Type.Class(), nil
	case len(e.Args) == 0:
		return literalClass(e)
	case e.Value != "":
		return "", errors.New("an operator has a value")
	}
	operands := make([]operand, len(e.Args))
	for i, arg := range e.Args {
		class, err := t.class(arg, depth-1)
		if err != nil {
			return "", err
		}
		operands[i] = operand{arg, class}
	}
	return operatorClass(e.Op, operands)
}

type literalForm struct {
	class Kind
	valid func(string) bool
}

var (
	number    = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d{1,3})?$`)
	small     = regexp.MustCompile(`^\d{1,4}$`)
	clock     = regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
	hexDigits = regexp.MustCompile(`^([0-9a-f]{2})*$`)

	literalForms = map[Op]literalForm{
		OpNull:   {"", func(v string) bool { return v == "" }},
		OpBool:   {Bool, func(v string) bool { return v == "true" || v == "false" }},
		OpNumber: {Decimal, number.MatchString},
		OpText:   {Text, storable},
		OpBytes:  {Bytes, hexDigits.MatchString},
		OpBits:   {BitString, func(v string) bool { return v != "" && strings.Trim(v, "01") == "" }},
		OpDate:   {Date, isDate},
		OpTime:   {Time, clock.MatchString},
		OpTimestamp: {Timestamp, func(v string) bool {
			day, rest, _ := strings.Cut(v, " ")
			return isDate(day) && clock.MatchString(rest)
		}},
	}
)

func isDate(text string) bool {
	day, err := time.Parse(time.DateOnly, text)
	return err == nil && day.Year() > 0
}

// Literal reports whether e is a constant value.
func (e *Expr) Literal() bool {
	_, ok := literalForms[e.Op]
	return ok
}

func literalClass(e *Expr) (Kind, error) {
	form, ok := literalForms[e.Op]
	switch {
	case slices.Contains([]Op{OpNow, OpToday, OpTimeOfDay, OpNewUUID}, e.Op):
		return "", errors.New("it computes with the present time or a new UUID")
	case !ok:
		return "", fmt.Errorf("%.20q is no value", e.Op)
	case !form.valid(e.Value):
		return "", fmt.Errorf("it has a %s that not every database can hold", e.Op)
	}
	return form.class, nil
}

// An operand is an expression with its class.
type operand struct {
	*Expr
	class Kind
}

// suits reports whether o can stand where a value of a class is wanted.
func (o operand) suits(class Kind) bool {
	switch {
	case o.class == "" || o.class == class:
		return true
	case o.Op == OpText:
		return slices.Contains([]Kind{UUID, JSON, Enum, Set, Array, Other}, class)
	case o.Op == OpTimestamp:
		return class == Instant
	}
	// SQLite's column with no type holds anything.
	return class == Other && (o.Op == OpNumber || o.Op == OpBytes)
}

func allSuit(operands []operand, class Kind) bool {
	return !slices.ContainsFunc(operands, func(o operand) bool { return !o.suits(class) })
}

// common returns the class that suits all the operands.
func common(operands []operand) (Kind, error) {
	for _, o := range operands {
		if allSuit(operands, o.class) {
			return o.class, nil
		}
	}
	return "", errOperands
}

// A signature is that of an operator whose operands are all of one class.
type signature struct {
	// count is how many it takes, or 0 for two or more.
	count int
	// takes is empty if any class will do, and gives is empty if it is the operands'.
	takes, gives Kind
}

var signatures = map[Op]signature{
	OpAnd: {0, Bool, Bool}, OpOr: {0, Bool, Bool}, OpNot: {1, Bool, Bool}, OpIsNull: {1, "", Bool}, OpIn: {0, "", Bool},
	OpEqual: {2, "", Bool}, OpNotEqual: {2, "", Bool},
	OpLess: {2, "", Bool}, OpLessOrEqual: {2, "", Bool}, OpGreater: {2, "", Bool}, OpGreaterOrEqual: {2, "", Bool},
	OpAdd: {2, Decimal, Decimal}, OpSubtract: {2, Decimal, Decimal}, OpMultiply: {2, Decimal, Decimal},
	OpDivide: {2, Decimal, Decimal}, OpRemainder: {2, Decimal, Decimal},
	OpNegate: {1, Decimal, Decimal}, OpAbs: {1, Decimal, Decimal}, OpRound: {2, Decimal, Decimal},
	OpLike: {2, Text, Bool}, OpMatches: {2, Text, Bool}, OpConcat: {0, Text, Text},
	OpLower: {1, Text, Text}, OpUpper: {1, Text, Text}, OpTrim: {1, Text, Text}, OpLength: {1, Text, Decimal},
	OpCoalesce: {0, "", ""}, OpNullIf: {2, "", ""}, OpByteLength: {1, "", Decimal},
}

// Takes returns the class that all of an operator's operands must have, or "" if there is no one such class.
func (op Op) Takes() Kind { return signatures[op].takes }

func operatorClass(op Op, operands []operand) (Kind, error) {
	switch op {
	case OpCase:
		return caseClass(operands)
	case OpSubstring:
		return substringClass(operands)
	}
	s, ok := signatures[op]
	if !ok || (s.count == 0 && len(operands) < 2) || (s.count > 0 && len(operands) != s.count) {
		return "", fmt.Errorf("no operator %.20q takes %d operands", op, len(operands))
	}
	class, err := common(operands)
	switch {
	case err != nil:
		return "", err
	case s.takes != "" && !allSuit(operands, s.takes), op == OpByteLength && class != Text && class != Bytes:
		return "", fmt.Errorf("it applies %s to a value of kind %s", op, class)
	case op == OpRound && !isSmall(operands[1].Expr):
		return "", errors.New("it rounds to a computed or negative number of digits")
	case s.gives != "":
		return s.gives, nil
	}
	return class, nil
}

func isSmall(e *Expr) bool { return e.Op == OpNumber && small.MatchString(e.Value) }

func caseClass(operands []operand) (Kind, error) {
	if len(operands) < 3 || len(operands)%2 == 0 {
		return "", errors.New("a CASE lacks a part")
	}
	var results []operand
	for i, o := range operands {
		if i%2 == 1 || i == len(operands)-1 {
			results = append(results, o)
		} else if !o.suits(Bool) {
			return "", errOperands
		}
	}
	return common(results)
}

func substringClass(operands []operand) (Kind, error) {
	positive := func(o operand) bool { return isSmall(o.Expr) && strings.Trim(o.Value, "0") != "" }
	if len(operands) != 3 || !positive(operands[1]) || !positive(operands[2]) {
		return "", errors.New("it takes a substring with no fixed start and length")
	}
	if class := operands[0].class; class == Text || class == Bytes {
		return class, nil
	}
	return "", errOperands
}
