package csv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type formatSettings struct {
	records.Output
	records.TextOutput
	Delimiter string `xflow:"delimiter" default:"," doc:"What separates fields."`
	Header    bool   `xflow:"header" default:"true" doc:"Whether the first row names the columns."`
	CRLF      bool   `xflow:"crlf" doc:"End lines as Windows does."`
	Guard     bool   `xflow:"formula_guard" default:"true" doc:"Put an apostrophe before text that a spreadsheet would run as a formula."`
}

func (s formatSettings) Validate() error {
	for _, null := range s.Nulls[:min(len(s.Nulls), 1)] {
		if checkDelimiter(null) != nil || strings.Contains(null, cmp.Or(s.Delimiter, ",")) {
			return fmt.Errorf("nulls: %q would need quotes, which make it text", null)
		}
	}
	return cmp.Or(checkDelimiter(s.Delimiter), s.Output.Validate(), s.TextOutput.Validate())
}

// Format returns the formatter "csv".
func Format() sdk.Service {
	info := sdk.Info{Code: "csv", Summary: "Writes comma-separated text."}
	return sdk.NewFormatter(info, func(_ context.Context, env *sdk.Env, s formatSettings) (sdk.Formatter, error) {
		if s.Delimiter = cmp.Or(s.Delimiter, ","); len(s.Nulls) == 0 {
			s.Nulls = []string{""}
		}
		return records.NewFormatter(env, s.Output, func(w io.Writer, t sdk.Table) (records.Encoder, error) {
			text, err := s.NewWriter(w)
			if err != nil {
				return nil, err
			}
			e := &encoder{formatSettings: s, w: text, warn: records.WarnOfEmpty(env.Log, t)}
			return e, e.begin(t)
		}), nil
	})
}

type encoder struct {
	formatSettings
	w    *records.TextWriter
	warn func()
	// special marks the bytes that call for quotes: any that a reader might take for the delimiter.
	special     [256]bool
	line, field []byte
}

func (e *encoder) begin(t sdk.Table) error {
	for _, c := range []byte("\"\r\n\x00" + strings.Join(delimiters, "") + e.Delimiter) {
		e.special[c] = true
	}
	if !e.Header || len(t.Columns) == 0 {
		return nil
	}
	names := make([]sdk.Value, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = sdk.Text(c.Name)
	}
	if err := e.encode(names); err != nil {
		return err
	}
	return e.w.Frame(e.line)
}

func (e *encoder) Row(values []sdk.Value) error {
	if err := e.encode(values); err != nil {
		return err
	}
	return e.w.Put(e.line, values)
}

func (e *encoder) End() error { return nil }

func (e *encoder) encode(values []sdk.Value) error {
	e.line = e.line[:0]
	for i, v := range values {
		if i > 0 {
			e.line = append(e.line, e.Delimiter...)
		}
		if v.IsNull() {
			e.line = append(e.line, e.Nulls[0]...)
		} else if err := e.value(v); err != nil {
			return &records.RowError{Column: i + 1, Cause: err}
		}
	}
	if len(e.line) == (len(values)-1)*len(e.Delimiter) {
		e.warn()
	}
	if e.CRLF {
		e.line = append(e.line, '\r')
	}
	e.line = append(e.line, '\n')
	return nil
}

func (e *encoder) value(v sdk.Value) error {
	t, text := v.Type(), v.Bytes()
	null := records.IsNull(e.Nulls, text)
	guard := e.Guard && records.Literal(t) && needsGuard(text)
	switch {
	case null && !records.Literal(t):
		return fmt.Errorf("%s is one of nulls, so it would be read as null", convert.Quote(text))
	case guard:
		e.field = append(append(e.field[:0], '\''), text...)
		text = e.field
	case e.Decimal == "," && (t == sdk.TypeDecimal || t == sdk.TypeFloat):
		text = bytes.Replace(text, []byte("."), []byte(","), 1)
		if !strings.Contains(e.Delimiter, ",") {
			e.line = append(e.line, text...)
			return nil
		}
	}
	if !null && !guard && !e.needsQuotes(text) {
		e.line = append(e.line, text...)
		return nil
	}
	e.line = append(e.line, '"')
	for piece := range bytes.SplitAfterSeq(text, []byte(`"`)) {
		e.line = append(append(e.line, piece...), '"')
	}
	return nil
}

func (e *encoder) needsQuotes(text []byte) bool {
	for _, c := range text {
		if e.special[c] {
			return true
		}
	}
	first, _ := utf8.DecodeRune(text)
	last, _ := utf8.DecodeLastRune(text)
	return len(text) == 0 || !unicode.IsPrint(first) || !unicode.IsPrint(last) || first == ' ' || last == ' '
}

// needsGuard reports whether a spreadsheet might run text as a formula, or would
// but for apostrophes before it: those get one more, so that the guard can be undone.
// Signed numbers and telephone numbers can call nothing, and stay as they are.
func needsGuard(text []byte) bool {
	text = bytes.TrimLeft(text, "' \t\r\n")
	switch {
	case len(text) == 0:
		return false
	case text[0] == '+' || text[0] == '-':
		return len(bytes.TrimLeft(text[1:], "0123456789 ().,-")) > 0
	}
	return text[0] == '=' || text[0] == '@'
}
