package records

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// Output holds the settings of every formatter.
type Output struct {
	Types map[string]sdk.Type `xflow:"types" doc:"Types to convert columns to before they are written, by name."`
	Nulls []string            `xflow:"nulls" doc:"The first of these texts is written for null."`
	convert.Options
}

// Validate checks the options of conversion.
func (o Output) Validate() error {
	_, err := convert.New(o.Options)
	return err
}

// An Encoder writes one file.
type Encoder interface {
	// Row writes a record, whose text is UTF-8 and whose bytes are in base64. It leaves
	// values as they are. If it returns a [RowError] it has written nothing.
	Row(values []sdk.Value) error
	// End finishes the file.
	End() error
}

// A RowError refuses a row that a format cannot hold, which is then set aside.
type RowError struct {
	// Column counts from 1, and is 0 if no one column is at fault.
	Column int
	Cause  error
}

func (e *RowError) Error() string { return e.Cause.Error() }

// NewFormatter returns a formatter that begins each file by calling begin.
func NewFormatter(env *sdk.Env, o Output, begin func(io.Writer, sdk.Table) (Encoder, error)) sdk.Formatter {
	return &formatter{env: env, Output: o, begin: begin}
}

type formatter struct {
	env *sdk.Env
	Output
	begin func(io.Writer, sdk.Table) (Encoder, error)
	// settled holds the names in `types` that have matched a column, or have been warned of.
	settled sync.Map
}

func (f *formatter) Format(ctx context.Context, w io.Writer, t sdk.Table, rows iter.Seq2[sdk.Row, error]) error {
	p, err := f.prepare(t)
	if err != nil {
		return sdk.Invalid(err)
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	encoder, err := f.begin(buffer, p.table)
	if err != nil {
		return err
	}
	var refusal *RowError
	for row, err := range rows {
		if err != nil {
			return err
		}
		values, err := p.row(row.Op, row.Values)
		if err == nil {
			err = encoder.Row(values)
		}
		if err != nil && errors.As(err, &refusal) {
			a := sdk.Aside{Row: row, Reason: refusal.Cause}
			if refusal.Column > 0 {
				a.Column = t.Columns[refusal.Column-1].Name
			}
			err = f.env.SetAside(a)
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(ctx.Err(), encoder.End()); err != nil {
		return err
	}
	return buffer.Flush()
}

func (f *formatter) prepare(t sdk.Table) (p *preparer, err error) {
	p = &preparer{table: t}
	var missing []string
	if p.table.Columns, missing, err = retype(t.Columns, f.Types); err != nil {
		return nil, err
	}
	f.checkTypes(t, missing)
	for _, c := range p.table.Columns {
		p.targets = append(p.targets, f.Types[c.Name])
	}
	p.values = make([]sdk.Value, len(p.table.Columns))
	p.converter, err = convert.New(f.Options)
	return p, err
}

// checkTypes warns once of each name in `types` that has matched no column of any table so far.
func (f *formatter) checkTypes(t sdk.Table, missing []string) {
	if len(t.Columns) == 0 {
		return
	}
	for name := range f.Types {
		if _, settled := f.settled.LoadOrStore(name, true); !settled && slices.Contains(missing, name) {
			f.env.Log.Warn("types names a column that no table has had so far", "table", t.Name, "column", name)
		}
	}
}

// WarnOfEmpty returns a function that logs, once, that a row is all nulls.
func WarnOfEmpty(log *slog.Logger, t sdk.Table) func() {
	return sync.OnceFunc(func() {
		log.Warn("a row holds only nulls; to read it back, parse needs keep_empty = true", "table", t.Name)
	})
}
