package grid

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// A Shape says how a format treats rows that do not fit the header.
type Shape struct {
	// Sparse is set if a row may lack its last cells, which are then null.
	Sparse bool
	// Joiner goes between cells that have no column, which are set aside in the last one.
	Joiner string
}

// body reads the rows below a header, and fits them to its columns.
type body struct {
	records.Reader
	Shape
	// after is the line of the last row above the records.
	after int64
	// first is the position of the first column among a row's cells.
	first, width int
	keepEmpty    bool
	fitted       records.Record
}

func (b *body) Next() (*records.Record, error) {
	for {
		r, err := b.Reader.Next()
		switch {
		case err != nil:
			return nil, err
		case r.Line <= b.after:
		case r.Fault == nil && isBlank(r.Cells) && (!b.keepEmpty || (!b.Sparse && len(r.Cells) < b.width)):
		case len(r.Cells) == b.width && b.first == 0:
			return r, nil
		default:
			return b.fit(r), nil
		}
	}
}

func (b *body) fit(r *records.Record) *records.Record {
	start, end := min(b.first, len(r.Cells)), min(b.first+b.width, len(r.Cells))
	cells := b.fitted.Cells[:0]
	cells = append(cells, r.Cells[start:end]...)
	b.fitted = *r
	f := &b.fitted
	f.Column -= start
	if f.Column < 0 || f.Column > b.width {
		f.Column = 0
	}
	short := len(cells) < b.width
	for len(cells) < b.width {
		cells = append(cells, records.Null)
	}
	filled := func(c records.Cell) bool { return !isEmpty(c) }
	var fault error
	if short && !b.Sparse {
		fault = fmt.Errorf("the row has only %d of the header's %d fields; pad = true fills such rows with nulls", len(r.Cells), b.first+b.width)
	}
	if slices.ContainsFunc(r.Cells[:start], filled) {
		fault, cells[0] = errStray, b.join(append(slices.Clone(r.Cells[:start]), cells[0]))
	}
	if slices.ContainsFunc(r.Cells[end:], filled) {
		fault = fmt.Errorf("the row has %d fields, but the header has %d", len(r.Cells), b.first+b.width)
		if b.width == 1 {
			fault = fmt.Errorf("%w; set header_line if that is a title, or delimiter if this is one value", fault)
		}
		cells[b.width-1] = b.join(append([]records.Cell{cells[b.width-1]}, r.Cells[end:]...))
	}
	f.Cells = cells
	if f.Fault == nil {
		f.Fault = fault
	}
	return f
}

var errStray = errors.New("the row has a value to the left of the header's first column")

func (b *body) join(cells []records.Cell) records.Cell {
	texts := make([][]byte, len(cells))
	for i, c := range cells {
		texts[i] = c.Text
	}
	return records.Cell{Text: bytes.Join(texts, []byte(b.Joiner))}
}
