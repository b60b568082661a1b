package sdk

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Path is a setting that names a file or folder. It arrives absolute: xflow
// resolves it against the HCL file that holds it.
type Path string

// Size is a setting in bytes, which users may write as "4MiB".
type Size int64

// Secret is a setting that prints as "[secret]". Convert it to use it.
type Secret string

// Format hides the value from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[secret]")) }

// LogValue hides the value from logs.
func (Secret) LogValue() slog.Value { return slog.StringValue("[secret]") }

// MarshalText hides the value from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte("[secret]"), nil }

// A field ties a setting to its place in the settings struct.
type field struct {
	setting *wire.Setting
	index   []int
	// inner holds the fields of a block.
	inner []field
}

// fieldsOf reads the tags of a settings struct; see [Service].
func fieldsOf(t reflect.Type) ([]field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("settings type %s is not a struct", t)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup("xflow")
		if !ok {
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		if name == "" || !f.IsExported() || (option != "" && option != "required") {
			return nil, fmt.Errorf(`field %s: want an exported field tagged xflow:"name" or xflow:"name,required"`, f.Name)
		}
		s := &wire.Setting{Name: name, Doc: f.Tag.Get("doc"), Default: f.Tag.Get("default"), Required: option != ""}
		if choices := f.Tag.Get("choices"); choices != "" {
			s.Choices = strings.Split(choices, ",")
		}
		inner, err := describeType(s, f.Type)
		if err == nil {
			err = setRoles(s, f.Tag.Get("role"))
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		if err := setDefault(s, reflect.New(f.Type).Elem()); err != nil {
			return nil, fmt.Errorf("field %s: default: %w", f.Name, err)
		}
		fields = append(fields, field{setting: s, index: f.Index, inner: inner})
	}
	return fields, nil
}

func describeType(s *wire.Setting, t reflect.Type) (inner []field, err error) {
	switch {
	case t == reflect.TypeFor[[]Expr]():
		s.Shape, t = wire.Setting_SHAPE_MAP, t.Elem()
	case t.Kind() == reflect.Slice:
		s.Shape, t = wire.Setting_SHAPE_LIST, t.Elem()
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		s.Shape, t = wire.Setting_SHAPE_MAP, t.Elem()
	}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		s.Type = wire.Setting_TYPE_DURATION
	case t == reflect.TypeFor[Size]():
		s.Type = wire.Setting_TYPE_SIZE
	case t == reflect.TypeFor[Path]():
		s.Type = wire.Setting_TYPE_PATH
	case t == reflect.TypeFor[Secret]():
		s.Type = wire.Setting_TYPE_SECRET
	case t == reflect.TypeFor[Type]():
		s.Type, s.Choices = wire.Setting_TYPE_STRING, typeNames[TypeBool:]
	case t == reflect.TypeFor[Expr]():
		s.Type = wire.Setting_TYPE_EXPRESSION
	case t.Kind() == reflect.Struct && s.Shape == wire.Setting_SHAPE_MAP:
		s.Type = wire.Setting_TYPE_BLOCK
		inner, err = fieldsOf(t)
		for _, f := range inner {
			s.Settings = append(s.Settings, f.setting)
		}
	case t.Kind() == reflect.String:
		s.Type = wire.Setting_TYPE_STRING
	case t.Kind() == reflect.Bool:
		s.Type = wire.Setting_TYPE_BOOL
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int64:
		s.Type = wire.Setting_TYPE_INT
	case t.Kind() == reflect.Float64:
		s.Type = wire.Setting_TYPE_FLOAT
	default:
		err = fmt.Errorf("%s cannot be a setting", t)
	}
	return inner, err
}

func setDefault(s *wire.Setting, v reflect.Value) error {
	switch {
	case s.Default == "":
		return nil
	case v.Kind() == reflect.String:
		v.SetString(s.Default)
		return nil
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(s.Default)
		v.SetInt(int64(d))
		return err
	default:
		return json.Unmarshal([]byte(s.Default), v.Addr().Interface())
	}
}

// decodeSettings fills the struct v from a JSON object, and from the defaults.
func decodeSettings(fields []field, data []byte, v reflect.Value) error {
	var given map[string]json.RawMessage
	if len(data) > 0 {
		if err := json.Unmarshal(data, &given); err != nil {
			return fmt.Errorf("settings: %w", err)
		}
	}
	for _, f := range fields {
		var err error
		if raw, ok := given[f.setting.Name]; ok && f.setting.Type == wire.Setting_TYPE_BLOCK {
			err = decodeBlocks(f.inner, raw, v.FieldByIndex(f.index))
		} else if ok {
			err = json.Unmarshal(raw, v.FieldByIndex(f.index).Addr().Interface())
		} else {
			err = setDefault(f.setting, v.FieldByIndex(f.index))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.setting.Name, err)
		}
	}
	return nil
}

// decodeBlocks fills the map v from a JSON object of blocks by label.
func decodeBlocks(fields []field, data []byte, v reflect.Value) error {
	var blocks map[string]json.RawMessage
	if err := json.Unmarshal(data, &blocks); err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for label, raw := range blocks {
		block := reflect.New(v.Type().Elem()).Elem()
		if err := decodeSettings(fields, raw, block); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(label).Convert(v.Type().Key()), block)
	}
	return nil
}
