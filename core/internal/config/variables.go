package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A variable is evaluated when it is first used, so one that only another node
// needs may stay unset.
type variable struct {
	name string
	// kind is cty.DynamicPseudoType if the block gives no type.
	kind     cty.Type
	fallback *hclsyntax.Attribute
	given    *string
	where    hcl.Range
}

func (l *loader) variable(b *hclsyntax.Block) {
	for name, other := range l.variables {
		if l.duplicate(b, name, other.where) {
			return
		}
	}
	l.allow(b.Body, []string{"default", "type", "description"}, nil)
	v := &variable{name: b.Labels[0], kind: cty.DynamicPseudoType, fallback: b.Body.Attributes["default"], where: b.DefRange()}
	if a := b.Body.Attributes["type"]; a != nil {
		kind, diags := typeexpr.TypeConstraint(a.Expr)
		if l.add(diags...); !diags.HasErrors() {
			v.kind = kind
		}
	}
	l.variables[v.name] = v
}

func (l *loader) assign(vars map[string]string) {
	for _, name := range sortedKeys(vars) {
		if v := l.variables[name]; v != nil {
			v.given = new(vars[name])
		} else {
			l.errorf(hcl.Range{}, "Unknown variable", "--var sets %q, which no variable block declares. %s", name, Suggest(name, sortedKeys(l.variables)))
		}
	}
}

func (l *loader) localsBlock(b *hclsyntax.Block) {
	l.allow(b.Body, sortedKeys(b.Body.Attributes), nil)
	for name, a := range b.Body.Attributes {
		if first := l.locals[name]; first != nil {
			l.errorf(a.NameRange, "Duplicate local", "%q is already defined on %s line %d.", name, first.NameRange.Filename, first.NameRange.Start.Line)
			continue
		}
		l.locals[name] = a
	}
}

func (s *scope) variableValue(v *variable) (cty.Value, bool) {
	var value cty.Value
	var ok bool
	switch {
	case v.given != nil:
		value, ok = s.givenValue(v)
	case v.fallback != nil:
		value, ok = s.eval(v.fallback.Expr)
	default:
		s.errorf(v.where, "Variable has no value", "Give it a default, or pass --var %s=VALUE.", v.name)
		return cty.NilVal, false
	}
	if !ok {
		return cty.NilVal, false
	}
	value, err := convert.Convert(value, v.kind)
	if err != nil {
		s.errorf(v.where, "Wrong type of value", "Variable %q: %s.", v.name, err)
	}
	return value, err == nil
}

// givenValue reads a --var. It is text, unless the variable's type or default
// says otherwise; then it is read as HCL.
func (s *scope) givenValue(v *variable) (cty.Value, bool) {
	kind := v.kind
	if kind == cty.DynamicPseudoType && v.fallback != nil {
		if literal, diags := v.fallback.Expr.Value(nil); !diags.HasErrors() {
			kind = literal.Type()
		}
	}
	if kind == cty.DynamicPseudoType || kind == cty.String {
		return cty.StringVal(*v.given), true
	}
	expr, diags := hclsyntax.ParseExpression([]byte(*v.given), "--var", hcl.InitialPos)
	if !diags.HasErrors() {
		if value, diags := expr.Value(nil); !diags.HasErrors() {
			return value, true
		}
	}
	s.errorf(v.where, "Wrong type of value", "--var %s must be a %s, written as in HCL.", v.name, kind.FriendlyName())
	return cty.NilVal, false
}
