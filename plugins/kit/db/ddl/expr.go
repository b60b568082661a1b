package ddl

import (
	"slices"
	"strconv"
	"strings"
)

// An Expr is a node of an expression. In a description that has been validated, each node has the
// Value and the number of Args that its [Op] asks for, and the operands suit each other: a
// condition is never a number, nor is a [Bool] column compared with one.
//
// An operator means what it does in the source's engine. [Table.For] drops the expressions
// that would mean something else in the target's, so a target renders whatever is left.
type Expr struct {
	Op    Op      `json:"op"`
	Value string  `json:"value,omitempty"`
	Args  []*Expr `json:"args,omitempty"`
}

// An Op is the kind of a node.
type Op string

// The leaves. Only the Values of OpColumn and OpText may hold a quote or a backslash.
const (
	// OpColumn reads the column that Value names.
	OpColumn Op = "column"
	OpNull   Op = "null"
	// OpBool is "true" or "false".
	OpBool Op = "bool"
	// OpNumber is digits, with an optional minus, fraction and exponent.
	OpNumber Op = "number"
	// OpText is UTF-8 without NUL. It is also a value of an enum, a set, a UUID, JSON, an array
	// or an [Other], as the source spells it.
	OpText Op = "text"
	// OpBytes is hexadecimal, and OpBits is 0s and 1s.
	OpBytes Op = "bytes"
	OpBits  Op = "bits"
	// OpDate is as 2006-01-02, OpTime as 15:04:05, and OpTimestamp is both with a space between.
	// Seconds may have a fraction. Beside an [Instant], a timestamp is in UTC.
	OpDate      Op = "date"
	OpTime      Op = "time"
	OpTimestamp Op = "timestamp"

	// These four are each the whole of a default, and nothing else has them. The first three
	// are CURRENT_TIMESTAMP, CURRENT_DATE and CURRENT_TIME, to the column's precision. From SQLite to
	// SQLite, the column may also be [Text] or [Other].
	OpNow       Op = "now"
	OpToday     Op = "today"
	OpTimeOfDay Op = "time_of_day"
	// OpNewUUID makes a UUID. Its column is a [UUID] or [Text].
	OpNewUUID Op = "new_uuid"
)

// The operators that stand between their operands, and are written as in SQL. OpAnd and OpOr take two or more.
const (
	OpAnd            Op = "AND"
	OpOr             Op = "OR"
	OpEqual          Op = "="
	OpNotEqual       Op = "<>"
	OpLess           Op = "<"
	OpLessOrEqual    Op = "<="
	OpGreater        Op = ">"
	OpGreaterOrEqual Op = ">="
	OpAdd            Op = "+"
	OpSubtract       Op = "-"
	OpMultiply       Op = "*"
	OpDivide         Op = "/"
	OpRemainder      Op = "%"
	OpLike           Op = "LIKE"
)

// The other operators and functions. Those with no comment take one operand.
const (
	OpNot    Op = "not"
	OpIsNull Op = "is_null"
	OpNegate Op = "negate"
	// OpIn is true if its first operand equals one of the others.
	OpIn Op = "in"
	// OpMatches holds a text against a regular expression: PostgreSQL's ~, and MySQL's REGEXP.
	OpMatches Op = "matches"
	// OpCase has pairs of a condition and its result, and then the result if none holds.
	OpCase Op = "case"
	// OpConcat joins two or more texts, and is null if any is.
	OpConcat Op = "concat"
	// OpCoalesce takes two or more operands, and OpNullIf two.
	OpCoalesce Op = "coalesce"
	OpNullIf   Op = "nullif"
	OpLower    Op = "lower"
	OpUpper    Op = "upper"
	// OpTrim removes spaces from both ends.
	OpTrim Op = "trim"
	// OpLength counts the characters of text, and OpByteLength the bytes of text or of bytes.
	OpLength     Op = "length"
	OpByteLength Op = "byte_length"
	OpAbs        Op = "abs"
	// OpRound takes a number, and an [OpNumber] that says how many digits to keep after the point.
	OpRound Op = "round"
	// OpSubstring takes text or bytes, and two positive [OpNumber]s: where to start, from 1, and how many to keep.
	OpSubstring Op = "substring"
)

// Orders reports whether an operator asks which of two values is the greater.
func (op Op) Orders() bool {
	return slices.Contains([]Op{OpLess, OpLessOrEqual, OpGreater, OpGreaterOrEqual}, op)
}

// Walk calls visit for e and each node under it. e may be nil.
func (e *Expr) Walk(visit func(*Expr)) {
	if e == nil {
		return
	}
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// Columns names the columns that e reads, each once. e may be nil.
func (e *Expr) Columns() (names []string) {
	e.Walk(func(node *Expr) {
		if node.Op == OpColumn && !slices.Contains(names, node.Value) {
			names = append(names, node.Value)
		}
	})
	return names
}

// String returns e for people to read, as in (> price 0). It is not SQL.
func (e *Expr) String() string {
	switch {
	case e == nil:
		return ""
	case e.Op == OpColumn || e.Op == OpNumber || e.Op == OpBool:
		return e.Value
	case e.Op == OpText:
		return strconv.Quote(e.Value)
	case len(e.Args) == 0:
		return strings.TrimSuffix(string(e.Op)+":"+e.Value, ":")
	}
	words := []string{string(e.Op)}
	for _, arg := range e.Args {
		words = append(words, arg.String())
	}
	return "(" + strings.Join(words, " ") + ")"
}

// Clone returns an expression that shares nothing with e, which may be nil.
func (e *Expr) Clone() *Expr {
	if e == nil {
		return nil
	}
	clone := &Expr{Op: e.Op, Value: e.Value}
	for _, arg := range e.Args {
		clone.Args = append(clone.Args, arg.Clone())
	}
	return clone
}
