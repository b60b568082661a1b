package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// members lists the names that a file's objects have, in the order first met.
type members struct {
	settings records.Settings
	names    []string
	index    map[string]int
	// verbatim marks those of type json, which keep their quotes and their null.
	verbatim []bool
}

// find returns the column of a name, which is most often the one expected.
func (m *members) find(name []byte, expected int) (int, error) {
	if expected < len(m.names) && m.names[expected] == string(name) {
		return expected, nil
	} else if i, ok := m.index[string(name)]; ok {
		return i, nil
	} else if len(m.names) == records.MaxColumns {
		return 0, records.ErrTooWide
	}
	m.index[string(name)] = len(m.names)
	m.names = append(m.names, string(name))
	m.verbatim = append(m.verbatim, m.settings.Declared(string(name)) == sdk.TypeJSON)
	return len(m.names) - 1, nil
}

// objects reads each record's members as cells.
type objects struct {
	splitter
	*members
	record   records.Record
	decoder  jsontext.Decoder
	source   bytes.Reader
	unquoted []byte
}

var errNotObject = errors.New("the record is not a JSON object")

func (o *objects) Next() (*records.Record, error) {
	r := &o.record
	text, err := o.next(r)
	if err != nil {
		return nil, err
	}
	if len(text) > sdk.MaxRecord {
		return nil, records.AtLine(r.Line, records.ErrTooLong)
	} else if tooDeep(text) {
		return nil, records.AtLine(r.Line, records.ErrTooDeep)
	}
	known := len(o.names)
	o.blank()
	if r.Fault = o.read(text); errors.Is(r.Fault, records.ErrTooWide) {
		return nil, records.AtLine(r.Line, r.Fault)
	} else if r.Fault == nil {
		return r, nil
	}
	// A broken record adds no columns, and is set aside whole in the first.
	for _, name := range o.names[known:] {
		delete(o.index, name)
	}
	o.names, o.verbatim = o.names[:known], o.verbatim[:known]
	if o.blank(); known > 0 {
		r.Cells[0] = records.Cell{Text: text}
	}
	if r.Fault = explain(r.Fault); !utf8.Valid(text) {
		r.Fault = records.ErrNotUTF8
	}
	return r, nil
}

func (o *objects) blank() {
	o.record.Cells, o.unquoted = o.record.Cells[:0], o.unquoted[:0]
	for range o.names {
		o.record.Cells = append(o.record.Cells, records.Null)
	}
}

func (o *objects) read(text []byte) error {
	if text[0] != '{' {
		return errNotObject
	}
	o.source.Reset(text)
	d, r := &o.decoder, &o.record
	d.Reset(&o.source)
	_, err := d.ReadToken()
	for i := 0; err == nil && d.PeekKind() != '}'; i++ {
		var name, value []byte
		if name, err = o.value(text); err != nil {
			return err
		} else if value, err = o.value(text); err != nil {
			return err
		} else if i, err = o.find(o.unquote(name), i); err != nil {
			return err
		}
		if i == len(r.Cells) {
			r.Cells = append(r.Cells, records.Null)
		}
		r.Cells[i] = o.cell(value, o.verbatim[i])
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	if err == nil && d.InputOffset() < int64(len(text)) {
		return errors.New("more follows the object on its line")
	}
	return err
}

// value reads a name or a value, and returns it as a piece of text, which outlasts the decoder's own.
func (o *objects) value(text []byte) ([]byte, error) {
	v, err := o.decoder.ReadValue()
	end := int(o.decoder.InputOffset())
	return text[end-len(v) : end], err
}

func (o *objects) cell(value []byte, verbatim bool) records.Cell {
	switch c := value[0]; {
	case verbatim || c == '{' || c == '[':
		return records.Cell{Type: sdk.TypeJSON, Text: value}
	case c == '"':
		return records.Cell{Text: o.unquote(value)}
	case c == 'n':
		return records.Null
	case c == 't' || c == 'f':
		return records.Cell{Type: sdk.TypeBool, Text: value}
	}
	return records.Number(value)
}

// unquote takes a string that the decoder has checked.
func (o *objects) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	start := len(o.unquoted)
	o.unquoted, _ = jsontext.AppendUnquote(o.unquoted, quoted)
	return o.unquoted[start:]
}

func tooDeep(text []byte) bool {
	if len(text) <= records.MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= records.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > records.MaxDepth
}

// explain puts an error of the decoder in a person's words.
func explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, records.ErrTooLong):
		return records.ErrTooLong
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("member %q comes twice", syntax.JSONPointer.LastToken())
	case strings.Count(string(syntax.JSONPointer), "/") > records.MaxDepth:
		return records.ErrTooDeep
	}
	return fmt.Errorf("this is not JSON: %w", syntax.Err)
}
