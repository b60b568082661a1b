package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

type formatter struct {
	layout
	env *sdk.Env
}

func (f formatter) Format(_ context.Context, w io.Writer, t sdk.Table, rows iter.Seq2[sdk.Row, error]) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		line, err := f.line(t, row)
		if errors.Is(err, sdk.ErrBad) {
			err = f.env.SetAside(sdk.Aside{Row: row, Reason: err})
		} else if err == nil {
			_, err = fmt.Fprintln(w, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// line refuses a value that would not read back, rather than cut it to fit.
func (l layout) line(t sdk.Table, row sdk.Row) (line string, err error) {
	if row.Op != sdk.OpInsert {
		return "", sdk.Bad(fmt.Errorf("a fixed-width file cannot say %q", row.Op))
	}
	for i, name := range l.Columns {
		at := t.Index(name)
		if at < 0 {
			return "", sdk.Invalid(fmt.Errorf("columns: table %q has no column %q", t.Name, name))
		}
		text := row.Values[at].String()
		if utf8.RuneCountInString(text) > l.Widths[i] || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\n") || strings.Trim(text, " ") != text {
			return "", sdk.Bad(fmt.Errorf("column %q does not fit a field of %d characters", name, l.Widths[i]))
		}
		line += fmt.Sprintf("%-*s", l.Widths[i], text)
	}
	return line, nil
}
