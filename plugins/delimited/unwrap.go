package delimited

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/internal/traits"
	"github.com/xflow-etl/xflow/sdk"
)

var operations = map[string]sdk.Op{"insert": sdk.OpInsert, "update": sdk.OpUpdate, "delete": sdk.OpDelete, "truncate": sdk.OpTruncate}

func (protocol) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) {
	r := reader{rest: src}
	if err := r.read(); err != nil {
		return nil, sdk.Bad(fmt.Errorf("delimited text, line %d: %w", r.number, err))
	}
	return traits.Finish(&r.batch), nil
}

type reader struct {
	rest, delimiter []byte
	number          int
	// line holds the fields of this line that are not yet taken, if more is set.
	line []byte
	more bool

	batch       sdk.Batch
	values, old []sdk.Value
}

func (r *reader) read() error {
	if err := r.header(); err != nil {
		return err
	}
	for {
		kind, err := r.nextLine()
		if err != nil {
			return err
		}
		switch string(kind) {
		case "end":
			if r.more || len(r.rest) > 0 {
				return errors.New("there is more after the end")
			}
			return nil
		case "part":
			err = r.part()
		case "table":
			rows := new(sdk.Rows)
			r.batch.Rows = append(r.batch.Rows, rows)
			err = r.traits(traits.Run(rows))
		default:
			err = r.ofTable(kind)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) header() error {
	r.number++
	line, rest, _ := bytes.Cut(r.rest, []byte("\n"))
	line, ok := bytes.CutPrefix(line, []byte(magic))
	if !ok {
		return fmt.Errorf("it does not start with %q", magic)
	}
	v, delimiter, _ := bytes.Cut(line, []byte(" "))
	if err := traits.CheckVersion(v); err != nil {
		return err
	}
	r.rest, r.delimiter = rest, delimiter
	return settings{Delimiter: string(delimiter)}.Validate()
}

// nextLine returns the first field of the next line.
func (r *reader) nextLine() ([]byte, error) {
	r.number++
	if r.line, r.rest, r.more = bytes.Cut(r.rest, []byte("\n")); !r.more {
		return nil, errors.New("it is cut short")
	}
	return r.field()
}

func (r *reader) field() (field []byte, err error) {
	if !r.more {
		return nil, errors.New("there are too few fields")
	}
	field, r.line, r.more = bytes.Cut(r.line, r.delimiter)
	return field, nil
}

func (r *reader) text() ([]byte, error) {
	field, err := r.field()
	if err != nil {
		return nil, err
	}
	return unescape(field)
}

func (r *reader) traits(list traits.List) error {
	for r.more {
		field, _ := r.field()
		name, field, _ := bytes.Cut(field, []byte("="))
		text, err := unescape(field)
		if err != nil {
			return err
		}
		if err := list.Set(string(name), string(text)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) part() error {
	p := sdk.Part{File: traits.NewFile()}
	if err := r.traits(traits.Part(&p)); err != nil {
		return err
	}
	kind, err := r.nextLine()
	if err != nil {
		return err
	}
	if p.Data, err = r.text(); string(kind) != "data" || r.more {
		return errors.New("a part is not followed by its data")
	}
	r.batch.Parts = append(r.batch.Parts, p)
	return err
}

// ofTable reads a line that belongs to the latest table.
func (r *reader) ofTable(kind []byte) error {
	if len(r.batch.Rows) == 0 {
		return fmt.Errorf("%.40q comes before any table", kind)
	}
	rows := r.batch.Rows[len(r.batch.Rows)-1]
	if _, ok := operations[string(kind)]; ok || string(kind) == "old" {
		return r.row(rows, kind)
	}
	list, err := traits.Add(rows, string(kind))
	if err != nil {
		return err
	}
	return r.traits(list)
}

func (r *reader) row(rows *sdk.Rows, kind []byte) (err error) {
	var row sdk.Row
	if string(kind) == "old" {
		if r.old, err = r.readValues(r.old, rows.Table.Columns); err != nil {
			return err
		}
		if kind, err = r.nextLine(); err != nil {
			return err
		}
		row.Old = r.old
	}
	var ok bool
	if row.Op, ok = operations[string(kind)]; !ok {
		return errors.New("old values are not followed by their record")
	}
	for _, n := range [...]*int64{&row.Line, &row.Number, &row.Version.Clock} {
		if field, _ := r.field(); len(field) > 0 {
			if *n, err = strconv.ParseInt(string(field), 10, 64); err != nil {
				return fmt.Errorf("%.40q is not a number", field)
			}
		}
	}
	node, err := r.text()
	if err != nil {
		return err
	}
	if r.values, err = r.readValues(r.values, rows.Table.Columns); err != nil {
		return err
	}
	row.Values, row.Version.Node = r.values, string(node)
	rows.Append(row)
	return nil
}

// readValues takes the rest of the line, reusing into. Its result is not nil.
func (r *reader) readValues(into []sdk.Value, columns []sdk.Column) ([]sdk.Value, error) {
	if into = into[:0]; into == nil {
		into = []sdk.Value{}
	}
	for i := range columns {
		field, err := r.field()
		if err != nil {
			return nil, err
		}
		v, err := readValue(field, columns[i].Type)
		if err != nil {
			return nil, fmt.Errorf("column %.80q: %w", columns[i].Name, err)
		}
		into = append(into, v)
	}
	if r.more {
		return nil, errors.New("there are too many fields")
	}
	return into, nil
}
