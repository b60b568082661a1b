package xml

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// A list is how the elements of one shape become a JSON array.
type list struct {
	// column counts from 1, among those of the record or the item that holds the list.
	column int
	// members are the columns of an item. With none, an item is a string.
	members []sdk.Column
	// cells is room for those of one item.
	cells []records.Cell
}

// item reads the element whose start is the latest token, and adds it to its list.
func (r *reader) item(s *shape) error {
	l := s.list
	outer := r.cells
	faultless := r.record.Fault == nil
	l.cells = appendNulls(l.cells[:0], max(len(l.members), 1))
	r.cells = l.cells
	err := r.element(s)
	r.cells = outer
	if err != nil {
		return err
	}
	cell := &outer[l.column-1]
	before := len(cell.Text)
	if cell.Type == sdk.TypeNull {
		*cell = records.Cell{Type: sdk.TypeJSON, Text: []byte("[")}
	} else {
		cell.Text[before-1] = ','
	}
	cell.Text = append(r.appendItem(cell.Text, s), ']')
	if faultless && r.record.Fault != nil {
		r.record.Column = l.column
	}
	r.listed += len(cell.Text) - before
	for _, c := range l.cells {
		if c.Type == sdk.TypeJSON {
			r.listed -= len(c.Text)
		}
	}
	if r.listed > sdk.MaxRecord {
		return records.AtLine(r.record.Line, records.ErrTooLong)
	}
	return nil
}

func appendNulls(cells []records.Cell, count int) []records.Cell {
	cells = slices.Grow(cells, count)
	for range count {
		cells = append(cells, records.Null)
	}
	return cells
}

// appendItem leaves out the members that are null.
func (r *reader) appendItem(dst []byte, s *shape) []byte {
	if len(s.list.members) == 0 {
		return r.appendValue(dst, s.list.cells[0], s)
	}
	dst = append(dst, '{')
	start := len(dst)
	for i, c := range s.list.cells {
		if c.Type == sdk.TypeNull {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = r.appendValue(dst, records.Cell{Text: []byte(s.list.members[i].Name)}, s)
		dst = r.appendValue(append(dst, ':'), c, s)
	}
	return append(dst, '}')
}

func (r *reader) appendValue(dst []byte, c records.Cell, s *shape) []byte {
	if c.Type == sdk.TypeNull {
		return append(dst, "null"...)
	}
	if c.Type == sdk.TypeJSON {
		return append(dst, c.Text...)
	}
	dst, err := jsontext.AppendQuote(dst, c.Text)
	if err != nil {
		r.fault(s, errors.New("the text is not UTF-8, so JSON cannot hold it"))
	}
	return dst
}
