package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

type parser struct {
	layout
	env *sdk.Env
}

func (p parser) Parse(_ context.Context, f sdk.File, r *io.SectionReader, from []byte, emit func(*sdk.Rows, []byte) error) error {
	// A cursor is the offset of the next line, and the number of the one before it.
	var offset, line int64
	if len(from) > 0 {
		if _, err := fmt.Sscan(string(from), &offset, &line); err != nil {
			return err
		}
	}
	lines := bufio.NewScanner(io.NewSectionReader(r, offset, f.Size-offset))
	lines.Buffer(nil, sdk.MaxRecord)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, text, err := bufio.ScanLines(data, atEOF)
		offset += int64(n)
		return n, text, err
	})
	rows := &sdk.Rows{Table: p.table(f)}
	for lines.Scan() {
		line++
		if err := p.add(rows, line, lines.Text()); err != nil {
			return err
		}
		if p.env.Batch.Full(rows) || line%int64(p.env.Batch.Rows) == 0 {
			if err := emit(rows, fmt.Append(nil, offset, line)); err != nil {
				return err
			}
			rows.Reset()
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = sdk.Bad(fmt.Errorf("line %d has no end", line+1))
	}
	return cmp.Or(emit(rows, fmt.Append(nil, offset, line)), err)
}

// add appends a line's record, or sets it aside so that the rest can go on.
func (p parser) add(rows *sdk.Rows, line int64, text string) error {
	if line == 1 {
		text = strings.TrimPrefix(text, "\ufeff")
	}
	if text == "" {
		return nil
	}
	row := sdk.Row{Line: line, Number: line}
	fault := sdk.Aside{Rows: rows}
	if !utf8.ValidString(text) {
		fault.Reason = errors.New("the line is not UTF-8")
	}
	for i, field := range p.cut(text) {
		c := rows.Table.Columns[i]
		value := sdk.Raw(c.Type, []byte(field))
		if field == "" {
			value = sdk.Null()
		} else if err := value.Check(); err != nil {
			value, fault.Column, fault.Reason = sdk.Text(field), c.Name, err
		}
		row.Values = append(row.Values, value)
	}
	if fault.Row = row; fault.Reason != nil {
		return p.env.SetAside(fault)
	}
	rows.Append(row)
	return nil
}

// cut returns a line's fields without their padding. The last takes all that is left.
func (l layout) cut(text string) []string {
	fields := make([]string, len(l.Widths))
	for i, width := range l.Widths {
		end := 0
		for n := 0; end < len(text) && (n < width || i == len(fields)-1); n++ {
			_, size := utf8.DecodeRuneInString(text[end:])
			end += size
		}
		fields[i], text = strings.Trim(text[:end], " "), text[end:]
	}
	return fields
}

func (l layout) table(f sdk.File) sdk.Table {
	t := sdk.Table{Name: strings.TrimSuffix(path.Base(f.Name), path.Ext(f.Name))}
	for _, name := range l.Columns {
		t.Columns = append(t.Columns, sdk.Column{Name: name, Type: cmp.Or(l.Types[name], sdk.TypeText)})
	}
	return t
}
