// Package xml holds the protocol, the parser and the formatter named "xml".
// docs/protocols.md specifies the first, and docs/files.md the others.
package xml

import (
	"context"
	"encoding/base64"
	"io"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/plugins/internal/traits"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	declaration  = "<?xml version='1.0' encoding='UTF-8'?>\n"
	base64Marker = ` encoding="base64"`
	// base64Suffix ends the name of an attribute whose text XML cannot hold.
	base64Suffix = ".base64"
	clockLayout  = "2006-01-02T15:04:05.000000Z"
	// chunk is how much output is gathered for one write.
	chunk = 64 << 10
)

// Protocol returns the protocol "xml": the document of Wu, Ding and Xu, extended
// to hold all of a batch.
func Protocol() sdk.Service {
	info := sdk.Info{Code: "xml", Summary: "An XML document with a Data_xml element for each record.", KeepsAttributes: true}
	return sdk.NewProtocol(info, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) {
		return protocol{}, nil
	})
}

type protocol struct{}

func (protocol) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	version, b := traits.Prepare(b)
	w := wrapper{dst: dst}
	w.put(declaration + `<root version="` + version + "\">\n")
	for i := range b.Parts {
		w.open("File_xml", traits.Part(&b.Parts[i]))
		w.out = append(appendContent(w.out, "File_xml", base64Marker, b.Parts[i].Data, false), '\n')
		if err := w.flush(chunk); err != nil {
			return err
		}
	}
	for _, rows := range b.Rows {
		w.table(rows)
		for _, row := range rows.All() {
			w.row(row)
			if err := w.flush(chunk); err != nil {
				return err
			}
		}
	}
	w.put("</root>\n")
	return w.flush(0)
}

type wrapper struct {
	dst      io.Writer
	out      []byte
	sequence int64

	// Of the present table:
	columns []sdk.Column
	names   []string
	key     []int
	source  []byte

	scratch []byte
}

func (w *wrapper) put(s string) { w.out = append(w.out, s...) }

// flush writes the output if there are that many bytes.
func (w *wrapper) flush(least int) (err error) {
	if len(w.out) >= least {
		_, err = w.dst.Write(w.out)
		w.out = w.out[:0]
	}
	return err
}

// open leaves a start tag unfinished.
func (w *wrapper) open(name string, list traits.List) {
	w.put("<" + name)
	for _, t := range list {
		if t.Text == "" {
			continue
		}
		text, plain := appendText(nil, []byte(t.Text), inAttribute)
		if !plain {
			t.Name, text = t.Name+base64Suffix, base64.StdEncoding.AppendEncode(nil, []byte(t.Text))
		}
		w.put(" " + t.Name + `="` + string(text) + `"`)
	}
}

func (w *wrapper) table(rows *sdk.Rows) {
	w.open("Table_xml", traits.Run(rows))
	w.put(">\n")
	traits.Describe(rows, func(kind string, list traits.List) {
		w.open(kind, list)
		w.put("/>\n")
	})
	w.put("</Table_xml>\n")

	t := rows.Table
	w.columns, w.names, w.key = t.Columns, elementNames(t.Columns), nil
	w.source = appendContent([]byte("<SOURCE_TABLE"), "SOURCE_TABLE", base64Marker, []byte(t.Name), false)
	for _, name := range t.Key {
		if i := t.Index(name); i >= 0 {
			w.key = append(w.key, i)
		}
	}
}

func elementNames(columns []sdk.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = encodeName(c.Name)
	}
	return names
}

func (w *wrapper) row(row sdk.Row) {
	w.sequence++
	w.put("<Data_xml><info>")
	w.number("SEQUENCE", w.sequence)
	w.out = append(w.out, w.source...)
	w.leaf("PRIMARY_KEY", w.primaryKey(row))
	w.number("OPERATION", int64(row.Op))
	w.scratch = appendClock(w.scratch[:0], row.Version.Clock)
	w.leaf("TIMESTAMP", w.scratch)
	if node := row.Version.NodeAndTrail(); node != "" {
		w.leaf("NODE", sdk.Text(node).Bytes())
	}
	if row.Line != 0 {
		w.number("LINE", row.Line)
	}
	if row.Number != 0 {
		w.number("NUMBER", row.Number)
	}
	w.put("</info><data>")
	w.values(row.Values)
	w.put("</data>")
	if row.Old != nil {
		w.put("<old>")
		w.values(row.Old)
		w.put("</old>")
	}
	w.put("</Data_xml>\n")
}

func (w *wrapper) leaf(name string, text []byte) {
	w.out = appendContent(append(append(w.out, '<'), name...), name, base64Marker, text, false)
}

func (w *wrapper) number(name string, n int64) {
	w.scratch = strconv.AppendInt(w.scratch[:0], n, 10)
	w.leaf(name, w.scratch)
}

// primaryKey names the row to change, so it prefers old values.
func (w *wrapper) primaryKey(row sdk.Row) []byte {
	key := w.scratch[:0]
	for n, i := range w.key {
		if n > 0 {
			key = append(key, ',')
		}
		v := row.Values[i]
		if row.Old != nil && row.Old[i].Type() != sdk.TypeAbsent {
			v = row.Old[i]
		}
		for _, c := range v.Bytes() {
			if len(w.key) > 1 && (c == ',' || c == '\\') {
				key = append(key, '\\')
			}
			key = append(key, c)
		}
	}
	w.scratch = key
	return key
}

func appendClock(dst []byte, clock int64) []byte {
	if clock == 0 {
		return dst
	}
	if at := time.UnixMicro(clock).UTC(); at.Year() >= 1 && at.Year() <= 9999 {
		return at.AppendFormat(dst, clockLayout)
	}
	return strconv.AppendInt(dst, clock, 10)
}

func (w *wrapper) values(values []sdk.Value) {
	out := w.out
	for i, v := range values {
		out = append(append(out, '<'), w.names[i]...)
		if v.IsNull() || v.Type() != w.columns[i].Type {
			out = append(append(append(out, ` type="`...), v.Type().String()...), '"')
		}
		out = appendContent(out, w.names[i], base64Marker, v.Bytes(), v.Type() == sdk.TypeBytes)
	}
	w.out = out
}
