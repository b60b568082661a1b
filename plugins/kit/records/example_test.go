package records_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type settings struct {
	records.Settings
	Charset string `xflow:"charset" doc:"The charset of the files."`
}

func (s settings) Validate() error {
	return cmp.Or(charsets.Validate(s.Charset), s.Settings.Validate())
}

var parsePairs = sdk.NewParser(sdk.Info{Code: "pairs"}, func(_ context.Context, env *sdk.Env, s settings) (sdk.Parser, error) {
	return records.NewParser(env, s.Settings, s.cut), nil
})

func (s settings) cut(in *records.Input) ([]records.Sheet, error) {
	text, err := in.Text(s.Charset)
	if err != nil {
		return nil, err
	}
	return []records.Sheet{{
		Columns: []sdk.Column{{Name: "name", Type: sdk.TypeText}, {Name: "value", Type: sdk.TypeText}},
		Open: func(records.Position) (records.Reader, error) {
			r, err := text.Open(0)
			return &pairs{lines: bufio.NewScanner(r)}, err
		},
	}}, nil
}

// pairs reads lines of the form name=value.
type pairs struct {
	lines *bufio.Scanner
	line  int64
}

func (p *pairs) Next() (*records.Record, error) {
	if !p.lines.Scan() {
		return nil, cmp.Or(p.lines.Err(), io.EOF)
	}
	p.line++
	name, value, ok := bytes.Cut(p.lines.Bytes(), []byte("="))
	r := &records.Record{Line: p.line, Cells: []records.Cell{{Type: records.Bare, Text: name}, {Type: records.Bare, Text: value}}}
	if !ok {
		r.Fault = errors.New(`the line has no "="`)
	}
	return r, nil
}

func ExampleNewParser() {
	ctx := context.Background()
	env := &sdk.Env{Log: slog.Default(), SetAside: func(a sdk.Aside) error {
		fmt.Printf("line %d is set aside: %v\n", a.Row.Line, a.Reason)
		return nil
	}}
	parser, err := parsePairs.Open(ctx, env, []byte(`{"charset": "windows-1252", "types": {"value": "decimal"}}`))
	if err != nil {
		log.Fatal(err)
	}
	file := strings.NewReader("Gr\xf6\xdfe=7,5\nph\nflow=1.234\n")
	err = parser.(sdk.Parser).Parse(ctx, sdk.File{Name: "site.txt"}, io.NewSectionReader(file, 0, file.Size()), nil, func(rows *sdk.Rows, _ []byte) error {
		for _, row := range rows.All() {
			fmt.Printf("%s %s\n", row.Values[0].Bytes(), row.Values[1].Bytes())
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// line 2 is set aside: the line has no "="
	// Größe 7.5
	// flow 1234
}
