package xlsx

import (
	"bytes"
	"errors"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/grid"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// A view is a worksheet as the settings have it read.
type view struct {
	book *book
	worksheet
	// merges are the ranges to fill, and shown marks the columns to read as they are shown.
	merges []merge
	shown  []showing
}

func (v *view) open(records.Position) (records.Reader, error) {
	r, err := v.book.rows(v.worksheet)
	r.filler.ahead, r.shown = v.merges, v.shown
	return r, err
}

// fillMerged has merged cells filled from now on, and fills those of top. The header was
// found without them, since a merged title would look like a row of names.
func (v *view) fillMerged(top *grid.Top) (err error) {
	if v.merges, err = v.book.merges(v.worksheet); err != nil {
		return err
	}
	top.Filled = true
	f := filler{ahead: v.merges}
	for i := range top.Rows {
		if _, err := f.fill(&top.Rows[i]); err != nil {
			return records.AtLine(top.Rows[i].Line, err)
		}
	}
	return nil
}

// widen gives a row as many cells as the widest has. A sheet leaves out empty cells,
// so the first row does not show how many columns there are.
func (v *view) widen(first *records.Record) error {
	reader, err := v.open(records.Position{})
	if err != nil {
		return err
	}
	for {
		r, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		width := len(r.Cells)
		for width > 0 && len(bytes.TrimSpace(r.Cells[width-1].Text)) == 0 {
			width--
		}
		for r.Line > first.Line && len(first.Cells) < width {
			first.Cells = append(first.Cells, records.Null)
		}
	}
}
