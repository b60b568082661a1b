package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// A node is a compiled part of an expression.
type node struct {
	eval func(*Evaluator) (sdk.Value, error)
	// typ is [sdk.TypeAbsent] if it is not known. A source such as SQLite may
	// break its word, so eval goes by the types of the values themselves.
	typ sdk.Type
	// reads holds the positions of the columns under the node, in order.
	reads []int
	// column marks a bare column, and fixed a node that is the same for every row.
	column, fixed bool
	// value is the result, if that has been worked out; otherwise absent.
	value sdk.Value

	// A list or an object that is written out, or comes from the scope, keeps its
	// members, so that they keep their types. As a value it is JSON.
	list    bool
	members []*node
	fields  map[string]*node
}

func constant(v sdk.Value) *node {
	v = v.Clone()
	return &node{typ: v.Type(), fixed: true, value: v, eval: func(*Evaluator) (sdk.Value, error) { return v, nil }}
}

func (n *node) isConstant() bool { return n.value.Type() != sdk.TypeAbsent }

// over returns a node that depends on parts and nothing else.
func over(t sdk.Type, parts ...*node) *node {
	n := &node{typ: t, fixed: true}
	for _, part := range parts {
		n.fixed, n.reads = n.fixed && part.fixed, append(n.reads, part.reads...)
	}
	slices.Sort(n.reads)
	n.reads = slices.Compact(n.reads)
	return n
}

// An operation works on values that are not null.
type operation func(e *Evaluator, args []sdk.Value) (sdk.Value, error)

// strict returns a node that is null if any argument is, and otherwise applies
// op. Its errors start with name, if there is one.
func (c *compiler) strict(name string, t sdk.Type, args []*node, op operation) *node {
	n := over(t, args...)
	values, column := make([]sdk.Value, len(args)), soleColumn(c.table, n.reads)
	n.eval = func(e *Evaluator) (v sdk.Value, err error) {
		null := false
		for i, arg := range args {
			if values[i], err = arg.eval(e); err != nil {
				return v, err
			}
			null = null || values[i].IsNull()
		}
		if null {
			return sdk.Null(), nil
		}
		if v, err = op(e, values); err == nil {
			err = e.spend(v)
		}
		if err == nil {
			return v, nil
		}
		if name != "" {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return v, &Error{Column: column, Err: err}
	}
	return n
}

// fold works out a node that is the same for every row.
func (c *compiler) fold(n *node) (*node, error) {
	if !n.fixed || n.isConstant() || n.written() {
		return n, nil
	}
	c.folder.Start(sdk.OpInsert, 0)
	switch v, err := n.eval(c.folder); {
	case err == nil:
		return constant(v), nil
	case c.guarded > 0 || errors.Is(err, errTooLarge):
		n.fixed = false
		return n, nil
	default:
		return nil, err
	}
}

// common returns the type that holds the results of all nodes, if there is one.
func common(nodes ...*node) sdk.Type {
	t := sdk.TypeNull
	for _, n := range nodes {
		switch {
		case n.typ == sdk.TypeNull || n.typ == t:
		case t == sdk.TypeNull:
			t = n.typ
		case isNumber(t) && isNumber(n.typ):
			t = max(t, n.typ)
		default:
			return sdk.TypeAbsent
		}
	}
	return t
}
