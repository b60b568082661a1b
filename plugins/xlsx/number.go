package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// exactDigits is how many digits of a number Excel keeps.
	exactDigits = 15
	dayMillis   = 86_400_000
	// lastSerial is the day after 9999-12-31.
	lastSerial = 2_958_466
	// firstTrueSerial is 1900-03-01. Before it Excel counts a 29 February that never was.
	firstTrueSerial = 61
)

// The days that have the serial number 0.
var (
	epoch1900 = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	epoch1904 = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
)

// A look is what a number format shows of a number.
type look struct {
	day, clock bool
	// places is set if a fraction or a percentage is shown.
	places bool
	// code is empty for a numbered format that differs by country.
	code string
}

func (b *book) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := b.decode(part, &styles)
	custom := map[int]look{}
	for _, f := range styles.Formats {
		l := lookOf(f.Code)
		l.code = f.Code
		custom[f.ID] = l
	}
	for _, style := range styles.Cells {
		l, ok := custom[style.ID]
		if !ok {
			l = builtIn(style.ID)
			l.code = builtInCodes[style.ID]
		}
		b.styles = append(b.styles, l)
	}
	return err
}

// builtIn knows the numbered formats, with those of East Asia and Thailand.
func builtIn(id int) look {
	within := func(first, last int) bool { return id >= first && id <= last }
	switch {
	case slices.Contains([]int{2, 4, 7, 8, 9, 10, 11, 12, 13, 39, 40, 43, 44, 48}, id):
		return look{places: true}
	case id == 22 || id == 77:
		return look{day: true, clock: true}
	case within(18, 21) || within(32, 35) || within(45, 47) || within(55, 56) || within(75, 76) || within(78, 80):
		return look{clock: true}
	}
	return look{day: within(14, 17) || within(27, 36) || within(50, 58) || within(71, 74) || id == 81}
}

var (
	elapsed = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// literal matches what a format shows as it is, and its colours, conditions and locales.
	literal = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|g/\S*|am/pm|a/p`)
)

func lookOf(code string) look {
	code = literal.ReplaceAllString(elapsed.ReplaceAllString(strings.ToLower(code), "h"), "")
	// A code with places for digits is a number, whatever unit follows them, unless they are a second's.
	code, _, _ = strings.Cut(code, ";")
	if strings.ContainsAny(code, "#?0") && !strings.Contains(code, "s.0") && !strings.Contains(code, "s,0") {
		return look{places: strings.ContainsAny(code, ".%/")}
	}
	clock := strings.ContainsAny(code, "hs")
	return look{day: strings.ContainsAny(code, "yd") || (!clock && strings.Contains(code, "m")), clock: clock}
}

// plainNumber is a number that can go as it is written.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)

func significant(number []byte) int {
	digits := bytes.TrimLeft(number, "-0.")
	return len(digits) - bytes.Count(digits, []byte("."))
}

// isExact reports whether a plain number has no more digits than a cell keeps, apart from zeros that end a fraction.
func isExact(number []byte) bool {
	if bytes.Contains(number, []byte(".")) {
		number = bytes.TrimRight(number, "0")
	}
	return significant(number) <= exactDigits
}

// withoutNoise rounds the result of a formula if that leaves a short number: 0.1+0.2 is
// stored as 0.30000000000000004. The last digits of any other, such as 1/3, may be real.
func withoutNoise(text []byte) []byte {
	const shortDigits = 12
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || len(text) <= exactDigits || f == math.Trunc(f) || math.Abs(f) >= math.Pow10(shortDigits) {
		return text
	}
	rounded := strconv.AppendFloat(nil, f, 'e', exactDigits-1, 64)
	mantissa, _, _ := bytes.Cut(rounded, []byte("e"))
	if significant(bytes.TrimRight(mantissa, "0")) > shortDigits {
		return text
	}
	return rounded
}

// number reads a numeric cell, which holds a binary float: 7.0999999999999996 is
// how Excel writes 7.1. The text of its result is appended to dst.
func (b *book) number(dst, text []byte, l look) (sdk.Type, []byte, error) {
	f, err := strconv.ParseFloat(string(text), 64)
	switch {
	case err != nil || math.IsNaN(f) || math.IsInf(f, 0):
		return records.Bare, append(dst, text...), fmt.Errorf("the cell is marked as a number, but holds %s", convert.Quote(text))
	case l.day || l.clock:
		if t, out, ok := b.moment(dst, f, l); ok {
			return t, out, nil
		}
		return records.Bare, append(dst, text...), fmt.Errorf("the cell is shown as a date, but %s is no day of the calendar", text)
	}
	if !plainNumber.Match(text) || (significant(text) > exactDigits && bytes.Contains(text, []byte("."))) {
		text = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	// An amount that happens to be whole must not make its column one of ints.
	if l.places {
		return sdk.TypeDecimal, append(dst, text...), nil
	}
	return records.Number(text).Type, append(dst, text...), nil
}

// moment reads a serial number to the millisecond, which is all that it holds.
func (b *book) moment(dst []byte, serial float64, l look) (t sdk.Type, out []byte, ok bool) {
	if math.Abs(serial) >= lastSerial {
		return t, nil, false
	}
	millis := int64(math.Round(serial * dayMillis))
	// A clock that shows a whole moment still holds its day; a duration is far shorter.
	if !l.day && serial < 10_000 {
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		return sdk.TypeTime, time.UnixMilli(millis).UTC().AppendFormat(fmt.Appendf(dst, "%02d", millis/3_600_000), ":04:05.999"), true
	}
	epoch, days := epoch1900, millis/dayMillis
	switch {
	case b.is1904:
		epoch = epoch1904
	case days < 1 || days == firstTrueSerial-1:
		return t, nil, false
	case days < firstTrueSerial:
		millis += dayMillis
	}
	if t = sdk.TypeTimestamp; !l.clock && millis%dayMillis == 0 {
		t = sdk.TypeDate
	}
	v := sdk.Time(t, time.UnixMilli(epoch.UnixMilli()+millis).UTC())
	return t, v.Append(dst), v.Check() == nil
}

// serialOf returns the number that stands for a date or a time, if one does so exactly.
func serialOf(v sdk.Value) (serial float64, ok bool) {
	at, ok := v.Time()
	if !ok || at.Nanosecond()%1e6 != 0 || !sdk.Time(v.Type(), at).Equal(v) {
		return 0, false
	}
	if v.Type() == sdk.TypeTime {
		return float64(at.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)).Milliseconds()) / dayMillis, true
	}
	serial = float64(at.UnixMilli()-epoch1900.UnixMilli()) / dayMillis
	return serial, serial >= firstTrueSerial && serial < lastSerial
}
