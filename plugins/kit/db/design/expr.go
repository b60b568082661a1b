package design

import (
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

// generatedAs starts the clause of a generated column, which MySQL wants before any other.
const generatedAs = "GENERATED ALWAYS AS ("

// A Node is one of an expression, as [Style.Spell] is given it.
type Node struct {
	*ddl.Expr
	// Table has the columns that it reads.
	Table *ddl.Table
	// Operands are its Args in SQL.
	Operands []string
	// Instant is set if it stands beside an instant, so that a timestamp is in UTC.
	Instant bool
}

// Call returns a call of a function with the node's operands.
func (n Node) Call(function string) string {
	return function + "(" + strings.Join(n.Operands, ", ") + ")"
}

// Expr returns a valid expression of a table's in SQL. It is a name, a literal, a call, or in brackets.
func (s Style) Expr(d *ddl.Table, e *ddl.Expr) string { return s.expr(d, e, false) }

// Value is [Style.Expr] for an expression that gives a column its value.
func (s Style) Value(d *ddl.Table, c *ddl.Column, e *ddl.Expr) string {
	return s.expr(d, e, c.Type.Kind == ddl.Instant)
}

// Condition returns an expression in brackets that is true or false. MySQL takes nothing else for a check.
func (s Style) Condition(d *ddl.Table, e *ddl.Expr) string {
	if slices.Contains([]ddl.Op{ddl.OpColumn, ddl.OpCase, ddl.OpCoalesce, ddl.OpNullIf}, e.Op) && s.Engine == ddl.MySQL {
		return "(" + s.Expr(d, e) + " <> 0)"
	}
	return Bracket(e, s.Expr(d, e))
}

// Generation returns the clause that computes a generated column.
func (s Style) Generation(d *ddl.Table, c *ddl.Column) string {
	clause := generatedAs + s.Value(d, c, c.Generated.Expr) + ")"
	if c.Generated.Stored {
		return clause + " STORED"
	}
	return clause + " VIRTUAL"
}

// Bracket puts text, which is e in SQL, in brackets unless it has its own.
func Bracket(e *ddl.Expr, text string) string {
	if slices.Contains(infix, e.Op) || slices.Contains([]ddl.Op{ddl.OpNot, ddl.OpIsNull, ddl.OpIn}, e.Op) {
		return text
	}
	return "(" + text + ")"
}

var infix = []ddl.Op{
	ddl.OpAnd, ddl.OpOr, ddl.OpEqual, ddl.OpNotEqual, ddl.OpLess, ddl.OpLessOrEqual, ddl.OpGreater, ddl.OpGreaterOrEqual,
	ddl.OpAdd, ddl.OpSubtract, ddl.OpMultiply, ddl.OpDivide, ddl.OpRemainder, ddl.OpLike,
}

var functions = map[ddl.Op]string{
	ddl.OpCoalesce: "coalesce", ddl.OpNullIf: "nullif", ddl.OpLower: "lower", ddl.OpUpper: "upper", ddl.OpTrim: "trim",
	ddl.OpLength: "char_length", ddl.OpByteLength: "octet_length", ddl.OpAbs: "abs", ddl.OpRound: "round", ddl.OpSubstring: "substr",
}

func (s Style) expr(d *ddl.Table, e *ddl.Expr, instant bool) string {
	n := Node{Expr: e, Table: d, Instant: instant}
	beside := slices.ContainsFunc(e.Args, func(arg *ddl.Expr) bool {
		class, _ := d.Class(arg)
		return class == ddl.Instant
	})
	// A comparison's operands are not its value.
	passesOn := e.Op == ddl.OpCase || e.Op == ddl.OpCoalesce || e.Op == ddl.OpNullIf
	for _, arg := range e.Args {
		n.Operands = append(n.Operands, s.expr(d, arg, beside || (instant && passesOn)))
	}
	if text := s.Spell(n); text != "" {
		return text
	}
	if len(e.Args) == 0 {
		return s.leaf(e)
	}
	return operation(n)
}

func (s Style) leaf(e *ddl.Expr) string {
	switch e.Op {
	case ddl.OpColumn:
		return s.Quote(e.Value)
	case ddl.OpNull:
		return "NULL"
	case ddl.OpBool:
		return strings.ToUpper(e.Value)
	case ddl.OpNumber:
		return e.Value
	case ddl.OpBytes:
		return "x" + s.Text(e.Value)
	case ddl.OpBits:
		return "b" + s.Text(e.Value)
	case ddl.OpNow:
		return "CURRENT_TIMESTAMP"
	case ddl.OpToday:
		return "CURRENT_DATE"
	case ddl.OpTimeOfDay:
		return "CURRENT_TIME"
	}
	return s.Text(e.Value)
}

func operation(n Node) string {
	first := n.Operands[0]
	switch n.Op {
	case ddl.OpNot:
		return "(NOT " + first + ")"
	case ddl.OpIsNull:
		return "(" + first + " IS NULL)"
	case ddl.OpNegate:
		// Two minus signs in a row would start a comment.
		return "(- " + first + ")"
	case ddl.OpIn:
		return "(" + first + " IN (" + strings.Join(n.Operands[1:], ", ") + "))"
	case ddl.OpConcat:
		return "(" + strings.Join(n.Operands, " || ") + ")"
	case ddl.OpMatches:
		return "(" + first + " REGEXP " + n.Operands[1] + ")"
	case ddl.OpCase:
		text := "(CASE"
		last := len(n.Operands) - 1
		for pair := range slices.Chunk(n.Operands[:last], 2) {
			text += " WHEN " + pair[0] + " THEN " + pair[1]
		}
		return text + " ELSE " + n.Operands[last] + " END)"
	}
	if function, ok := functions[n.Op]; ok {
		return n.Call(function)
	}
	return "(" + strings.Join(n.Operands, " "+string(n.Op)+" ") + ")"
}
