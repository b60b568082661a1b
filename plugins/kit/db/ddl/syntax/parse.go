package syntax

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

// The nodes that only a parsed tree has. They need the columns' types to be resolved.
const (
	// OpCast is PostgreSQL's. Its Value is the type in lower case, with "()" for any limits and "[]" for an array.
	OpCast ddl.Op = "cast"
	// OpArray is PostgreSQL's ARRAY[...].
	OpArray ddl.Op = "array"
)

// maxDepth bounds the parser's recursion, and maxTokens its work.
const (
	maxDepth  = 100
	maxTokens = 10_000
)

// ErrTooLarge is the error for an expression past the bounds of a description.
var ErrTooLarge = errors.New("it is too long, or nested too deeply")

// Parse returns the tree of an expression, whose operands have yet to be checked, and whose nodes may
// be shared. The error is a reason for an omission: it may name a function or an operator, but never a value.
func Parse(engine ddl.Engine, tokens Tokens) (*ddl.Expr, error) {
	if len(tokens) > maxTokens {
		return nil, ErrTooLarge
	}
	p := &parser{engine: engine, rest: tokens}
	e := p.expression()
	if len(p.rest) > 0 {
		p.unexpected()
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

// A parser keeps its first error, and has no tokens left from then on.
type parser struct {
	engine ddl.Engine
	rest   Tokens
	depth  int
	err    error
}

func node(op ddl.Op, args ...*ddl.Expr) *ddl.Expr { return &ddl.Expr{Op: op, Args: args} }

func leaf(op ddl.Op, value string) *ddl.Expr { return &ddl.Expr{Op: op, Value: value} }

func (p *parser) fail(err error) *ddl.Expr {
	if p.err == nil {
		p.err = err
	}
	p.rest = nil
	return leaf(ddl.OpNull, "")
}

// keywords are those that a reason may name. Any other word might be a column's name.
var keywords = []string{"AT TIME ZONE", "COLLATE", "ESCAPE", "GLOB", "MATCH", "XOR", "DIV", "INTERVAL", "SELECT", "SIMILAR", "AS", "OPERATOR"}

func (p *parser) unexpected() *ddl.Expr {
	if i := slices.IndexFunc(keywords, func(word string) bool { return p.rest.Starts(word) }); i >= 0 {
		return p.fail(fmt.Errorf("it uses %s", keywords[i]))
	}
	if next := p.rest.Next(); next.Kind == Mark && !slices.Contains([]string{"(", ")", ","}, next.Text) {
		return p.fail(fmt.Errorf("it uses the operator %s", next.Text))
	}
	return p.fail(errors.New("it has a form that xflow does not translate"))
}

func (p *parser) expect(phrase string) {
	if !p.rest.Take(phrase) {
		p.unexpected()
	}
}

// nested parses one level further down.
func (p *parser) nested(parse func() *ddl.Expr) *ddl.Expr {
	if p.depth == maxDepth {
		return p.fail(ErrTooLarge)
	}
	p.depth++
	defer func() { p.depth-- }()
	return parse()
}

func (p *parser) expression() *ddl.Expr {
	return p.nested(func() *ddl.Expr { return p.series(ddl.OpOr, p.conjunction) })
}

func (p *parser) conjunction() *ddl.Expr { return p.series(ddl.OpAnd, p.negation) }

func (p *parser) series(op ddl.Op, operand func() *ddl.Expr) *ddl.Expr {
	args := []*ddl.Expr{operand()}
	for p.rest.Take(string(op)) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	return node(op, args...)
}

func (p *parser) negation() *ddl.Expr {
	if p.rest.Take("NOT") {
		return node(ddl.OpNot, p.nested(p.negation))
	}
	return p.comparison()
}

var comparisons = map[string]ddl.Op{
	"=": ddl.OpEqual, "==": ddl.OpEqual, "<>": ddl.OpNotEqual, "!=": ddl.OpNotEqual,
	"<": ddl.OpLess, "<=": ddl.OpLessOrEqual, ">": ddl.OpGreater, ">=": ddl.OpGreaterOrEqual,
}

// comparison takes no chain such as a = b < c, which the engines group differently. They agree on a IS NULL = b.
func (p *parser) comparison() *ddl.Expr {
	left := p.sum()
	if tested := p.nullTest(left); tested != nil {
		if !p.rest.Starts("=", "<>", "!=") {
			return tested
		}
		left = tested
	}
	if len(p.rest) > 0 && p.rest[0].Kind == Mark {
		if op, ok := comparisons[p.rest[0].Text]; ok {
			p.rest.Next()
			return p.compared(op, left)
		}
	}
	switch {
	case p.rest.Take("IS NOT"):
		return node(ddl.OpNot, p.is(left))
	case p.rest.Take("IS"):
		return p.is(left)
	case p.rest.Take("<=>"):
		return same(left, p.sum())
	case p.rest.Take("!~~"):
		return node(ddl.OpNot, node(ddl.OpLike, left, p.sum()))
	case p.rest.Take("!~"):
		return node(ddl.OpNot, node(ddl.OpMatches, left, p.sum()))
	case p.rest.Take("NOT"):
		if e := p.predicate(left); e != left {
			return node(ddl.OpNot, e)
		}
		return p.unexpected()
	}
	return p.predicate(left)
}

func (p *parser) nullTest(left *ddl.Expr) *ddl.Expr {
	switch {
	case p.rest.Take("IS NULL", "ISNULL"):
		return node(ddl.OpIsNull, left)
	case p.rest.Take("IS NOT NULL", "NOTNULL", "NOT NULL"):
		return node(ddl.OpNot, node(ddl.OpIsNull, left))
	}
	return nil
}

// compared also reads what PostgreSQL makes of IN and NOT IN.
func (p *parser) compared(op ddl.Op, left *ddl.Expr) *ddl.Expr {
	if p.engine != ddl.Postgres || !p.rest.Starts("ANY (", "ALL (") {
		return node(op, left, p.sum())
	}
	in := op == ddl.OpEqual && p.rest.Starts("ANY")
	notIn := op == ddl.OpNotEqual && p.rest.Starts("ALL")
	p.rest.Next()
	list := p.primary()
	if list.Op == OpCast && list.Value == "text[]" {
		list = list.Args[0]
	}
	if list.Op != OpArray || (!in && !notIn) {
		return p.fail(errors.New("it uses ANY or ALL"))
	}
	e := node(ddl.OpIn, append([]*ddl.Expr{left}, list.Args...)...)
	if notIn {
		return node(ddl.OpNot, e)
	}
	return e
}

func (p *parser) is(left *ddl.Expr) *ddl.Expr {
	switch {
	case p.rest.Take("TRUE"):
		return node(ddl.OpCoalesce, node(ddl.OpNot, node(ddl.OpNot, left)), leaf(ddl.OpBool, "false"))
	case p.rest.Take("FALSE"):
		return node(ddl.OpCoalesce, node(ddl.OpNot, left), leaf(ddl.OpBool, "false"))
	case p.rest.Take("DISTINCT FROM"):
		return node(ddl.OpNot, same(left, p.sum()))
	case p.engine == ddl.SQLite:
		return same(left, p.sum())
	}
	return p.unexpected()
}

// same is equality by which null equals null.
func same(a, b *ddl.Expr) *ddl.Expr {
	return node(ddl.OpCoalesce, node(ddl.OpEqual, a, b), node(ddl.OpAnd, node(ddl.OpIsNull, a), node(ddl.OpIsNull, b)))
}

// predicate returns left itself if none follows.
func (p *parser) predicate(left *ddl.Expr) *ddl.Expr {
	switch {
	case p.rest.Take("IN ("):
		return node(ddl.OpIn, append([]*ddl.Expr{left}, p.list(")")...)...)
	case p.rest.Take("BETWEEN"):
		least := p.sum()
		p.expect("AND")
		return node(ddl.OpAnd, node(ddl.OpGreaterOrEqual, left, least), node(ddl.OpLessOrEqual, left, p.sum()))
	case p.rest.Take("LIKE", "~~"):
		return node(ddl.OpLike, left, p.sum())
	case p.engine != ddl.SQLite && p.rest.Take("REGEXP", "~"):
		return node(ddl.OpMatches, left, p.sum())
	}
	return left
}

func (p *parser) sum() *ddl.Expr {
	e := p.product()
	for p.rest.Starts("+", "-") {
		op := ddl.Op(p.rest.Next().Text)
		e = node(op, e, p.product())
	}
	return e
}

func (p *parser) product() *ddl.Expr {
	e := p.concatenation()
	for p.rest.Starts("*", "/", "%", "MOD") {
		op := ddl.OpRemainder
		if mark := p.rest.Next(); mark.Kind == Mark {
			op = ddl.Op(mark.Text)
		}
		e = node(op, e, p.concatenation())
	}
	return e
}

func (p *parser) concatenation() *ddl.Expr {
	e := p.unary()
	for p.engine != ddl.MySQL && p.rest.Take("||") {
		e = node(ddl.OpConcat, e, p.unary())
	}
	return e
}
