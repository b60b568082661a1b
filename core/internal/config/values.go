package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
)

// read evaluates an attribute and converts it. It returns false for one that is
// absent or null, and for a problem, which it reports.
func read[T any](s *scope, a *hclsyntax.Attribute, as func(cty.Value) (T, error)) (T, bool) {
	var zero T
	if a == nil {
		return zero, false
	}
	value, ok := s.eval(a.Expr)
	if !ok || value.IsNull() {
		return zero, false
	}
	result, err := as(value)
	if err != nil {
		s.errorf(a.Expr.Range(), "Invalid value", "%s %s.", a.Name, err)
		return zero, false
	}
	return result, true
}

func (s *scope) text(a *hclsyntax.Attribute) (string, bool) { return read(s, a, asText) }

func (s *scope) texts(a *hclsyntax.Attribute) ([]string, bool) { return read(s, a, listOf(asText)) }

func asGo[T any](v cty.Value, kind cty.Type, want string) (T, error) {
	var result T
	v, err := convert.Convert(v, kind)
	if err != nil || gocty.FromCtyValue(v, &result) != nil {
		return result, errors.New("must be " + want)
	}
	return result, nil
}

func asText(v cty.Value) (string, error)   { return asGo[string](v, cty.String, "text") }
func asBool(v cty.Value) (bool, error)     { return asGo[bool](v, cty.Bool, "true or false") }
func asInt(v cty.Value) (int64, error)     { return asGo[int64](v, cty.Number, "a whole number") }
func asFloat(v cty.Value) (float64, error) { return asGo[float64](v, cty.Number, "a number") }

func asDuration(v cty.Value) (time.Duration, error) {
	text, _ := asText(v)
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New(`must be a duration such as "500ms", "30s" or "2h"`)
	}
	return d, nil
}

func asSize(v cty.Value) (int64, error) {
	text, _ := asText(v)
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return 0, errors.New(`must be a number of bytes, or a size such as "512KiB" or "10GB"`)
	}
	return int64(n), nil
}

// pathFrom resolves paths against the folder of the file that holds them.
func pathFrom(file string) func(cty.Value) (string, error) {
	return func(v cty.Value) (string, error) {
		path, err := asText(v)
		switch {
		case err != nil || path == "":
			return "", errors.New("must be a path, and not an empty one")
		case filepath.IsAbs(path):
			return filepath.Clean(path), nil
		}
		return filepath.Abs(filepath.Join(filepath.Dir(file), path))
	}
}

func between(as func(cty.Value) (int64, error), least, most int64, show func(int64) string) func(cty.Value) (int64, error) {
	return func(v cty.Value) (int64, error) {
		n, err := as(v)
		if err == nil && (n < least || n > most) {
			err = fmt.Errorf("must be from %s to %s", show(least), show(most))
		}
		return n, err
	}
}

func showSize(n int64) string { return humanize.IBytes(uint64(n)) }

// listOf also takes a single value as a list of one.
func listOf[T any](as func(cty.Value) (T, error)) func(cty.Value) ([]T, error) {
	return func(v cty.Value) ([]T, error) {
		if t := v.Type(); !t.IsListType() && !t.IsTupleType() && !t.IsSetType() {
			v = cty.TupleVal([]cty.Value{v})
		}
		list := []T{}
		for _, item := range v.AsValueSlice() {
			converted, err := as(item)
			if err != nil {
				return nil, fmt.Errorf("has an item that %w", err)
			}
			list = append(list, converted)
		}
		return list, nil
	}
}

func mapOf[T any](as func(cty.Value) (T, error)) func(cty.Value) (map[string]T, error) {
	return func(v cty.Value) (map[string]T, error) {
		if t := v.Type(); !t.IsMapType() && !t.IsObjectType() {
			return nil, errors.New("must be a map, as in { key = value }")
		}
		result := map[string]T{}
		items := v.AsValueMap()
		for _, key := range sortedKeys(items) {
			converted, err := as(items[key])
			if err != nil {
				return nil, fmt.Errorf("has an entry %q that %w", key, err)
			}
			result[key] = converted
		}
		return result, nil
	}
}
