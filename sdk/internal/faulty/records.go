package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func numbers(from, to int64) *sdk.Rows {
	rows := &sdk.Rows{Table: sdk.Table{Name: "numbers", Columns: []sdk.Column{{Name: "n", Type: sdk.TypeInt}}}}
	for n := from; n < to; n++ {
		rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(n)}})
	}
	return rows
}

// A parser reads any file as the numbers below 6.
type parser string

func newParser(i sdk.Info) sdk.Service {
	return sdk.NewParser(i, func(context.Context, *sdk.Env, struct{}) (sdk.Parser, error) { return parser(i.Code), nil })
}

func (fault parser) Parse(_ context.Context, _ sdk.File, _ *io.SectionReader, from []byte, emit func(*sdk.Rows, []byte) error) error {
	if fault == "unbounded" {
		return emit(numbers(0, 6), nil)
	}
	for n, _ := strconv.ParseInt(string(from), 10, 64); n < 6; n++ {
		rows, next := numbers(n, n+1), n+1
		if fault == "malformed" {
			rows.Append(sdk.Row{Values: []sdk.Value{sdk.Raw(sdk.TypeInt, []byte("1,000"))}})
		}
		if fault == "cursor-early" {
			next++
		}
		if fault == "deaf" {
			time.Sleep(20 * time.Millisecond)
		}
		if err := emit(rows, fmt.Append(nil, next)); err != nil && fault == "deaf" {
			time.Sleep(time.Hour)
		} else if err != nil {
			return err
		}
	}
	return nil
}

type transform struct{}

func newTransform(i sdk.Info) sdk.Service {
	return sdk.NewTransform(i, func(context.Context, *sdk.Env, struct{}) (sdk.Transform, error) { return transform{}, nil })
}

func (transform) Apply(_ context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	return &sdk.Batch{Rows: slices.DeleteFunc(in.Rows, func(r *sdk.Rows) bool { return r.Len() == 0 })}, nil
}

type formatter struct{}

func newFormatter(i sdk.Info) sdk.Service {
	return sdk.NewFormatter(i, func(context.Context, *sdk.Env, struct{}) (sdk.Formatter, error) { return formatter{}, nil })
}

func (formatter) Format(_ context.Context, w io.Writer, _ sdk.Table, rows iter.Seq2[sdk.Row, error]) error {
	buffered := bufio.NewWriter(io.MultiWriter(w))
	for row := range rows {
		fmt.Fprintln(buffered, row.Values)
	}
	return nil
}

// A source gives the numbers below 4, until its file is removed.
type source struct {
	Path  sdk.Path `xflow:"path"`
	fault string
	env   *sdk.Env
	acked map[string]bool
}

func newSource(i sdk.Info) sdk.Service {
	return sdk.NewSource(i, func(_ context.Context, env *sdk.Env, s source) (sdk.Source, error) {
		s.fault, s.env, s.acked = i.Code, env, map[string]bool{}
		return s, nil
	})
}

func (s source) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if s.fault == "discards" && os.Remove(string(s.Path)) != nil {
		return nil //nolint:nilerr // it has nothing more to give
	}
	var n int64
	for entry := range s.env.State(ctx, "") {
		if s.fault != "stateless" {
			n, _ = strconv.ParseInt(string(entry.Value), 10, 64)
		}
	}
	for ; n < 4; n++ {
		next := fmt.Append(nil, n+1)
		if s.fault == "checkpoint-early" {
			next = fmt.Append(nil, n+2)
		}
		if err := emit(&sdk.Batch{Rows: []*sdk.Rows{numbers(n, n+1)}}, sdk.Checkpoint{State: map[string][]byte{"next": next}, Ack: next}); err != nil {
			return err
		}
	}
	return nil
}

func (s source) Ack(_ context.Context, token []byte) error {
	if s.fault == "ack-once" && s.acked[string(token)] {
		return fmt.Errorf("no message %s", token)
	}
	s.acked[string(token)] = true
	return nil
}

// A sink appends its records to a file.
type sink struct {
	Path  sdk.Path `xflow:"path,required"`
	fault string
	last  sdk.Mark
}

func newSink(i sdk.Info) sdk.Service {
	return sdk.NewSink(i, func(_ context.Context, _ *sdk.Env, s sink) (sdk.Sink, error) {
		s.fault = i.Code
		return &s, nil
	})
}

func (s *sink) Write(_ context.Context, m sdk.Mark, b *sdk.Batch) error {
	if s.fault == "buffers" || (s.fault == "forgets" && m == s.last) {
		return nil
	}
	if s.last = m; s.fault == "no-epochs" {
		stored, _ := os.ReadFile(string(s.Path) + ".seq")
		if seq, _ := strconv.ParseUint(string(stored), 10, 64); m.Seq <= seq {
			return nil
		}
		if err := os.WriteFile(string(s.Path)+".seq", fmt.Append(nil, m.Seq), 0o600); err != nil {
			return err
		}
	}
	text, _ := os.ReadFile(string(s.Path))
	for _, run := range b.Rows {
		text = fmt.Appendln(text, run.Collect())
	}
	return os.WriteFile(string(s.Path), text, 0o600)
}
