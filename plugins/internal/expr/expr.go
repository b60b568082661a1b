// Package expr evaluates row expressions: HCL's syntax over xflow's own values.
//
// [Compile] checks an expression, [Program.Bind] ties it to one table's
// columns, and [Bound.Eval] runs it on a row with the help of an [Evaluator].
// A result depends only on the record, its place and the settings, since a batch
// may be applied twice. docs/transforms.md defines the language.
package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrAbsent says that the result depends on a value that the record does not
// carry. An insert never gives it: there, what is absent reads as null.
var ErrAbsent = errors.New("the change does not carry this value")

// An Error is the failure of an expression on one row.
type Error struct {
	// Column is the incoming column at fault, or empty if no single one is.
	Column string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// A Program is an expression that is sound for any table with its columns.
type Program struct {
	source  []byte
	syntax  hclsyntax.Expression
	scope   scope
	options convert.Options
	typ     sdk.Type
}

// Compile parses an expression, and finds the mistakes that need no table. The
// options say how it reads text as numbers and dates.
func Compile(e sdk.Expr, options convert.Options) (*Program, error) {
	p := &Program{options: options}
	var err error
	if p.source, p.syntax, err = parse(e.Source); err != nil {
		return nil, err
	}
	if p.scope, err = readScope(e.Scope); err != nil {
		return nil, err
	}
	root, _, err := p.build(nil)
	if err != nil {
		return nil, err
	}
	p.typ = root.typ
	return p, nil
}

// CompileCondition is [Compile] for an expression that must give a bool.
func CompileCondition(e sdk.Expr, options convert.Options) (*Program, error) {
	p, err := Compile(e, options)
	if err == nil && known(p.typ) && p.typ != sdk.TypeBool {
		return nil, fmt.Errorf("a condition must be true or false, and this is of type %s", p.typ)
	}
	return p, err
}

func (p *Program) build(t *sdk.Table) (*node, Uses, error) {
	folder, err := NewEvaluator(p.options)
	if err != nil {
		return nil, Uses{}, err
	}
	folder.limit = foldLimit
	c := &compiler{Program: p, table: t, folder: folder}
	root, err := c.compile(p.syntax)
	return root, c.uses, p.scope.hide(err)
}

// A Bound is a program for one layout of columns. It is not safe for concurrent use.
type Bound struct {
	root  *node
	scope scope
	// Type is that of the results, or [sdk.TypeAbsent] if it may vary. An int
	// that outgrows 64 bits comes as a decimal, whatever Type says.
	Type sdk.Type
	// Reads lists the positions of the columns that the expression names.
	Reads []int
	// Column names the column that it reads, if it reads just one.
	Column string
	// Copies reports that the expression is that column and nothing more.
	Copies bool
	Uses   Uses
}

// Bind finds the program's columns in t, as [Find] does, and fails if one is missing.
func (p *Program) Bind(t sdk.Table) (*Bound, error) {
	root, uses, err := p.build(&t)
	if err != nil {
		return nil, err
	}
	b := &Bound{root: root, scope: p.scope, Reads: slices.Clone(root.reads), Column: soleColumn(&t, root.reads), Copies: root.column, Uses: uses}
	if known(root.typ) {
		b.Type = root.typ
	}
	return b, nil
}

// Eval returns the expression's value for a row's values, old or new. The result
// borrows from them, and lasts until [Evaluator.Start]. An error is [ErrAbsent]
// or an [*Error].
func (b *Bound) Eval(e *Evaluator, values []sdk.Value) (sdk.Value, error) {
	e.values = values
	v, err := b.root.eval(e)
	if err != nil {
		return sdk.Value{}, b.failure(err)
	}
	return v, nil
}

// Test is [Bound.Eval] for a condition. Its result is a bool or null.
func (b *Bound) Test(e *Evaluator, values []sdk.Value) (sdk.Value, error) {
	v, err := b.Eval(e, values)
	if err == nil && !isTruth(v) {
		return sdk.Value{}, b.failure(notTruth(v))
	}
	return v, err
}

func (b *Bound) failure(err error) error {
	if errors.Is(err, ErrAbsent) {
		return ErrAbsent
	}
	column := b.Column
	if inner, ok := errors.AsType[*Error](err); ok && inner.Column != "" {
		column = inner.Column
	}
	return &Error{Column: column, Err: b.scope.hide(err)}
}
