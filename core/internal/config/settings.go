package config

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// settings checks a block against its plugin's schema, and returns the values
// as a JSON object.
func (s *scope) settings(ctx context.Context, b *Block, plugins Plugins) []byte {
	svc := s.service(b, plugins)
	if svc == nil {
		return nil
	}
	values, complete := s.values(svc.Settings, b, ownSettings[b.Kind])
	data, err := json.Marshal(values)
	if err == nil && complete {
		err = plugins.Validate(ctx, b.Kind, b.Plugin, data)
	}
	if err != nil {
		// A line that starts with a setting's name is shown at that setting.
		for line := range strings.SplitSeq(err.Error(), "\n") {
			where := b.where
			if name, rest, _ := strings.Cut(line, ":"); b.attrs[name] != nil {
				where, line = b.attrs[name].Expr.Range(), b.attrs[name].Name+":"+rest
			}
			s.errorf(where, "Invalid settings", "%s", sentence(line))
		}
	}
	return data
}

// ownSettings are those that xflow takes before a plugin sees a block.
var ownSettings = map[sdk.Kind][]string{
	sdk.KindExtract: {"at"}, sdk.KindParse: {"pattern"}, sdk.KindTransform: {"at"}, sdk.KindFormat: {"at"}, sdk.KindLoad: {"at", "route"},
}

// values evaluates a block's settings. own lists other names to suggest.
func (s *scope) values(settings []*wire.Setting, b *Block, own []string) (values map[string]any, complete bool) {
	values, complete = map[string]any{}, true
	for _, setting := range settings {
		value, ok := s.setting(setting, b)
		if complete = complete && ok; value != nil {
			values[setting.Name] = value
		}
	}
	attrs, blocks := namesOf(settings)
	s.allow(&hclsyntax.Body{Attributes: b.attrs, Blocks: b.blocks}, append(attrs, own...), blocks)
	return values, complete
}

func namesOf(settings []*wire.Setting) (attrs, blocks []string) {
	for _, setting := range settings {
		if setting.Type == wire.Setting_TYPE_BLOCK {
			blocks = append(blocks, setting.Name)
		} else {
			attrs = append(attrs, setting.Name)
		}
	}
	return attrs, blocks
}

// inner evaluates the blocks of one type within b, by label.
func (s *scope) inner(setting *wire.Setting, b *Block) (map[string]any, bool) {
	byLabel, complete := map[string]any{}, true
	for _, block := range b.blocks {
		switch {
		case block.Type != setting.Name:
		case len(block.Labels) != 1:
			s.errorf(block.TypeRange, "Wrong number of labels", `Write %s "NAME" { … }.`, block.Type)
		case byLabel[block.Labels[0]] != nil:
			s.errorf(block.LabelRanges[0], "Duplicate "+block.Type, "This block already has one for %q.", block.Labels[0])
		default:
			values, ok := s.values(setting.Settings, &Block{
				Kind: sdk.Kind(block.Type), Code: block.Labels[0], attrs: block.Body.Attributes, blocks: block.Body.Blocks, where: block.DefRange(),
			}, nil)
			byLabel[block.Labels[0]], complete = values, complete && ok
		}
	}
	return byLabel, complete
}

// CheckUnused checks the service blocks that no pipeline uses, which no plan covers.
func (c *Config) CheckUnused(plugins Plugins, problems *Problems) {
	unused := maps.Clone(c.services)
	for _, p := range c.Pipelines {
		for _, b := range p.blocks() {
			delete(unused, b.Code)
		}
	}
	for _, own := range unused {
		var codes []string
		var settings []*wire.Setting
		for _, d := range plugins.Services() {
			if codes = append(codes, d.Code); d.Code == own.plugin {
				settings = append(settings, d.Settings...)
			}
		}
		if slices.Contains(codes, own.plugin) {
			attrs, blocks := namesOf(settings)
			problems.allow(&hclsyntax.Body{Attributes: own.attrs, Blocks: own.blocks}, attrs, blocks)
		} else if own.plugin != "" {
			problems.errorf(own.pluginWhere, "Unknown service code", "No plugin serves %q. %s", own.plugin, Suggest(own.plugin, codes))
		}
	}
}

