package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/xflow-etl/xflow/sdk"
)

// rowExpressions reads a map of row expressions, in the order written.
func (s *scope) rowExpressions(a *hclsyntax.Attribute, b *Block) ([]sdk.Expr, bool) {
	object, ok := a.Expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		s.errorf(a.Expr.Range(), "Invalid value", "%s must be written out as a map, as in { name = row.other }.", a.Name)
		return nil, false
	}
	list, names := []sdk.Expr{}, map[string]bool{}
	for _, item := range object.Items {
		name, named := s.text(&hclsyntax.Attribute{Name: "A key of " + a.Name, Expr: item.KeyExpr})
		if named && names[name] {
			s.errorf(item.KeyExpr.Range(), "Duplicate key", "%s already has %q.", a.Name, name)
		}
		e, valid := s.rowExpression(item.ValueExpr, b)
		e.Name, names[name] = name, true
		list, ok = append(list, e), ok && named && valid
	}
	return list, ok
}

// rowExpression returns an expression's text, with the values of all that it
// names other than the row. A plugin evaluates it, since cty's numbers are
// binary and its text is normalised.
func (s *scope) rowExpression(expr hclsyntax.Expression, b *Block) (sdk.Expr, bool) {
	e, ok := sdk.Expr{Scope: map[string]json.RawMessage{}}, true
	bind := func(name string, value cty.Value, known bool) {
		if ok = ok && known; known {
			// Every value that HCL can give has a JSON form.
			e.Scope[name], _ = ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		}
	}
	for _, ref := range expr.Variables() {
		switch root, name := ref.RootName(), secondStep(ref); {
		case root == "row" || root == "old" || root == "meta":
		case root == "var" || root == "local" || root == "node":
			value, known := s.lookup(root, name, ref.SourceRange())
			bind(root+"."+name, value, known)
		case root == "to" && b.to != "":
			value, known := newScope(s.config, s.Problems, b.to).lookup("node", name, ref.SourceRange())
			bind(root+"."+name, value, known)
		default:
			s.errorf(ref.SourceRange(), "Unknown name", "There is no %q here. A column is row.%s, and text needs quotes; to.name is only for a route.", root, root)
			ok = false
		}
	}

	// A plugin sees neither the environment nor the files, so those calls become names.
	where := expr.Range()
	text, at := s.config.files[where.Filename].Bytes, where.Start.Byte
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, is := node.(*hclsyntax.FunctionCallExpr); is && (call.Name == "env" || call.Name == "file") && call.Range().Start.Byte >= at {
			name := fmt.Sprintf("local._%s%d", call.Name, call.Range().Start.Byte-where.Start.Byte)
			value, known := s.eval(call)
			bind(name, value, known)
			e.Source, at = e.Source+string(text[at:call.Range().Start.Byte])+name, call.Range().End.Byte
		}
		return nil
	})
	if e.Source += string(text[at:where.End.Byte]); strings.HasPrefix(e.Source, "<<") {
		e.Source += "\n"
	}
	return e, ok
}
