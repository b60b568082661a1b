package xlsx

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/flate"
	"context"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// maxText is the most UTF-16 units that a cell holds.
const maxText = 32767

// maxRows is the most rows that a sheet holds.
var maxRows = 1 << 20

type formatSettings struct {
	records.Output
	Sheet  string `xflow:"sheet" doc:"The name of the sheet. The default is the table's."`
	Header bool   `xflow:"header" default:"true" doc:"Whether the first row names the columns."`
}

func (s formatSettings) Validate() error {
	if s.Sheet != "" && sheetName(s.Sheet, 1) != s.Sheet {
		return fmt.Errorf(`sheet: %q must have at most 31 characters, none of : \ / ? * [ ], and no apostrophe at either end`, s.Sheet)
	}
	return s.Output.Validate()
}

// Format returns the formatter "xlsx".
func Format() sdk.Service {
	info := sdk.Info{Code: "xlsx", Summary: "Writes an Excel workbook."}
	return sdk.NewFormatter(info, func(_ context.Context, env *sdk.Env, s formatSettings) (sdk.Formatter, error) {
		return records.NewFormatter(env, s.Output, func(w io.Writer, t sdk.Table) (records.Encoder, error) {
			if len(t.Columns) > records.MaxColumns {
				return nil, sdk.Bad(records.ErrTooWide)
			}
			e := &encoder{formatSettings: s, archive: zip.NewWriter(w), columns: t.Columns, warn: records.WarnOfEmpty(env.Log, t)}
			e.Sheet = cmp.Or(s.Sheet, t.Name)
			e.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
			for i := range t.Columns {
				e.letters = append(e.letters, columnLetters(i+1))
			}
			return e, e.beginSheet()
		}), nil
	})
}

// An encoder writes its sheets first, and then the parts that list them.
type encoder struct {
	formatSettings
	archive *zip.Writer
	columns []sdk.Column
	letters []string
	warn    func()

	// sheet is the latest of sheets, and has rows so far.
	sheet        io.Writer
	sheets, rows int
	line         []byte
}

func columnLetters(n int) string {
	if n == 0 {
		return ""
	}
	return columnLetters((n-1)/26) + string(rune('A'+(n-1)%26))
}

func (e *encoder) beginSheet() (err error) {
	e.sheets, e.rows = e.sheets+1, 0
	if e.sheet, err = e.create(sheetPart(e.sheets)); err != nil {
		return err
	}
	head := []byte(declaration + `<worksheet xmlns="` + mainSpace + `">`)
	// A column that is too narrow for a date shows only hashes.
	if len(e.columns) > 0 {
		head = append(head, "<cols>"...)
		for i, c := range e.columns {
			width := 14
			if c.Type == sdk.TypeTimestamp || c.Type == sdk.TypeAbsent {
				width = 20
			}
			head = fmt.Appendf(head, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, width)
		}
		head = append(head, "</cols>"...)
	}
	if _, err = e.sheet.Write(append(head, "<sheetData>"...)); err != nil || !e.Header || len(e.columns) == 0 {
		return err
	}
	names := make([]sdk.Value, len(e.columns))
	for i, c := range e.columns {
		names[i] = sdk.Text(c.Name)
	}
	return e.Row(names)
}

func (e *encoder) endSheet() error {
	_, err := io.WriteString(e.sheet, "</sheetData></worksheet>")
	return err
}

func (e *encoder) Row(values []sdk.Value) error {
	if e.rows == maxRows {
		if err := e.endSheet(); err != nil {
			return err
		} else if err := e.beginSheet(); err != nil {
			return err
		}
	}
	number := strconv.Itoa(e.rows + 1)
	line := append(append(append(e.line[:0], `<row r="`...), number...), `">`...)
	empty := true
	for i, v := range values {
		if v.IsNull() && len(e.Nulls) == 0 {
			continue
		} else if v.IsNull() {
			v = sdk.Text(e.Nulls[0])
		}
		text := v.Bytes()
		if len(text) > maxText && len(utf16.Encode(bytes.Runes(text[:min(len(text), 4*maxText+4)]))) > maxText {
			return &records.RowError{Column: i + 1, Cause: fmt.Errorf("the value is longer than the %d characters that a cell holds", maxText)}
		}
		empty = empty && len(bytes.TrimSpace(text)) == 0
		line = appendCell(append(append(append(line, `<c r="`...), e.letters[i]...), number...), v)
	}
	if empty {
		e.warn()
	}
	line = append(line, "</row>"...)
	e.line, e.rows = line, e.rows+1
	_, err := e.sheet.Write(e.line)
	return err
}

// appendCell finishes a cell from within its reference. A value that a number
// would not hold exactly is written as text, which is never a formula.
func appendCell(dst []byte, v sdk.Value) []byte {
	text := v.Bytes()
	number := func(style int, text []byte) []byte {
		dst = strconv.AppendInt(append(dst, `" s="`...), int64(style), 10)
		return append(append(append(dst, `"><v>`...), text...), "</v></c>"...)
	}
	switch t := v.Type(); t {
	case sdk.TypeBool:
		if v.Bool() {
			return append(dst, `" t="b"><v>1</v></c>`...)
		}
		return append(dst, `" t="b"><v>0</v></c>`...)
	case sdk.TypeInt, sdk.TypeDecimal:
		_, fraction, _ := bytes.Cut(text, []byte("."))
		if plainNumber.Match(text) && isExact(text) && len(bytes.TrimRight(fraction, "0")) <= exactDigits {
			return number(styleFixed+min(len(fraction), exactDigits), text)
		}
	case sdk.TypeFloat:
		if !bytes.ContainsAny(text, "NI") {
			return number(styleGeneral, text)
		}
	case sdk.TypeDate, sdk.TypeTime, sdk.TypeTimestamp:
		if serial, ok := serialOf(v); ok {
			return number(styleDate+int(t-sdk.TypeDate), strconv.AppendFloat(nil, serial, 'f', -1, 64))
		}
	default:
	}
	dst = appendEscaped(append(dst, `" s="`+styleText+`" t="inlineStr"><is><t xml:space="preserve">`...), text)
	return append(dst, "</t></is></c>"...)
}
