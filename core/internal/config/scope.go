package config

import (
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// A scope evaluates expressions for one node, or for none.
type scope struct {
	*Problems
	config *Config
	node   string
	// known holds variables and locals by their full names.
	known map[string]*binding
}

type binding struct {
	value    cty.Value
	done, ok bool
}

func newScope(c *Config, p *Problems, node string) *scope {
	return &scope{Problems: p, config: c, node: node, known: map[string]*binding{}}
}

// eval reports its own problems, and then returns false.
func (s *scope) eval(expr hcl.Expression) (cty.Value, bool) {
	ctx, ok := s.context(expr)
	if !ok {
		return cty.NilVal, false
	}
	value, diags := expr.Value(ctx)
	s.add(diags...)
	return value, !diags.HasErrors()
}

// context evaluates just the variables and locals that expr names.
func (s *scope) context(expr hcl.Expression) (*hcl.EvalContext, bool) {
	values := map[string]map[string]cty.Value{"var": {}, "local": {}, "node": {}}
	allOK := true
	for _, ref := range expr.Variables() {
		root := ref.RootName()
		if values[root] == nil {
			s.errorf(ref.SourceRange(), "Unknown name", "There is no %q here. Text needs quotes; values start with var., local. or node.", root)
			allOK = false
			continue
		}
		value, ok := s.lookup(root, secondStep(ref), ref.SourceRange())
		values[root][secondStep(ref)], allOK = value, allOK && ok
	}
	if !allOK {
		return nil, false
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions(filepath.Dir(expr.Range().Filename), s.config.test)}
	for root, attrs := range values {
		ctx.Variables[root] = cty.ObjectVal(attrs)
	}
	return ctx, true
}

func secondStep(ref hcl.Traversal) string {
	if len(ref) < 2 {
		return ""
	}
	switch step := ref[1].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

func (s *scope) lookup(root, name string, where hcl.Range) (cty.Value, bool) {
	c := s.config
	switch {
	case root == "var" && c.variables[name] == nil:
		s.errorf(where, "Unknown variable", "No variable block declares %q. %s", name, Suggest(name, sortedKeys(c.variables)))
	case root == "local" && c.locals[name] == nil:
		s.errorf(where, "Unknown local", "No locals block defines %q. %s", name, Suggest(name, sortedKeys(c.locals)))
	case root != "node":
		return s.bound(root, name, where)
	case s.node == "":
		s.errorf(where, "No node here", "This setting is the same on every node, so it cannot use node.%s.", name)
	case name == "name":
		return cty.StringVal(s.node), true
	case name == "domain":
		return cty.StringVal(c.Node(s.node).Domain), true
	default:
		s.errorf(where, "Unknown name", "A node has no %q. %s", name, Suggest(name, []string{"name", "domain"}))
	}
	return cty.NilVal, false
}

func (s *scope) bound(root, name string, where hcl.Range) (cty.Value, bool) {
	key := root + "." + name
	if b := s.known[key]; b != nil {
		if !b.done {
			s.errorf(where, "Circular definition", "%s depends on itself.", key)
		}
		return b.value, b.ok
	}
	b := &binding{}
	s.known[key] = b
	if root == "var" {
		b.value, b.ok = s.variableValue(s.config.variables[name])
	} else {
		b.value, b.ok = s.eval(s.config.locals[name].Expr)
	}
	b.done = true
	return b.value, b.ok
}
