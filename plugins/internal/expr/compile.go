package expr

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/xflow-etl/xflow/sdk"
)

// A compiler turns syntax into nodes: once with no table, to find mistakes, and
// then once for each layout.
type compiler struct {
	*Program
	table  *sdk.Table
	folder *Evaluator
	// guarded is above zero in what may never be evaluated, or may fail harmlessly.
	guarded int
	uses    Uses
}

func (c *compiler) compile(syntax hclsyntax.Expression) (*node, error) {
	n, err := c.translate(syntax)
	if err != nil {
		return nil, err
	}
	return c.fold(n)
}

func (c *compiler) all(syntax ...hclsyntax.Expression) (nodes []*node, err error) {
	nodes = make([]*node, len(syntax))
	for i := 0; i < len(syntax) && err == nil; i++ {
		nodes[i], err = c.compile(syntax[i])
	}
	return nodes, err
}

// guard is all for parts whose failure need not be the expression's.
func (c *compiler) guard(syntax ...hclsyntax.Expression) ([]*node, error) {
	c.guarded++
	defer func() { c.guarded-- }()
	return c.all(syntax...)
}

func (c *compiler) translate(syntax hclsyntax.Expression) (*node, error) {
	switch x := syntax.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.compile(x.Expression)
	case *hclsyntax.LiteralValueExpr:
		if x.Val.Type() != cty.Number {
			return literal(x.Val)
		}
		v, err := readNumber(x.SrcRange.SliceBytes(c.source))
		return constant(v), err
	case *hclsyntax.ScopeTraversalExpr:
		return c.name(x.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		n, err := c.compile(x.Source)
		if err != nil {
			return nil, err
		}
		return c.traverse(n, x.Traversal)
	case *hclsyntax.IndexExpr:
		return c.indexExpr(x)
	case *hclsyntax.UnaryOpExpr:
		return c.unary(x)
	case *hclsyntax.BinaryOpExpr:
		return c.binary(x)
	case *hclsyntax.ConditionalExpr:
		return c.conditional(x)
	case *hclsyntax.TemplateWrapExpr:
		return c.template(x.Wrapped)
	case *hclsyntax.TemplateExpr:
		return c.template(x.Parts...)
	case *hclsyntax.TupleConsExpr:
		members, err := c.all(x.Exprs...)
		if err != nil {
			return nil, err
		}
		return list(members), nil
	case *hclsyntax.ObjectConsExpr:
		return c.objectExpr(x)
	case *hclsyntax.FunctionCallExpr:
		return c.call(x)
	}
	return nil, errors.New(`a row expression has no "for" and no [*]; work out such a value in locals`)
}

// literal takes numbers only as indexes, whose source text the parser does not mark.
func literal(v cty.Value) (*node, error) {
	switch {
	case v.IsNull() || !v.IsKnown():
		return constant(sdk.Null()), nil
	case v.Type() == cty.Bool:
		return constant(sdk.Bool(v.True())), nil
	case v.Type() == cty.String:
		return constant(sdk.Text(unveil(v.AsString()))), nil
	}
	n, accuracy := v.AsBigFloat().Int64()
	if accuracy != big.Exact {
		return nil, errors.New("an index must be a whole number")
	}
	return constant(sdk.Int(n)), nil
}

func (c *compiler) name(path hcl.Traversal) (*node, error) {
	switch root := path.RootName(); {
	case root == "row" && len(path) == 1:
		return c.wholeRow(), nil
	case root == "old" && len(path) == 1:
		return c.wholeOld(), nil
	case root == "row" || root == "old":
		key, err := stepKey(path[1])
		if err != nil {
			return nil, err
		}
		n, err := c.columnOf(root, key.value.String())
		if err != nil {
			return nil, err
		}
		return c.traverse(n, path[2:])
	case root == "meta" && secondName(path) == "time":
		return c.traverse(c.changeTime(), path[2:])
	case root == "meta":
		c.uses.Op = c.uses.Op || secondName(path) == "op"
		return c.traverse(meta(), path[1:])
	case c.scope.roots[root] != nil:
		return c.traverse(c.scope.roots[root], path[1:])
	default:
		return nil, fmt.Errorf("there is no %q here; a column is row.%s, and text needs quotes", root, root)
	}
}

func stepKey(step hcl.Traverser) (*node, error) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return constant(sdk.Text(step.Name)), nil
	case hcl.TraverseIndex:
		return literal(step.Key)
	}
	return nil, errors.New("a row expression has no [*]")
}

func (c *compiler) traverse(n *node, path hcl.Traversal) (*node, error) {
	for _, step := range path {
		key, err := stepKey(step)
		if err != nil {
			return nil, err
		}
		if n, err = c.index(n, key); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// secondName returns the name that follows a path's root, or "".
func secondName(path hcl.Traversal) string {
	if len(path) < 2 {
		return ""
	}
	key, err := stepKey(path[1])
	if err != nil {
		return ""
	}
	return key.value.String()
}

// isRow reports whether an expression is just row or old.
func isRow(syntax hclsyntax.Expression) bool {
	word := hcl.ExprAsKeyword(syntax)
	return word == "row" || word == "old"
}

// columnOf returns a column of row or of old.
func (c *compiler) columnOf(root, name string) (*node, error) {
	if root == "old" {
		return c.oldColumn(name)
	}
	return c.column(name)
}

func (c *compiler) indexExpr(x *hclsyntax.IndexExpr) (*node, error) {
	parts, err := c.all(x.Collection, x.Key)
	switch {
	case err != nil:
		return nil, err
	case isRow(x.Collection) && parts[1].isConstant():
		return c.columnOf(hcl.ExprAsKeyword(x.Collection), parts[1].value.String())
	}
	return c.index(parts[0], parts[1])
}

func (c *compiler) objectExpr(x *hclsyntax.ObjectConsExpr) (*node, error) {
	names, members := make([]string, len(x.Items)), make([]*node, len(x.Items))
	seen := map[string]bool{}
	for i, item := range x.Items {
		var err error
		if names[i], err = c.objectKey(item.KeyExpr); err != nil {
			return nil, err
		}
		if seen[names[i]] {
			return nil, fmt.Errorf("an object has the key %q twice", names[i])
		}
		if members[i], err = c.compile(item.ValueExpr); err != nil {
			return nil, err
		}
		seen[names[i]] = true
	}
	return object(names, members), nil
}

func (c *compiler) objectKey(syntax hclsyntax.Expression) (string, error) {
	if key, ok := syntax.(*hclsyntax.ObjectConsKeyExpr); ok {
		if word := hcl.ExprAsKeyword(key.Wrapped); word != "" && !key.ForceNonLiteral {
			return word, nil
		}
		syntax = key.Wrapped
	}
	n, err := c.compile(syntax)
	if err != nil {
		return "", err
	}
	if n.value.IsNull() {
		return "", errors.New("an object's key must be the same text for every row")
	}
	return n.value.String(), nil
}

func (c *compiler) template(syntax ...hclsyntax.Expression) (*node, error) {
	parts, err := c.all(syntax...)
	if err != nil {
		return nil, err
	}
	return c.strict("", sdk.TypeText, parts, func(e *Evaluator, args []sdk.Value) (sdk.Value, error) {
		out := e.out
		for _, v := range args {
			if err := textual.check(v); err != nil {
				return v, err
			}
			if err := e.fits(int64(len(out) - len(e.out) + len(v.Bytes()))); err != nil {
				return v, err
			}
			out = v.Append(out)
		}
		return e.keep(sdk.TypeText, out), nil
	}), nil
}
