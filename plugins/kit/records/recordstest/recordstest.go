// Package recordstest holds the checks that every parser and formatter must pass.
package recordstest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A Result is all that a parser made of a file.
type Result struct {
	Table sdk.Table
	Rows  []sdk.Row
	Aside []sdk.Aside
	Err   error

	// events has a line for each row and item set aside, and stops the place of each cursor among them.
	events []string
	stops  []stop
}

type stop struct {
	cursor []byte
	events int
}

// String gives the columns, a line for each row and each item set aside, and any refusal.
func (r Result) String() string {
	var lines, columns []string
	for _, c := range r.Table.Columns {
		columns = append(columns, c.Name+":"+c.Type.String())
	}
	if len(columns) > 0 {
		lines = append(lines, strings.Join(columns, " "))
	}
	for _, row := range r.Rows {
		lines = append(lines, sdktest.Show(row.Values))
	}
	for _, a := range r.Aside {
		lines = append(lines, fmt.Sprintf("aside line %d [%s] %s: %v", a.Row.Line, a.Column, sdktest.Show(a.Row.Values), a.Reason))
	}
	if r.Err != nil {
		lines = append(lines, "refused: "+r.Err.Error())
	}
	return strings.Join(lines, "\n")
}

func open[T any](t testing.TB, s sdk.Service, settings sdktest.Settings) (*sdktest.Host, T) {
	t.Helper()
	h := sdktest.NewHost(t)
	h.Env.Log = slog.New(slog.DiscardHandler)
	instance, err := sdktest.Open[T](h, s, settings)
	if err != nil {
		t.Fatal(err)
	}
	return h, instance
}

// Once parses a file named in/sample.dat.
func Once(t testing.TB, s sdk.Service, settings sdktest.Settings, data []byte) Result {
	t.Helper()
	h, p := open[sdk.Parser](t, s, settings)
	return parse(t, h, p, data, nil)
}

func parse(t testing.TB, h *sdktest.Host, p sdk.Parser, data, from []byte) (r Result) {
	t.Helper()
	h.Aside = nil
	note := func(sheet string, row sdk.Row) {
		r.events = append(r.events, fmt.Sprintf("%09d %s line %d %s", row.Number, sheet, row.Line, sdktest.Show(row.Values)))
	}
	file := sdk.File{Name: "in/sample.dat", Size: int64(len(data))}
	r.Err = p.Parse(t.Context(), file, io.NewSectionReader(bytes.NewReader(data), 0, file.Size), from, func(rows *sdk.Rows, next []byte) error {
		if limits := h.Env.Batch; rows.Len() > limits.Rows || (rows.Len() > 1 && rows.Size() > limits.Bytes) {
			t.Errorf("a run of %d rows and %d bytes passes %+v", rows.Len(), rows.Size(), limits)
		}
		r.Table = rows.Table
		for _, row := range rows.All() {
			for _, v := range row.Values {
				if err := v.Check(); err != nil {
					t.Error(err)
				}
			}
			r.Rows = append(r.Rows, row.Clone())
			note(rows.Sheet, row)
		}
		for _, a := range h.Aside {
			note(a.Rows.Sheet, a.Row)
		}
		r.Aside, h.Aside = append(r.Aside, h.Aside...), nil
		r.stops = append(r.stops, stop{slices.Clone(next), len(r.events)})
		return nil
	})
	if r.Err != nil && !errors.Is(r.Err, sdk.ErrBad) {
		t.Fatalf("the error does not blame the file: %v", r.Err)
	} else if len(h.Aside) > 0 {
		t.Fatalf("%d items were set aside after the last cursor", len(h.Aside))
	}
	slices.Sort(r.events)
	return r
}

// Parse is [Once], and checks that the size of runs changes nothing, and that
// resuming from each cursor gives just the rest.
func Parse(t testing.TB, s sdk.Service, settings sdktest.Settings, data []byte) Result {
	t.Helper()
	h, p := open[sdk.Parser](t, s, settings)
	whole := parse(t, h, p, data, nil)
	h.Env.Batch.Rows = 1 + len(whole.events)/8
	small := parse(t, h, p, data, nil)
	if small.String() != whole.String() {
		t.Fatalf("small runs give\n%s\nbut one run gives\n%s", small, whole)
	}
	for _, at := range small.stops {
		if rest := parse(t, h, p, data, at.cursor); !slices.Equal(rest.events, whole.events[at.events:]) || (rest.Err == nil) != (whole.Err == nil) {
			t.Fatalf("from %s: got %q and %v, want %q and %v", at.cursor, rest.events, rest.Err, whole.events[at.events:], whole.Err)
		}
	}
	return whole
}

// Retry gives a parser what was set aside.
func Retry(t testing.TB, s sdk.Service, settings sdktest.Settings, aside []sdk.Aside) (r Result) {
	t.Helper()
	h, transform := open[sdk.Transform](t, s, settings)
	in := &sdk.Batch{}
	for _, a := range aside {
		rows := a.Rows.Like()
		rows.Append(a.Row)
		in.Rows = append(in.Rows, rows)
	}
	out, err := transform.Apply(t.Context(), in)
	if err != nil || len(out.Rows) != len(in.Rows) {
		t.Fatalf("Apply must return every run: %v", err)
	}
	for _, rows := range out.Rows {
		r.Table, r.Rows = rows.Table, append(r.Rows, rows.Collect()...)
	}
	r.Aside = h.Aside
	return r
}

// Format writes rows, and returns the file and what was set aside.
func Format(t testing.TB, s sdk.Service, settings sdktest.Settings, table sdk.Table, rows ...sdk.Row) ([]byte, []sdk.Aside) {
	t.Helper()
	h, f := open[sdk.Formatter](t, s, settings)
	var out bytes.Buffer
	err := f.Format(t.Context(), &out, table, func(yield func(sdk.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), h.Aside
}

// A Case is a file, and its [Result] as a string.
type Case struct {
	Name     string
	Settings sdktest.Settings
	File     string
	Want     string
}

// Run checks cases with [Parse].
func Run(t *testing.T, s sdk.Service, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if got := Parse(t, s, c.Settings, []byte(c.File)).String(); got != c.Want {
				t.Errorf("got\n%s\nwant\n%s", got, c.Want)
			}
		})
	}
}

// Types returns settings from pairs of a column's name and its type.
func Types(pairs ...string) sdktest.Settings {
	types := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		types[pair[0]] = pair[1]
	}
	return sdktest.Settings{"types": types}
}

// With returns a copy of settings, with one more.
func With(s sdktest.Settings, name string, value any) sdktest.Settings {
	more := sdktest.Settings{name: value}
	maps.Copy(more, s)
	return more
}
