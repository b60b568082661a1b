package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/sdk"
)

// attributeServices give attributes, show them, and in between know nothing of them, as
// the services of the first release do.
func attributeServices() []sdk.Service {
	return []sdk.Service{
		sdk.NewSource(sdk.Info{Code: "tagged"}, func(_ context.Context, env *sdk.Env, s tagged) (sdk.Source, error) {
			s.env = env
			return s, nil
		}),
		sdk.NewProtocol(sdk.Info{Code: "forgetful"}, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) { return forgetful{}, nil }),
		sdk.NewTransform(sdk.Info{Code: "forgetful"}, func(_ context.Context, env *sdk.Env, s forgetful) (sdk.Transform, error) {
			s.env = env
			return s, nil
		}),
		sdk.NewParser(sdk.Info{Code: "forgetful"}, func(_ context.Context, env *sdk.Env, s forgetful) (sdk.Parser, error) {
			s.env = env
			return s, nil
		}),
		sdk.NewFormatter(sdk.Info{Code: "forgetful"}, func(_ context.Context, env *sdk.Env, s forgetful) (sdk.Formatter, error) {
			s.env = env
			return s, nil
		}),
		sdk.NewSink(sdk.Info{Code: "tags"}, func(_ context.Context, _ *sdk.Env, s tags) (sdk.Sink, error) { return s, nil }),
	}
}

// tagged emits, once, a file of the records 1 to 3 in a run each. All has an attribute.
type tagged struct {
	Name string `xflow:"name,required"`
	// Unparsed has it emit only the file, with no records.
	Unparsed bool `xflow:"unparsed"`
	env      *sdk.Env
}

func (s tagged) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	for _, err := range s.env.State(ctx, "") {
		return err
	}
	tag := func(value string) sdk.Attributes { return sdk.Attributes{}.With(s.Name, value) }
	var b sdk.Batch
	for n := int64(1); n <= 3; n++ {
		run := &sdk.Rows{
			Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "n", Type: sdk.TypeInt, Attributes: tag("column")}}, Attributes: tag("table")},
			File:  &sdk.File{ID: "1", Name: "t.csv", Attributes: tag("file")},
			First: n == 1, Last: n == 3, Attributes: tag(fmt.Sprint("run", n)),
		}
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(n)}, Line: n, Number: n})
		b.Rows = append(b.Rows, run)
	}
	if s.Unparsed {
		b = sdk.Batch{Parts: []sdk.Part{{File: *b.Rows[0].File, Last: true}}}
	}
	return emit(&b, sdk.Checkpoint{State: map[string][]byte{"sent": {1}}})
}

// forgetful drops every attribute. As a transform it sets aside the records above a number.
type forgetful struct {
	Most int64 `xflow:"most" default:"3"`
	env  *sdk.Env
}

func forget(b *sdk.Batch) {
	var none sdk.Attributes
	for _, run := range b.Rows {
		run.Attributes, run.Table.Attributes = none, none
		if run.File != nil {
			run.File.Attributes = none
		}
		for i := range run.Table.Columns {
			run.Table.Columns[i].Attributes = none
		}
	}
}

func (forgetful) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	forget(b)
	_, err := b.WriteTo(dst)
	return err
}

func (forgetful) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) { return sdk.ReadBatch(src) }

func (s forgetful) Apply(_ context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	s.env.Log.Info("applying", "data_dir", filepath.ToSlash(s.env.DataDir))
	forget(in)
	out := &sdk.Batch{}
	for _, run := range in.Rows {
		kept := run.Like()
		for _, row := range run.All() {
			if row.Number <= s.Most {
				kept.Append(row)
			} else if err := s.env.SetAside(sdk.Aside{Rows: run, Row: row, Reason: errors.New("too high")}); err != nil {
				return nil, err
			}
		}
		out.Rows = append(out.Rows, kept)
	}
	return out, nil
}

// Parse sets aside the record 3, whatever the file holds.
func (s forgetful) Parse(_ context.Context, f sdk.File, _ *io.SectionReader, _ []byte, emit func(*sdk.Rows, []byte) error) error {
	run := &sdk.Rows{Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "n", Type: sdk.TypeInt}}}, File: &sdk.File{ID: f.ID, Name: f.Name}}
	row := sdk.Row{Values: []sdk.Value{sdk.Int(3)}, Line: 3, Number: 3}
	if err := s.env.SetAside(sdk.Aside{Rows: run, Row: row, Reason: errors.New("too high")}); err != nil {
		return err
	}
	return emit(run, nil)
}

// Format writes nothing. It takes the records for those of tagged.
func (s forgetful) Format(_ context.Context, _ io.Writer, t sdk.Table, rows iter.Seq2[sdk.Row, error]) error {
	run := &sdk.Rows{Table: t, File: &sdk.File{ID: "1", Name: "t.csv"}}
	for row, err := range rows {
		if err == nil && row.Number > s.Most {
			err = s.env.SetAside(sdk.Aside{Rows: run, Row: row, Reason: errors.New("too high")})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tags writes the attributes that each record comes with to a file named by its number. It takes files too.
type tags struct {
	Path sdk.Path `xflow:"path,required"`
}

func (s tags) Write(_ context.Context, _ sdk.Mark, b *sdk.Batch) error {
	shown := map[string]string{}
	for _, p := range b.Parts {
		shown[p.File.Name] = p.File.Attributes.String()
	}
	for _, run := range b.Rows {
		for _, row := range run.All() {
			shown[fmt.Sprint(row.Number)] = fmt.Sprint(run.File.Attributes, run.Attributes, run.Table.Attributes, run.Table.Columns[0].Attributes)
		}
	}
	for name, text := range shown {
		if err := os.WriteFile(filepath.Join(string(s.Path), name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
