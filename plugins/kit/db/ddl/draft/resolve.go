package draft

import (
	"errors"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
)

// maxNodes bounds one expression, which may grow as it is rewritten.
const maxNodes = 5000

// A resolver makes one parsed expression into a checked one. It finds the columns, removes
// the casts that change nothing, and writes out the conversions that an engine makes in silence.
type resolver struct {
	table  *ddl.Table
	unsent []string
	// subject is the column that VALUE stands for, if any.
	subject string
	// room is how many more nodes it may make.
	room int
}

func (d *Table) resolver(t *ddl.Table) *resolver {
	return &resolver{table: t, unsent: d.Unsent, room: maxNodes}
}

func (r *resolver) expression(sql syntax.Tokens) (*ddl.Expr, error) {
	parsed, err := syntax.Parse(r.table.Engine, sql)
	if err != nil {
		return nil, err
	}
	resolved, err := r.resolve(parsed)
	return resolved.Expr, err
}

func (r *resolver) condition(sql syntax.Tokens) (*ddl.Expr, error) {
	e, err := r.expression(sql)
	if err != nil {
		return nil, err
	}
	return r.truth(e), nil
}

// A term is a resolved expression. For a number, cast is the rank of its type at the
// source, and bare the rank that it has without its casts.
type term struct {
	*ddl.Expr
	cast, bare rank
}

func (r *resolver) resolve(e *ddl.Expr) (term, error) {
	r.room--
	if r.room < 0 {
		return term{}, syntax.ErrTooLarge
	}
	if e.Op == ddl.OpColumn {
		return r.column(e.Value)
	}
	if e.Op == ddl.OpNumber {
		return number(e.Value), nil
	}
	out := term{Expr: &ddl.Expr{Op: e.Op, Value: e.Value}}
	for _, arg := range e.Args {
		operand, err := r.resolve(arg)
		if err != nil {
			return term{}, err
		}
		if e.Op == syntax.OpCast {
			return r.cast(operand, e.Value)
		}
		out.Args = append(out.Args, operand.Expr)
		out.cast, out.bare = max(out.cast, operand.cast), max(out.bare, operand.bare)
	}
	if e.Op == syntax.OpArray {
		return arrayText(out.Args)
	}
	if len(out.Args) == 0 {
		return out, nil
	}
	if e.Op.Takes() == ddl.Decimal && out.cast != out.bare {
		return term{}, errors.New("it casts a number to compute in another type")
	}
	r.convertOperands(out.Expr)
	if r.room < 0 {
		return term{}, syntax.ErrTooLarge
	}
	if r.table.Engine == ddl.MySQL {
		out.Expr = plainCondition(out.Expr)
	}
	class, err := r.table.Class(out.Expr)
	switch {
	case e.Op == ddl.OpLength || e.Op == ddl.OpByteLength:
		out.cast, out.bare = rank32, rank32
	case class != ddl.Decimal:
		out.cast, out.bare = 0, 0
	}
	return out, err
}

// plainCondition undoes MySQL's way of showing a boolean column that is used as a condition: flag <> 0.
func plainCondition(e *ddl.Expr) *ddl.Expr {
	if e.Op != ddl.OpNotEqual {
		return e
	}
	for i, arg := range e.Args {
		if arg.Op == ddl.OpBool && arg.Value == "false" {
			return e.Args[1-i]
		}
	}
	return e
}

func (r *resolver) column(name string) (term, error) {
	if r.subject != "" {
		name = r.subject
	}
	exact := r.table.Engine == ddl.Postgres
	is := func(other string) bool { return other == name || (!exact && strings.EqualFold(other, name)) }
	c := r.table.Column(name)
	if i := slices.IndexFunc(r.table.Columns, func(c ddl.Column) bool { return is(c.Name) }); c == nil && i >= 0 {
		c = &r.table.Columns[i]
	}
	rowid := is("rowid") || is("oid") || is("_rowid_")
	switch {
	case c != nil:
		return term{&ddl.Expr{Op: ddl.OpColumn, Value: c.Name}, rankOf(c.Type), rankOf(c.Type)}, nil
	case slices.ContainsFunc(r.unsent, is):
		return term{}, errUnsent
	case r.table.Engine == ddl.SQLite && !rowid:
		// SQLite takes for text a name that no column has.
		return term{Expr: &ddl.Expr{Op: ddl.OpText, Value: name}}, nil
	}
	return term{}, errors.New("it reads something that is not one of the columns")
}

// classOf returns "" for an expression that has none.
func (r *resolver) classOf(e *ddl.Expr) ddl.Kind {
	class, _ := r.table.Class(e)
	return class
}

// convertOperands gives an operator's operands the class that it needs, where it can.
func (r *resolver) convertOperands(e *ddl.Expr) {
	var alike []**ddl.Expr
	for i := range e.Args {
		arg := &e.Args[i]
		switch {
		case e.Op.Takes() == ddl.Bool, e.Op == ddl.OpCase && i%2 == 0 && i < len(e.Args)-1:
			*arg = r.truth(*arg)
		case e.Op.Takes() == ddl.Decimal:
			*arg = r.convert(*arg, ddl.Decimal)
		case e.Op.Takes() == "" && e.Op != ddl.OpSubstring:
			alike = append(alike, arg)
		}
	}
	if e.Op == ddl.OpLength && r.classOf(e.Args[0]) == ddl.Bytes {
		e.Op = ddl.OpByteLength
	}
	class := r.leading(alike)
	for _, arg := range alike {
		*arg = r.convert(*arg, class)
	}
}

// leading returns the class that operands which are compared or chosen among must all take.
func (r *resolver) leading(operands []**ddl.Expr) (class ddl.Kind) {
	numeric := false
	for _, operand := range operands {
		e := *operand
		own := r.classOf(e)
		if !e.Literal() && class == "" {
			class = own
		}
		numeric = numeric || (own == ddl.Decimal && truthOf(e) == nil)
	}
	if class == ddl.Bool && numeric {
		return ddl.Decimal
	}
	return class
}

// truth returns e as a condition. To MySQL and SQLite, any number but 0 is true.
func (r *resolver) truth(e *ddl.Expr) *ddl.Expr {
	if literal := truthOf(e); literal != nil {
		return literal
	}
	if r.classOf(e) == ddl.Decimal {
		return &ddl.Expr{Op: ddl.OpNotEqual, Args: []*ddl.Expr{e, number("0").Expr}}
	}
	return e
}

// count returns a condition as 1 or 0.
func (r *resolver) count(e *ddl.Expr) *ddl.Expr {
	if e.Op == ddl.OpBool {
		return number(map[string]string{"true": "1", "false": "0"}[e.Value]).Expr
	}
	e.Walk(func(*ddl.Expr) { r.room-- })
	opposite := &ddl.Expr{Op: ddl.OpNot, Args: []*ddl.Expr{e.Clone()}}
	return &ddl.Expr{Op: ddl.OpCase, Args: []*ddl.Expr{e, number("1").Expr, opposite, number("0").Expr, {Op: ddl.OpNull}}}
}