// service finds the plugin of b, or reports that there is none.
func (s *scope) service(b *Block, plugins Plugins) *wire.Service {
	var codes, otherKinds []string
	for _, d := range plugins.Services() {
		switch {
		case d.Kind == string(b.Kind) && d.Code == b.Plugin:
			return d.Service
		case d.Kind == string(b.Kind):
			codes = append(codes, d.Code)
		case d.Code == b.Plugin:
			otherKinds = append(otherKinds, d.Kind)
		}
	}
	where := b.code
	switch own := s.config.services[b.Code]; {
	case b.Plugin == "":
		// The service block has been reported.
	case len(otherKinds) > 0:
		s.errorf(where, "Wrong kind of service", "%q serves %s blocks, not %s.", b.Plugin, strings.Join(otherKinds, " and "), b.Kind)
	default:
		if own != nil {
			where = own.pluginWhere
		} else {
			for _, name := range sortedKeys(s.config.services) {
				if slices.Contains(codes, s.config.services[name].plugin) {
					codes = append(codes, name)
				}
			}
		}
		s.errorf(where, "Unknown service code", "No plugin serves %s %q. %s", b.Kind, b.Plugin, Suggest(b.Plugin, codes))
	}
	return nil
}

// setting returns nil for a setting that is left to its default.
func (s *scope) setting(setting *wire.Setting, b *Block) (any, bool) {
	value := cty.NullVal(cty.DynamicPseudoType)
	a := b.attrs[setting.Name]
	switch {
	case setting.Type == wire.Setting_TYPE_BLOCK:
		return s.inner(setting, b)
	case a == nil:
	case setting.Type == wire.Setting_TYPE_EXPRESSION && setting.Shape == wire.Setting_SHAPE_MAP:
		return s.rowExpressions(a, b)
	case setting.Type == wire.Setting_TYPE_EXPRESSION:
		return s.rowExpression(a.Expr, b)
	default:
		var ok bool
		if value, ok = s.eval(a.Expr); !ok {
			return nil, false
		}
	}
	if value.IsNull() {
		if setting.Required {
			s.errorf(b.where, "Missing setting", "%s %q needs %s. %s", b.Kind, b.Code, setting.Name, setting.Doc)
		}
		return nil, !setting.Required
	}
	as := converter(setting, a.SrcRange.Filename)
	switch setting.Shape {
	case wire.Setting_SHAPE_LIST:
		as = untyped(listOf(as))
	case wire.Setting_SHAPE_MAP:
		as = untyped(mapOf(as))
	}
	result, err := as(value)
	if err != nil {
		s.errorf(a.Expr.Range(), "Invalid value", "%s %s", a.Name, sentence(err.Error()))
		return nil, false
	}
	return result, true
}

func converter(setting *wire.Setting, file string) func(cty.Value) (any, error) {
	switch setting.Type {
	case wire.Setting_TYPE_BOOL:
		return untyped(asBool)
	case wire.Setting_TYPE_INT:
		return untyped(asInt)
	case wire.Setting_TYPE_FLOAT:
		return untyped(asFloat)
	case wire.Setting_TYPE_DURATION:
		return untyped(asDuration)
	case wire.Setting_TYPE_SIZE:
		return untyped(asSize)
	case wire.Setting_TYPE_PATH:
		return untyped(pathFrom(file))
	}
	return func(v cty.Value) (any, error) {
		text, err := asText(v)
		if err == nil && len(setting.Choices) > 0 && !slices.Contains(setting.Choices, text) {
			err = fmt.Errorf("cannot be %q. %s", text, Suggest(text, setting.Choices))
		}
		return text, err
	}
}

func untyped[T any](as func(cty.Value) (T, error)) func(cty.Value) (any, error) {
	return func(v cty.Value) (any, error) { return as(v) }
}
