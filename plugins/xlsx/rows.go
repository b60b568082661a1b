package xlsx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// rows reads a worksheet. A record's line is its row's number.
type rows struct {
	*stream
	book   *book
	tab    tab
	record records.Record
	// kept holds the text of the row's cells, and value is its end: that of the cell being read.
	kept, value []byte
	// ended is set once the rows' parent element has closed.
	ended bool
	// shown says how each column, from 0, is read.
	shown  []showing
	filler filler
}

func (b *book) rows(w worksheet) (*rows, error) {
	s, err := b.open(w.part)
	return &rows{stream: s, book: b, tab: tab{budget: &b.budget, part: w.part}}, err
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name && a.Name.Space == "" {
			return a.Value
		}
	}
	return ""
}

func (r *rows) Next() (*records.Record, error) {
	// This reads on to the end of the part, where its checksum is checked.
	for {
		r.limited.Reset()
		token, err := r.RawToken()
		if errors.Is(err, io.EOF) && r.ended {
			r.close()
			return nil, io.EOF
		} else if err != nil {
			return nil, records.AtLine(r.record.Line+1, damaged(err))
		}
		switch t := token.(type) {
		case xml.EndElement:
			r.ended = r.ended || t.Name.Local == "sheetData" || t.Name.Local == "worksheet"
		case xml.StartElement:
			if t.Name.Local != "row" || r.ended {
				continue
			}
			line, _ := strconv.ParseInt(attribute(t, "r"), 10, 32)
			r.record = records.Record{Cells: r.record.Cells[:0], Line: max(line, r.record.Line+1)}
			err := r.row()
			if err == nil {
				err = r.fill()
			}
			if err != nil {
				return nil, records.AtLine(r.record.Line, err)
			}
			return &r.record, nil
		}
	}
}

func (r *rows) row() error {
	r.kept = r.kept[:0]
	r.tab.nextRow()
	for {
		token, err := r.RawToken()
		if err != nil {
			return damaged(err)
		}
		switch t := token.(type) {
		case xml.EndElement:
			if t.Name.Local == "row" {
				return nil
			}
		case xml.StartElement:
			if t.Name.Local == "c" {
				err = r.cell(t)
			}
		}
		if err != nil {
			return err
		} else if len(r.kept) > sdk.MaxRecord {
			return records.ErrTooLong
		}
	}
}

// fill counts the text that merged cells repeat as it counts shared text.
func (r *rows) fill() error {
	if len(r.filler.ahead)+len(r.filler.open) == 0 {
		return nil
	}
	added, err := r.filler.fill(&r.record)
	if err != nil {
		return err
	}
	return r.tab.cite(added)
}

// columnOf returns the column of a reference such as AB12, from 1.
func columnOf(reference string) (n int) {
	for i := 0; i < len(reference) && (reference[i]|0x20)-'a' < 26 && n <= records.MaxColumns; i++ {
		n = n*26 + int((reference[i]|0x20)-'a') + 1
	}
	return n
}

func (r *rows) cell(start xml.StartElement) error {
	record := &r.record
	column := cmp.Or(columnOf(attribute(start, "r")), len(record.Cells)+1)
	if column > records.MaxColumns {
		return records.ErrTooWide
	} else if column <= len(record.Cells) {
		return damaged(errors.New("the cells of a row are out of order"))
	}
	for len(record.Cells) < column {
		record.Cells = append(record.Cells, records.Null)
	}
	found, formula, err := r.content()
	if err != nil {
		return err
	}
	kind := attribute(start, "t")
	textual := kind == "inlineStr" || kind == "str"
	var fault error
	switch {
	case found && (textual || len(r.value) > 0):
		var l look
		if style, _ := strconv.Atoi(attribute(start, "s")); style >= 0 && style < len(r.book.styles) {
			l = r.book.styles[style]
		}
		if kind == "s" {
			record.Cells[column-1], err = r.shared()
		} else {
			record.Cells[column-1], fault = r.typed(kind, l, formula)
		}
		if fault == nil && column <= len(r.shown) && r.shown[column-1] != showNone {
			record.Cells[column-1] = r.show(record.Cells[column-1], l, r.shown[column-1])
		}
	case formula:
		fault = errors.New("the cell has a formula with no stored result: open the workbook in a spreadsheet and save it")
	}
	if fault != nil && record.Fault == nil {
		record.Fault, record.Column = fault, column
	}
	return err
}

// content reads the rest of a cell, and leaves its value, if it has one, in r.value.
func (r *rows) content() (found, formula bool, err error) {
	from := len(r.kept)
	for err == nil {
		token, failed := r.RawToken()
		switch t := token.(type) {
		case xml.EndElement:
			if t.Name.Local == "c" {
				return found, formula, nil
			}
		case xml.StartElement:
			if formula = formula || t.Name.Local == "f"; t.Name.Local == "v" || t.Name.Local == "is" {
				found = true
				if r.kept, err = r.text(r.kept[:from], t.Name.Local == "v"); err == nil {
					r.value = r.kept[from:]
				}
			}
		case nil:
			err = damaged(failed)
		}
	}
	return false, false, err
}

// shared makes a cell of the shared text whose number is r.value.
func (r *rows) shared() (records.Cell, error) {
	offset, size, err := r.book.strings.find(bytes.TrimSpace(r.value))
	if err != nil {
		return records.Null, err
	}
	from := len(r.kept) - len(r.value)
	if from+size > sdk.MaxRecord {
		return records.Null, records.ErrTooLong
	}
	if err := r.tab.cite(size); err != nil {
		return records.Null, err
	}
	r.kept, err = r.book.strings.texts.appendRange(r.kept[:from], offset, size)
	if err != nil {
		return records.Null, err
	}
	return records.Cell{Text: r.kept[from:]}, nil
}

// typed makes a cell of r.value. With a fault, the cell has the text as it stands.
func (r *rows) typed(kind string, l look, formula bool) (cell records.Cell, fault error) {
	from := len(r.kept)
	switch kind {
	case "", "n":
		stored := bytes.TrimSpace(r.value)
		if formula && !l.day && !l.clock {
			stored = withoutNoise(stored)
		}
		cell.Type, r.kept, fault = r.book.number(r.kept, stored, l)
	case "b":
		cell.Type, r.kept = sdk.TypeBool, strconv.AppendBool(r.kept, string(r.value) == "1" || bytes.EqualFold(r.value, []byte("true")))
	case "e":
		if records.IsNull(r.book.nulls, r.value) {
			return records.Null, nil
		}
		fault = fmt.Errorf("the cell holds the error %.20s; list it in nulls to read it as null", r.value)
		fallthrough
	default:
		from -= len(r.value)
	}
	cell.Text = r.kept[from:]
	return cell, fault
}
