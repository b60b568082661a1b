// Package reading reads a file of records by settings that come from the command line, for
// `xflow peek` and `xflow copy`. [FormatOf] names a file's parser, and a [Reader] runs it outside any pipeline.
package reading

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/hcltext"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// formats has the code of the parser and the formatter for each extension.
var formats = map[string]string{".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".xml": "xml", ".xlsx": "xlsx"}

// FormatOf returns the format that a file's extension stands for, or "".
func FormatOf(name string) string { return formats[strings.ToLower(filepath.Ext(name))] }

// IsTSV reports whether a file's name says that tabs separate its fields.
func IsTSV(name string) bool { return strings.EqualFold(filepath.Ext(name), ".tsv") }

// Values are settings by name, as text. Only a list has several.
type Values map[string][]string

// Get returns a setting's first value, or "".
func (v Values) Get(name string) string {
	if len(v[name]) == 0 {
		return ""
	}
	return v[name][0]
}

// AddTo gives them to a block, in the order of their names.
func (v Values) AddTo(b *hcltext.Block) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if len(v[name]) == 1 {
			b.Set(name, hcltext.Scalar(v[name][0]))
		} else {
			b.Set(name, hcltext.List(v[name]))
		}
	}
}

// Settings are those of a parse block.
type Settings struct {
	Values Values
	// Types has the types of columns, by name.
	Types map[string]string
}

// With returns settings that also have a value, unless they have that setting already.
func (s Settings) With(name, value string) Settings {
	values := Values{name: {value}}
	maps.Copy(values, s.Values)
	return Settings{Values: values, Types: s.Types}
}

// ForFile returns settings that also have what a file's name tells.
func (s Settings) ForFile(name, format string) Settings {
	if format == "csv" && IsTSV(name) {
		return s.With("delimiter", "\t")
	}
	return s
}

// Without returns settings that lack one.
func (s Settings) Without(name string) Settings {
	s.Values = maps.Clone(s.Values)
	delete(s.Values, name)
	return s
}

// Block returns the parse block of a format.
func (s Settings) Block(format string) hcltext.Block {
	b := hcltext.Block{Type: "parse", Label: format}
	s.Values.AddTo(&b)
	if len(s.Types) > 0 {
		b.Set("types", hcltext.Map(s.Types))
	}
	return b
}

// encode returns the JSON that a parser takes.
func (s Settings) encode(parser *wire.Service) ([]byte, error) {
	var known []string
	for _, setting := range parser.Settings {
		known = append(known, setting.Name)
	}
	object := map[string]any{}
	if len(s.Types) > 0 {
		object["types"] = s.Types
	}
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("parse %q has no setting %q. %s", parser.Code, name, config.Suggest(name, known))
		}
		value, err := typed(parser.Settings[i], s.Values[name])
		if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		object[name] = value
	}
	return json.Marshal(object)
}

// typed converts a setting's texts to the type that its plugin declares.
func typed(setting *wire.Setting, texts []string) (value any, err error) {
	switch {
	case setting.Shape == wire.Setting_SHAPE_LIST:
		return texts, nil
	case len(texts) > 1:
		return nil, fmt.Errorf("takes one value, not %d", len(texts))
	}
	switch text := texts[0]; setting.Type {
	case wire.Setting_TYPE_BOOL:
		value, err = strconv.ParseBool(text)
	case wire.Setting_TYPE_INT:
		value, err = strconv.ParseInt(text, 10, 64)
	case wire.Setting_TYPE_SIZE:
		value, err = humanize.ParseBytes(text)
	default:
		value = text
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be %q. %s", texts[0], setting.Doc)
	}
	return value, nil
}
