// Package delimited is a protocol of readable lines of delimited fields.
// docs/protocols.md specifies it.
package delimited

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/internal/traits"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	magic = "XFLOW-DELIMITED "
	// chunk is how much output is gathered for one write.
	chunk = 64 << 10
)

type settings struct {
	Delimiter string `xflow:"delimiter" default:"|" doc:"What stands between fields, such as \",\", \"\\t\" or \"|@|\"."`
}

func (s settings) Validate() error {
	d := s.Delimiter
	reserved := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("\\()+/=_-\r\n\ufffd", r)
	}
	if d == "" || utf8.RuneCountInString(d) > 8 || strings.ContainsFunc(d, reserved) {
		return fmt.Errorf(`delimiter: %.40q must be 1 to 8 characters, with no letter, digit, line break or any of \ ( ) + / = _ -`, d)
	}
	return nil
}

// Service returns the protocol "delimited".
func Service() sdk.Service {
	info := sdk.Info{Code: "delimited", Summary: "Lines of delimited text that a person can read.", KeepsAttributes: true}
	return sdk.NewProtocol(info, func(_ context.Context, _ *sdk.Env, s settings) (sdk.Protocol, error) {
		return protocol{delimiter: s.Delimiter}, nil
	})
}

type protocol struct{ delimiter string }

func (p protocol) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	version, b := traits.Prepare(b)
	w := writer{dst: dst, delimiter: p.delimiter, escaper: newEscaper(p.delimiter)}
	w.line(magic + version + " " + p.delimiter)
	w.end()
	for i := range b.Parts {
		w.describe("part", traits.Part(&b.Parts[i]))
		w.line("data")
		w.out = w.escaper.append(w.field(), b.Parts[i].Data)
		w.end()
	}
	for _, rows := range b.Rows {
		w.describe("table", traits.Run(rows))
		traits.Describe(rows, w.describe)
		for _, row := range rows.All() {
			if w.row(rows.Table.Columns, row); w.err != nil {
				return w.err
			}
		}
	}
	w.line("end\n")
	w.flush()
	return w.err
}

// A writer keeps its first error.
type writer struct {
	dst       io.Writer
	delimiter string
	escaper   *escaper
	out       []byte
	err       error
}

func (w *writer) line(kind string) { w.out = append(w.out, kind...) }

// field returns the output, ready for one more field.
func (w *writer) field() []byte { return append(w.out, w.delimiter...) }

func (w *writer) end() {
	if w.out = append(w.out, '\n'); len(w.out) >= chunk {
		w.flush()
	}
}

func (w *writer) flush() {
	if w.err == nil {
		_, w.err = w.dst.Write(w.out)
	}
	w.out = w.out[:0]
}

func (w *writer) describe(kind string, list traits.List) {
	w.line(kind)
	for _, t := range list {
		if t.Text != "" {
			w.out = w.escaper.append(append(append(w.field(), t.Name...), '='), []byte(t.Text))
		}
	}
	w.end()
}

func (w *writer) row(columns []sdk.Column, row sdk.Row) {
	if row.Old != nil {
		w.line("old")
		w.values(columns, row.Old)
	}
	w.line(row.Op.String())
	for _, n := range [...]int64{row.Line, row.Number, row.Version.Clock} {
		if w.out = w.field(); n != 0 {
			w.out = strconv.AppendInt(w.out, n, 10)
		}
	}
	w.out = w.escaper.append(w.field(), sdk.Text(row.Version.NodeAndTrail()).Bytes())
	w.values(columns, row.Values)
}

func (w *writer) values(columns []sdk.Column, values []sdk.Value) {
	for i, v := range values {
		w.out = w.escaper.appendValue(w.field(), v, columns[i].Type)
	}
	w.end()
}
