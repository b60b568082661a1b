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
	var names []string
	values := map[string]any{}
	complete := true
	for _, setting := range svc.Settings {
		names = append(names, setting.Name)
		value, ok := s.setting(setting, b)
		if complete = complete && ok; value != nil {
			values[setting.Name] = value
		}
	}
	if b.Kind == sdk.KindExtract || b.Kind == sdk.KindLoad {
		names = append(names, "at")
	}
	s.allow(&hclsyntax.Body{Attributes: b.attrs, Blocks: b.blocks}, names, nil)
	data, err := json.Marshal(values)
	if err == nil && complete {
		err = plugins.Validate(ctx, b.Kind, b.Plugin, data)
	}
	if err != nil {
		// A line that starts with a setting's name is shown at that setting.
		for line := range strings.SplitSeq(err.Error(), "\n") {
			where := b.where
			if name, _, _ := strings.Cut(line, ":"); b.attrs[name] != nil {
				where = b.attrs[name].Expr.Range()
			}
			s.errorf(where, "Invalid settings", "%s", sentence(line))
		}
	}
	return data
}

// CheckUnused checks the service blocks that no pipeline uses, which no plan covers.
func (c *Config) CheckUnused(plugins Plugins, problems *Problems) {
	unused := maps.Clone(c.services)
	for _, p := range c.Pipelines {
		for _, b := range slices.Concat(p.Extracts, p.Wire, p.Loads) {
			delete(unused, b.Code)
		}
	}
	for _, own := range unused {
		var codes, names []string
		for _, d := range plugins.Services() {
			codes = append(codes, d.Code)
			for _, setting := range d.Settings {
				if d.Code == own.plugin {
					names = append(names, setting.Name)
				}
			}
		}
		if slices.Contains(codes, own.plugin) {
			problems.allow(&hclsyntax.Body{Attributes: own.attrs, Blocks: own.blocks}, names, nil)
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
	if a != nil {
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
