package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/conform"
)

// givenSettings reads the --set flags. Its errors quote no value, which may be secret.
func givenSettings(flags []string, services []*wire.Service) (map[string]string, error) {
	var names []string
	for _, s := range services {
		for _, setting := range s.Settings {
			names = append(names, setting.Name)
		}
	}
	given := map[string]string{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		if !ok {
			return nil, errors.New("--set takes NAME=VALUE")
		}
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--set: the plugin has no setting %q. %s", name, config.Suggest(name, names))
		}
		if file, ok := strings.CutPrefix(value, "@"); ok {
			data, err := os.ReadFile(file)
			if err != nil {
				return nil, fmt.Errorf("--set %s: the file after @: %w", name, errors.Unwrap(err))
			}
			value = strings.TrimRight(string(data), "\r\n")
		}
		given[name] = value
	}
	return given, nil
}

// settingsFor returns a service's settings as they cross. A path that a sink
// requires, and is not given, is one in a scratch folder.
func settingsFor(s *wire.Service, given map[string]string, scratch string) (map[string]any, error) {
	settings := map[string]any{}
	for _, setting := range s.Settings {
		text, ok := given[setting.Name]
		var err error
		switch one := setting.Shape == wire.Setting_SHAPE_ONE; {
		case ok && one:
			settings[setting.Name], err = settingValue(setting, text)
		case ok:
			var value any
			decoder := json.NewDecoder(strings.NewReader(text))
			if decoder.UseNumber(); decoder.Decode(&value) != nil {
				err = errors.New("must be JSON, in the form that crosses to the plugin")
			}
			settings[setting.Name] = value
		case one && setting.Required && setting.Type == wire.Setting_TYPE_PATH && sdk.Kind(s.Kind) == sdk.KindLoad:
			settings[setting.Name] = scratch + "-" + filepath.Base(setting.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("--set %s: it is of type %s, and %w", setting.Name, typeName(setting), err)
		}
	}
	return settings, nil
}

func settingValue(s *wire.Setting, text string) (value any, err error) {
	switch s.Type {
	case wire.Setting_TYPE_BOOL:
		value, err = strconv.ParseBool(text)
	case wire.Setting_TYPE_INT:
		value, err = strconv.ParseInt(text, 10, 64)
	case wire.Setting_TYPE_FLOAT:
		var f float64
		if f, err = strconv.ParseFloat(text, 64); math.IsNaN(f) || math.IsInf(f, 0) {
			err = strconv.ErrRange
		}
		value = f
	case wire.Setting_TYPE_DURATION:
		value, err = time.ParseDuration(text)
	case wire.Setting_TYPE_SIZE:
		value, err = humanize.ParseBytes(text)
	case wire.Setting_TYPE_PATH:
		value, err = filepath.Abs(text)
	case wire.Setting_TYPE_EXPRESSION:
		value = sdk.Expr{Source: text}
	default:
		if value = text; len(s.Choices) > 0 && !slices.Contains(s.Choices, text) {
			return nil, fmt.Errorf("must be one of %s", strings.Join(s.Choices, ", "))
		}
	}
	if err != nil {
		return nil, errors.New("the value is not")
	}
	return value, nil
}

func isParser(s *wire.Service) bool { return sdk.Kind(s.Kind) == sdk.KindParse }

// addSamples gives a parser the files, and other services the records in them.
// Beside a parser, the files are its own.
func addSamples(c *conform.Case, paths []string, withParser bool) error {
	var records []map[string]json.RawMessage
	takesRecords := !withParser && slices.Contains([]sdk.Kind{sdk.KindTransform, sdk.KindFormat, sdk.KindLoad}, sdk.Kind(c.Service.Kind))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("--sample: %w", err)
		}
		c.Files = append(c.Files, conform.Sample{Name: filepath.Base(path), Data: data})
		for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
			if !takesRecords || len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			var record map[string]json.RawMessage
			if json.Unmarshal(line, &record) != nil || len(record) == 0 {
				return fmt.Errorf("--sample: %s line %d is not a JSON object with members; a %s service takes its records as JSON Lines", path, i+1, c.Service.Kind)
			}
			records = append(records, record)
		}
	}
	if len(records) > 0 {
		c.Rows = sampleRows(strings.TrimSuffix(c.Files[0].Name, filepath.Ext(c.Files[0].Name)), records)
	}
	return nil
}

// sampleRows makes a table whose columns are in the order of their names, each of the type that its values share.
func sampleRows(name string, records []map[string]json.RawMessage) *sdk.Rows {
	types := map[string]sdk.Type{}
	for _, record := range records {
		for column, raw := range record {
			before, seen := types[column]
			switch t := sampleValue(raw).Type(); {
			case !seen, before == sdk.TypeNull:
				types[column] = t
			case t != before && t != sdk.TypeNull:
				types[column] = sdk.TypeAbsent
			}
		}
	}
	rows := &sdk.Rows{Table: sdk.Table{Name: name}}
	for _, column := range slices.Sorted(maps.Keys(types)) {
		if types[column] == sdk.TypeNull {
			types[column] = sdk.TypeText
		}
		rows.Table.Columns = append(rows.Table.Columns, sdk.Column{Name: column, Type: types[column]})
	}
	for _, record := range records {
		var row sdk.Row
		for _, c := range rows.Table.Columns {
			row.Values = append(row.Values, sampleValue(record[c.Name]))
		}
		rows.Append(row)
	}
	return rows
}

func sampleValue(raw json.RawMessage) sdk.Value {
	var text string
	if len(raw) == 0 || string(raw) == "null" {
		return sdk.Null()
	} else if json.Unmarshal(raw, &text) == nil {
		return sdk.Text(text)
	}
	for _, t := range []sdk.Type{sdk.TypeBool, sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat} {
		if v := sdk.Raw(t, raw); v.Check() == nil {
			return v
		}
	}
	return sdk.Raw(sdk.TypeJSON, raw)
}
