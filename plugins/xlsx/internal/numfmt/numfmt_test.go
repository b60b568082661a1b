package numfmt_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/xflow-etl/xflow/plugins/xlsx/internal/numfmt"
)

func moment(code string, serial float64) (string, bool) {
	elapsed := time.Duration(serial * 24 * float64(time.Hour)).Round(time.Millisecond)
	return numfmt.Parse(code).Moment(time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC).Add(elapsed), elapsed)
}

func TestNumbers(t *testing.T) {
	for _, c := range [][3]string{
		{"00000", "42", "00042"}, {"000-0000", "12345", "001-2345"}, {"0.00", "1.005", "1.01"}, {"0.00", "-0.001", "0.00"}, {"#.##", "0.5", ".5"},
		{"0", "9007199254740993", "9007199254740993"}, {"#,##0,", "1234567", "1,235"}, {`0.0,,"M"`, "1250000", "1.3M"}, {"0,000", "5", "0,005"},
		{`"No. 1-"000`, "7", "No. 1-007"}, {`[$€-407]\ 0.0`, "-2", "-€ 2.0"}, {`General" kg"`, "-1.25", "-1.25 kg"}, {`0;(0);"none"`, "0", "none"},
		{`_(* #,##0.00_);_(* \(#,##0.00\);_(* "-"??_);_(@_)`, "-1234.5", "(1,234.50)"}, {"0.00E+00", "99999", "1.00E+05"}, {"0.0E+0", "0.00123", "1.2E-3"},
		{`[<=9999999]###-####;(###) ###-####`, "2125551234", "(212) 555-1234"}, {"[Red]0%", "0.255", "26%"}, {"0.00E+00", "0", "0.00E+00"},
		// These are declined.
		{"# ?/?", "1.5"}, {"[DBNum1]0", "1"}, {";;;", "1"}, {"@", "1"}, {"##0.0E+0", "12345"}, {`0"`, "1"}, {"", "1"}, {"[<0]0;0", "-1"},
	} {
		if got, ok := numfmt.Parse(c[0]).Number(c[1]); ok != (c[2] != "") || (ok && got != c[2]) {
			t.Errorf("%s shows %s as %q, %v; want %q", c[0], c[1], got, ok, c[2])
		}
	}
}

func TestMoments(t *testing.T) {
	const serial = 45292 + (15*3600+4*60+5.678)/86400
	for code, want := range map[string]string{
		`yyyy"年"m"月"d"日"`: "2024年1月1日", "mm:ss.0": "04:05.7", "h:mm:ss": "15:04:06", `上午/下午h"时"mm"分"`: "下午3时04分", "[$-409]dddd, mmmm d": "Monday, January 1",
		"[$-407]dd.mm.yy": "01.01.24", "[$-407]mmmm": "", "[$-F800]yyyy": "", "[$-411]ge.m.d": "", "ss.0000": "",
	} {
		if got, ok := moment(code, serial); ok != (want != "") || got != want {
			t.Errorf("%s shows %q, %v; want %q", code, got, ok, want)
		}
	}
}

func TestAnotherLibraryAgrees(t *testing.T) {
	f := excelize.NewFile()
	defer f.Close()
	compare := func(code string, n float64, got string) {
		style, _ := f.NewStyle(&excelize.Style{CustomNumFmt: &code})
		_ = f.SetCellValue("Sheet1", "A1", n)
		_ = f.SetCellStyle("Sheet1", "A1", "A1", style)
		if want, err := f.GetCellValue("Sheet1", "A1"); err != nil || got != strings.TrimSpace(want) {
			t.Errorf("%s shows %v as %q, but excelize as %q, %v", code, n, got, want, err)
		}
	}
	for _, code := range []string{"0", "0.00", "#,##0", "#,##0.00", "0%", "0.00%", "0.00E+00", "000000", "#,##0.00;(#,##0.00)", `"$"#,##0.00`} {
		for _, n := range []float64{0, 1, 7.1, -7.26, 999.999, 1234567.891} {
			got, _ := numfmt.Parse(code).Number(strconv.FormatFloat(n, 'f', -1, 64))
			compare(code, n, got)
		}
	}
	for _, code := range []string{"yyyy-mm-dd hh:mm:ss", "d-mmm-yy", "h:mm AM/PM", "dd/mm/yyyy", "[h]:mm:ss", "ddd m/d"} {
		for _, n := range []float64{45292, 45350.53125, 367.75} {
			got, _ := moment(code, n)
			compare(code, n, got)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add(`[>5][$€-407]#,##0.0?E+0,%;"x"_)General;[h]:mm:ss.00 a/p;@`, 1234.5)
	f.Fuzz(func(t *testing.T, code string, n float64) {
		if shown, ok := numfmt.Parse(code).Number(strconv.FormatFloat(n, 'f', -1, 64)); ok && shown == "" {
			t.Error("a number is shown as nothing")
		}
		if shown, ok := moment(code, n); ok && shown == "" {
			t.Error("a moment is shown as nothing")
		}
	})
}
