// Package json holds the parsers and the formatters named "json" and "jsonl".
// docs/files.md describes them.
package json

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

type lineSettings struct {
	records.Settings
	Charset string `xflow:"charset" doc:"The charset of files that have no byte-order mark, such as utf-8, gbk or windows-1250. Without it, one that is not UTF-8 is guessed with a warning, or set aside."`
}

func (s lineSettings) Validate() error {
	return cmp.Or(charsets.Validate(s.Charset), s.Settings.Validate())
}

type documentSettings struct {
	lineSettings
	Records string `xflow:"records" doc:"The member that holds the array of records, such as \"data.items\", or \".\" for the document itself."`
}

// ParseLines returns the parser "jsonl".
func ParseLines() sdk.Service {
	info := sdk.Info{Code: "jsonl", Summary: "Reads a JSON object from each line."}
	return sdk.NewParser(info, func(_ context.Context, env *sdk.Env, s lineSettings) (sdk.Parser, error) {
		return records.NewParser(env, s.Settings, func(in *records.Input) ([]records.Sheet, error) {
			text, err := in.Text(s.Charset)
			if err != nil {
				return nil, err
			}
			return s.survey(text, func(r io.Reader, from records.Position) splitter {
				return &lines{Window: bounded.Window{Source: r, Offset: from.Offset}, line: from.Line}
			})
		}), nil
	})
}

// Parse returns the parser "json".
func Parse() sdk.Service {
	info := sdk.Info{Code: "json", Summary: "Reads a JSON array of objects."}
	return sdk.NewParser(info, func(_ context.Context, env *sdk.Env, s documentSettings) (sdk.Parser, error) {
		return records.NewParser(env, s.Settings, func(in *records.Input) ([]records.Sheet, error) {
			text, err := in.Text(s.Charset)
			if err != nil {
				return nil, err
			}
			path, err := findRecords(text, s.Records)
			if err != nil {
				return nil, err
			}
			return s.survey(text, func(r io.Reader, _ records.Position) splitter { return newDocument(r, path) })
		}), nil
	})
}

// A splitter cuts a file into the texts of its records.
type splitter interface {
	// next fills in r's place, and returns a text that lasts until the next.
	next(r *records.Record) ([]byte, error)
}

// survey reads the whole file for its columns, since any record may bring a new
// one, and every run must have them all.
func (s lineSettings) survey(text *charsets.Text, split func(io.Reader, records.Position) splitter) ([]records.Sheet, error) {
	members := &members{settings: s.Settings, index: map[string]int{}}
	open := func(from records.Position) (records.Reader, error) {
		r, err := text.Open(from.Offset)
		return &objects{splitter: split(r, from), members: members}, err
	}
	reader, err := open(records.Position{})
	var inferred records.Inference
	var first error
	sound := false
	for err == nil {
		var r *records.Record
		if r, err = reader.Next(); err == nil && r.Fault == nil {
			inferred.Add(r.Cells)
			sound = true
		} else if err == nil && first == nil {
			first = records.AtLine(r.Line, r.Fault)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	} else if first != nil && (!sound || len(members.names) == 0) {
		return nil, fmt.Errorf(`%w, and no record is sound; parse "jsonl" reads an object a line, and parse "json" an array of them`, first)
	}
	sheet := records.Sheet{Open: open, Dialect: text.Charset.Name}
	for i, name := range members.names {
		sheet.Columns = append(sheet.Columns, sdk.Column{Name: name, Type: inferred.Type(i)})
	}
	// A column of JSON that is null throughout leaves no member in the file.
	for _, name := range s.Missing(sheet.Columns) {
		if s.Types[name] == sdk.TypeJSON {
			if _, err := members.find([]byte(name), 0); err != nil {
				return nil, err
			}
			sheet.Columns = append(sheet.Columns, sdk.Column{Name: name})
		}
	}
	return []records.Sheet{sheet}, nil
}
