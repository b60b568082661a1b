// Package xlsx holds the parser and the formatter named "xlsx". docs/files.md describes them.
//
// Both work on the workbook's XML as a stream. excelize, which checks them in
// the tests, holds a whole workbook in memory, and its row reader gives only
// text, so that the number 45292, the text "45292" and a date look alike.
package xlsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/grid"
	sheetnames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// allSheets cannot be the name of one.
const allSheets = "*"

type parseSettings struct {
	records.Settings
	grid.Layout
	Sheet       string   `xflow:"sheet" doc:"The sheet to read, or \"*\" for each one that is not hidden. Needed only where several could be meant."`
	Merged      string   `xflow:"merged" default:"first" choices:"first,fill" doc:"Which of merged cells have the value: the first, or with \"fill\" all of them."`
	AsShown     bool     `xflow:"as_shown" doc:"Read a number or a date in a column that types makes text as the spreadsheet shows it, such as 00042. Otherwise it is read as it is stored."`
	MaxUnpacked sdk.Size `xflow:"max_unpacked" default:"2147483648" doc:"The most that a workbook may hold once it is unpacked, and its shared texts are written out."`
}

func (s parseSettings) Validate() error { return cmp.Or(s.Settings.Validate(), s.Layout.Validate()) }

// Parse returns the parser "xlsx".
func Parse() sdk.Service {
	info := sdk.Info{Code: "xlsx", Summary: "Reads the sheets of an Excel workbook."}
	return sdk.NewParser(info, func(_ context.Context, env *sdk.Env, s parseSettings) (sdk.Parser, error) {
		return records.NewParser(env, s.Settings, s.cut), nil
	})
}

// A candidate is a sheet that has rows.
type candidate struct {
	worksheet
	// matches counts the names of its header that the settings have.
	matches int
}

func (s parseSettings) cut(in *records.Input) ([]records.Sheet, error) {
	b, err := openBook(in, int64(s.MaxUnpacked))
	if err != nil {
		return nil, err
	}
	b.nulls = s.Nulls
	chosen, err := s.choose(b)
	if err != nil || len(chosen) == 0 {
		return []records.Sheet{{}}, err
	}
	var sheets []records.Sheet
	headers := 0
	for _, c := range chosen {
		sheet, err := s.describe(b, c.worksheet)
		if err != nil {
			return nil, records.InSheet(c.Name, err)
		}
		headers += headerSize(sheet)
		if len(sheets) > 0 && headers > sdk.MaxRecord {
			return nil, fmt.Errorf("the sheets' headers together are longer than the limit of %s: set sheet to one of them", size(sdk.MaxRecord))
		}
		if sheet.Name = c.Name; s.Sheet == allSheets {
			sheet.Table = c.Name
		}
		sheets = append(sheets, sheet)
	}
	return sheets, nil
}

// headerSize is about the memory that a sheet's columns take.
func headerSize(sheet records.Sheet) (size int) {
	const perColumn = 128
	for _, c := range sheet.Columns {
		size += perColumn + len(c.Name)
	}
	return size
}

// top reads a sheet's first rows. They may be large, so they are not kept for every sheet.
func (s parseSettings) top(b *book, w worksheet) (*grid.Top, error) {
	reader, err := b.rows(w)
	if err != nil {
		return nil, err
	}
	defer reader.close()
	return s.Top(reader, s.Settings)
}

// describe finds a sheet's columns and their types.
func (s parseSettings) describe(b *book, w worksheet) (records.Sheet, error) {
	top, err := s.top(b, w)
	if err != nil {
		return records.Sheet{}, err
	}
	v := &view{book: b, worksheet: w}
	if s.Merged == "fill" {
		if err := v.fillMerged(top); err != nil {
			return records.Sheet{}, err
		}
	}
	if !s.Header && len(s.Columns) == 0 && len(top.Body()) > 0 {
		if err := v.widen(&top.Body()[0]); err != nil {
			return records.Sheet{}, err
		}
	}
	sheet, err := top.Sheet(b.in, grid.Shape{Sparse: true, Joiner: ","}, v.open)
	if err != nil {
		return records.Sheet{}, err
	}
	if s.AsShown {
		// Sheet has passed the names.
		names, first, _ := top.Names()
		v.shown = make([]showing, first)
		for _, name := range names {
			v.shown = append(v.shown, s.showing(name))
		}
	}
	// The sheet refers to top, but has no more use for these.
	top.Rows = nil
	return sheet, s.findTypes(sheet)
}

// choose never passes over a sheet of data unless the settings tell it apart.
func (s parseSettings) choose(b *book) (chosen []candidate, err error) {
	sheets := slices.DeleteFunc(slices.Clone(b.sheets), func(w worksheet) bool {
		if s.Sheet == "" || s.Sheet == allSheets {
			return w.State != "" && w.State != "visible"
		}
		return !strings.EqualFold(strings.TrimSpace(w.Name), strings.TrimSpace(s.Sheet))
	})
	var names []string
	for _, w := range b.sheets {
		names = append(names, w.Name)
	}
	if len(sheets) == 0 && s.Sheet != "" && s.Sheet != allSheets {
		i, err := sheetnames.Index(s.Sheet, names)
		if err != nil {
			return nil, fmt.Errorf("sheet %w: write it exactly", err)
		}
		if i >= 0 {
			sheets = b.sheets[i : i+1]
		}
	}
	if len(sheets) == 0 {
		return nil, fmt.Errorf("there is no sheet %q: set sheet to one of %s", s.Sheet, records.List(names))
	}
	most := 0
	for _, w := range sheets {
		top, err := s.top(b, w)
		if err != nil {
			return nil, records.InSheet(w.Name, err)
		}
		if len(top.Rows) > 0 {
			chosen = append(chosen, candidate{worksheet: w, matches: top.Matches})
			most = max(most, top.Matches)
		}
	}
	if s.Sheet == allSheets || len(chosen) <= 1 {
		return chosen, nil
	}
	if chosen = slices.DeleteFunc(chosen, func(c candidate) bool { return c.matches < most }); len(chosen) > 1 {
		return nil, fmt.Errorf("several sheets hold rows: set sheet to one of %s, or to %q for all", records.List(names), allSheets)
	}
	b.in.Log.Info("only one sheet has the columns that types names", "sheet", chosen[0].Name)
	return chosen, nil
}

// findTypes reads the whole sheet for the columns that `types` leaves out.
func (s parseSettings) findTypes(sheet records.Sheet) error {
	if !slices.ContainsFunc(sheet.Columns, func(c sdk.Column) bool { return s.Declared(c.Name) == sdk.TypeAbsent }) {
		return nil
	}
	var inferred records.Inference
	reader, err := sheet.Open(records.Position{})
	for err == nil {
		var r *records.Record
		if r, err = reader.Next(); err == nil && r.Fault == nil {
			inferred.Add(r.Cells)
		}
	}
	for i := range sheet.Columns {
		sheet.Columns[i].Type = inferred.Type(i)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
