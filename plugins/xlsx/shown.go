package xlsx

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/plugins/xlsx/internal/numfmt"
	"github.com/xflow-etl/xflow/sdk"
)

// A showing says which cells of a column are read as a spreadsheet shows them.
type showing uint8

const (
	showNone showing = iota
	showAll
	// showExact is for a key, whose values must stay apart.
	showExact
)

func (s parseSettings) showing(column string) showing {
	switch {
	case s.Declared(column) != sdk.TypeText:
		return showNone
	case slices.ContainsFunc(s.Key, func(key string) bool { return names.Alike(key, column) }):
		return showExact
	}
	return showAll
}

// keepsDigits reports whether shown has just the digits of a whole number, after any zeros.
func keepsDigits(shown string, stored []byte) bool {
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, shown)
	scaled := strings.ContainsAny(shown, ".%") || strings.Contains(shown, "E+")
	return !scaled && digits != "" && strings.TrimLeft(digits, "0") == string(bytes.TrimLeft(stored, "0"))
}

// builtInCodes holds the numbered formats that are the same in every country. The others,
// such as the short date 14 and the currencies, show what the reader's own settings say.
var builtInCodes = map[int]string{
	1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00",
	15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss",
	37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)", 39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)",
	45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
}

// format parses a code when it is first needed. It keeps no more of them than a spreadsheet allows.
func (b *book) format(code string) numfmt.Format {
	const most = 256
	f, ok := b.formats[code]
	if !ok {
		if b.formats == nil || len(b.formats) == most {
			b.formats = map[string]numfmt.Format{}
		}
		f = numfmt.Parse(code)
		b.formats[code] = f
	}
	return f
}

// show returns a cell as the text that a spreadsheet shows, or as it is if that cannot be told.
// r.value is what the cell stores.
func (r *rows) show(cell records.Cell, l look, how showing) records.Cell {
	var shown string
	var ok bool
	switch {
	case cell.Type == sdk.TypeBool:
		shown, ok = string(bytes.ToUpper(cell.Text)), true
	case l.code == "" || cell.Type == records.Bare || records.IsNull(r.book.nulls, cell.Text):
	case cell.Type == sdk.TypeInt || cell.Type == sdk.TypeDecimal:
		shown, ok = r.book.format(l.code).Number(string(cell.Text))
	case l.day || l.clock:
		shown, ok = r.showMoment(cell, l)
	}
	if !ok || (how == showExact && !keepsDigits(shown, cell.Text)) {
		return cell
	}
	from := len(r.kept)
	r.kept = append(r.kept, shown...)
	return records.Cell{Text: r.kept[from:]}
}

func (r *rows) showMoment(cell records.Cell, l look) (shown string, ok bool) {
	// A duration holds no more days than these.
	const mostDays = 100_000
	serial, err := strconv.ParseFloat(string(bytes.TrimSpace(r.value)), 64)
	if err != nil || (serial > mostDays && !l.day) {
		return "", false
	}
	elapsed := time.Duration(min(serial, mostDays) * float64(24*time.Hour)).Round(time.Millisecond)
	at := epoch1900.Add(elapsed)
	if cell.Type != sdk.TypeTime {
		if at, ok = sdk.Raw(cell.Type, cell.Text).Time(); !ok {
			return "", false
		}
	}
	return r.book.format(l.code).Moment(at, elapsed)
}
