package xml

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// codedName is the attribute of an element whose text is in base64, since XML
// cannot hold it. It is not the protocol's, which other documents use for bytes.
const codedName = "xflow.text"

type formatSettings struct {
	records.Output
	records.TextOutput
	Root    string `xflow:"root" default:"rows" doc:"The name of the root element."`
	Records string `xflow:"records" default:"row" doc:"The name of each record's element."`
}

func (s formatSettings) Validate() error { return cmp.Or(s.Output.Validate(), s.TextOutput.Validate()) }

// Format returns the formatter "xml".
func Format() sdk.Service {
	info := sdk.Info{Code: "xml", Summary: "Writes an XML document with an element for each record."}
	return sdk.NewFormatter(info, func(_ context.Context, env *sdk.Env, s formatSettings) (sdk.Formatter, error) {
		return records.NewFormatter(env, s.Output, func(w io.Writer, t sdk.Table) (records.Encoder, error) {
			text, err := s.NewWriter(w)
			if err != nil {
				return nil, err
			}
			e := &encoder{w: text, root: encodeName(s.Root), record: encodeName(s.Records), names: elementNames(t.Columns), nulls: s.Nulls}
			charset := strings.ToUpper(text.Charset.Name)
			if text.Charset.Wide() {
				charset = charset[:len("UTF-16")]
			}
			const head = "<?xml version=\"1.0\" encoding=\"%s\"?>\n<%s xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\n"
			return e, text.Frame(fmt.Appendf(nil, head, charset, e.root))
		}), nil
	})
}

type encoder struct {
	w            *records.TextWriter
	root, record string
	names, nulls []string
	line         []byte
}

func (e *encoder) Row(values []sdk.Value) error {
	line := append(append(append(e.line[:0], '<'), e.record...), '>')
	for i, v := range values {
		if v.Type() == sdk.TypeAbsent {
			continue
		} else if v.IsNull() && len(e.nulls) > 0 {
			v = sdk.Text(e.nulls[0])
		}
		if line = append(append(line, '<'), e.names[i]...); v.IsNull() {
			line = append(line, ` xsi:nil="true"/>`...)
		} else {
			line = appendContent(line, e.names[i], " "+codedName+`="base64"`, v.Bytes(), false)
		}
	}
	e.line = append(append(append(line, "</"...), e.record...), ">\n"...)
	return e.w.Put(e.line, values)
}

func (e *encoder) End() error { return e.w.Frame([]byte("</" + e.root + ">\n")) }
