package ddl

import (
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// A verdict says why an expression would mean something else in another engine, or else how
// it would differ for rare values. It is zero if it means the same.
type verdict struct{ refusal, difference string }

const inexactInSQLite = "SQLite computes with fractions inexactly"

// floatDigits is the most digits of a decimal that SQLite stores as a number.
const floatDigits = 15

// judge is given a valid expression, or nil.
func (m move) judge(e *Expr) (v verdict) {
	e.Walk(func(node *Expr) {
		own := m.judgeNode(node)
		if v.refusal == "" && own != (verdict{}) {
			v = own
		}
	})
	return v
}

func (m move) judgeNode(e *Expr) verdict {
	if len(e.Args) == 0 || e.Op == OpIsNull {
		return verdict{}
	}
	for _, arg := range e.Args {
		if refusal := m.refuseOperand(arg); refusal != "" {
			return verdict{refusal: refusal}
		}
	}
	switch e.Op {
	case OpEqual, OpNotEqual, OpIn, OpNullIf, OpLess, OpLessOrEqual, OpGreater, OpGreaterOrEqual:
		return m.judgeComparison(e)
	case OpAdd, OpSubtract, OpMultiply, OpDivide, OpRemainder, OpRound:
		return verdict{refusal: m.refuseArithmetic(e)}
	case OpLike:
		return verdict{refusal: m.refuseLike(e)}
	case OpMatches:
		return verdict{refusal: "each database has regular expressions of its own"}
	case OpLower, OpUpper:
		if m.involvesSQLite() {
			return verdict{difference: "SQLite changes the case of only A to Z"}
		}
		return verdict{difference: "beyond A to Z, each database changes the case of letters by rules of its own"}
	case OpByteLength:
		if m.Engine == MySQL && m.reads(e, func(c *Column) bool { return c.Type.Kind == Text && !strings.HasPrefix(c.Collation.Name, "utf8") }) {
			return verdict{refusal: "it counts the bytes of text that is not UTF-8 at the source"}
		}
	}
	return verdict{}
}

// reads reports whether e reads a column that meets a condition.
func (m move) reads(e *Expr, condition func(*Column) bool) bool {
	return slices.ContainsFunc(e.Columns(), func(name string) bool { return condition(m.Column(name)) })
}

// refuseOperand refuses a column that the target stores in another form.
func (m move) refuseOperand(e *Expr) string {
	if e.Op != OpColumn {
		return ""
	}
	t := m.Column(e.Value).Type
	long := t.Kind == Decimal && (t.Precision == 0 || t.Precision > floatDigits)
	switch {
	case slices.Contains([]Kind{"", Other, Array, JSON, Set, BitString, UUID}, t.Kind):
		return "it computes with a type that the two databases treat differently"
	case m.target == SQLite && (long || (t.Bits == 64 && t.Unsigned && t.Kind == Int)):
		return "it computes with a number of more than 15 digits, which SQLite keeps as text"
	}
	return ""
}

func (m move) judgeComparison(e *Expr) verdict {
	has := func(classes ...Kind) bool {
		return slices.ContainsFunc(e.Args, func(arg *Expr) bool {
			class, _ := m.Class(arg)
			return slices.Contains(classes, class)
		})
	}
	orders := e.Op.Orders()
	loose := func(c *Column) bool { return c.Type.Kind == Text && c.Collation.Ignores&^sdk.FoldTrailingSpaces != 0 }
	empty := slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op == OpText && arg.Value == "" }) && len(e.Args) == 2
	switch {
	case orders && has(Text, Enum):
		return verdict{refusal: "it depends on the order of texts"}
	case m.involvesSQLite() && has(Instant) && has(Timestamp):
		return verdict{refusal: "SQLite compares instants as text"}
	case has(Text) && !empty && m.reads(e, loose):
		return verdict{difference: "it compares texts by the target's collation, where the source's ignores case or accents"}
	case has(Text) && (!empty || m.exact) && m.reads(e, ignoresTrailingSpaces):
		return verdict{difference: "it compares texts with the spaces at their ends, which the source ignores"}
	case orders && has(Time) && m.Engine == MySQL && m.target == SQLite:
		return verdict{difference: "SQLite compares times as text, which misplaces those below 0 or from 100 hours"}
	}
	return verdict{}
}

// ignoresTrailingSpaces reports whether a column's values may end in spaces that its comparisons pass over.
func ignoresTrailingSpaces(c *Column) bool {
	return c.Type.Kind == Text && !c.Type.Fixed && c.Collation.Ignores&sdk.FoldTrailingSpaces != 0
}

// refuseGeneration says why the target might compute another value for a generated column, or returns "".
// A load does not write such a column, so the least difference would be a wrong row that nothing reports.
func (m move) refuseGeneration(c *Column) string {
	m.exact = true
	e := c.Generated.Expr
	if v := m.judge(e); v != (verdict{}) {
		return v.refusal + v.difference
	}
	numeric := c.Type.Class() == Decimal
	fractional := numeric && c.Type.Kind != Int && c.Type.Kind != Year
	inexact := func(read *Column) bool { return read.Type.Kind == Float }
	finer := func(read *Column) bool {
		return read.Type.Class() == c.Type.Class() && read.Type.Fraction > c.Type.Fraction
	}
	switch {
	case m.target == SQLite && fractional, m.involvesSQLite() && numeric && c.Type.Kind != Float && !m.whole(e):
		return inexactInSQLite
	case numeric && c.Type.Kind != Float && !m.whole(e) && m.reads(e, inexact), m.reads(e, finer):
		return "each database rounds its result to the column's type in its own way"
	case m.target == SQLite && c.Type.Fixed:
		return "SQLite does not fit its result to the column's fixed length"
	}
	return ""
}

// whole reports whether a number is always an integer.
func (m move) whole(e *Expr) bool {
	switch e.Op {
	case OpColumn:
		kind := m.Column(e.Value).Type.Kind
		return kind == Int || kind == Year
	case OpNumber:
		return !strings.ContainsAny(e.Value, ".e")
	case OpLength, OpByteLength:
		return true
	}
	return !slices.ContainsFunc(e.Args, func(arg *Expr) bool {
		class, _ := m.Class(arg)
		return class == Decimal && !m.whole(arg)
	})
}

func (m move) refuseArithmetic(e *Expr) string {
	byConstant := e.Args[1].Op == OpNumber && strings.Trim(e.Args[1].Value, "-0") != ""
	switch {
	case e.Op == OpDivide, e.Op == OpRemainder && (!byConstant || !m.whole(e)):
		return "each database divides in its own way"
	case m.involvesSQLite() && (!m.whole(e) || e.Op == OpRound):
		return inexactInSQLite
	case m.reads(e, func(c *Column) bool { return c.Type.Kind == Float && (c.Type.Bits == 32 || e.Op == OpRound) }):
		return "each database rounds floats in its own way"
	}
	return ""
}

func (m move) refuseLike(e *Expr) string {
	pattern := e.Args[1]
	cased := strings.ToLower(pattern.Value) != strings.ToUpper(pattern.Value)
	switch {
	case pattern.Op != OpText || strings.Contains(pattern.Value, `\`), m.reads(e, func(c *Column) bool { return c.Type.Fixed }):
		return "each database escapes and pads for LIKE in its own way"
	case cased && (m.involvesSQLite() || m.reads(e, func(c *Column) bool { return c.Collation.Ignores&^sdk.FoldTrailingSpaces != 0 })):
		return "LIKE ignores case in one of the two databases, and not in the other"
	}
	return ""
}
