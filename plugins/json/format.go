package json

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type formatSettings struct {
	records.Output
	records.TextOutput
}

func (s formatSettings) Validate() error { return cmp.Or(s.Output.Validate(), s.TextOutput.Validate()) }

// Format returns the formatter "json".
func Format() sdk.Service {
	return format(sdk.Info{Code: "json", Summary: "Writes a JSON array of objects."}, true)
}

// FormatLines returns the formatter "jsonl".
func FormatLines() sdk.Service {
	return format(sdk.Info{Code: "jsonl", Summary: "Writes a JSON object on each line."}, false)
}

func format(info sdk.Info, array bool) sdk.Service {
	return sdk.NewFormatter(info, func(_ context.Context, env *sdk.Env, s formatSettings) (sdk.Formatter, error) {
		return records.NewFormatter(env, s.Output, func(w io.Writer, t sdk.Table) (records.Encoder, error) {
			text, err := s.NewWriter(w)
			if err != nil {
				return nil, err
			}
			e := &encoder{w: text, array: array, columns: t.Columns, null: []byte("null")}
			if len(s.Nulls) > 0 {
				e.null = appendString(nil, []byte(s.Nulls[0]))
			}
			for _, c := range t.Columns {
				quoted, err := jsontext.AppendQuote(nil, c.Name)
				if err != nil {
					return nil, sdk.Bad(fmt.Errorf("the name of column %q is not UTF-8", c.Name))
				}
				e.names = append(e.names, newName(quoted))
			}
			return e, nil
		}), nil
	})
}

type encoder struct {
	w       *records.TextWriter
	columns []sdk.Column
	names   []name
	null    []byte
	// array is set for "json", and begun once a record has been written.
	array, begun bool
	line         []byte
}

func (e *encoder) Row(values []sdk.Value) error {
	line := e.line[:0]
	if e.array && e.begun {
		line = append(line, ",\n"...)
	} else if e.array {
		line = append(line, "[\n"...)
	}
	// Each member starts with a comma. The first one's then gives way to the brace.
	start := len(line)
	for i := range values {
		v := &values[i]
		// In a column of JSON, null is a value, so no value is no member.
		if v.Type() == sdk.TypeAbsent || (v.IsNull() && e.columns[i].Type == sdk.TypeJSON) {
			continue
		}
		line = e.appendValue(e.names[i].append(line), *v)
	}
	if len(line) == start {
		line = append(line, ',')
	}
	line[start] = '{'
	if line = append(line, '}'); !e.array {
		line = append(line, '\n')
	}
	e.line = line
	err := e.w.Put(line, values)
	e.begun = e.begun || err == nil
	return err
}

func (e *encoder) appendValue(dst []byte, v sdk.Value) []byte {
	switch text := v.Bytes(); v.Type() {
	case sdk.TypeNull:
		return append(dst, e.null...)
	case sdk.TypeBool, sdk.TypeInt:
		return append(dst, text...)
	case sdk.TypeDecimal, sdk.TypeFloat:
		// JSON has no number for NaN and the infinities, which alone end in a letter.
		if n := len(text); n > 0 && text[n-1] > '9' {
			return appendString(dst, text)
		}
		return append(dst, text...)
	case sdk.TypeJSON:
		// A line end in JSON can only be white space.
		for _, c := range text {
			if c == '\n' || c == '\r' {
				c = ' '
			}
			dst = append(dst, c)
		}
		return dst
	default:
		return appendString(dst, text)
	}
}

func (e *encoder) End() error {
	switch {
	case !e.array:
		return nil
	case e.begun:
		return e.w.Frame([]byte("\n]\n"))
	}
	return e.w.Frame([]byte("[]\n"))
}
