// Package numfmt shows a number as a spreadsheet's number format does (ECMA-376, part 1, 18.8.31).
//
// It declines what it cannot show exactly, such as fractions, eras and the forms that depend on
// the reader's language. excelize, which checks it in the tests, has this only behind a whole
// workbook, and builds its tables at the start of every process that links it.
package numfmt

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxCode is the longest code that a spreadsheet accepts, in bytes at the most.
const maxCode = 255 * 3

// A Format is a parsed code. The zero Format declines every number.
type Format struct{ sections []section }

// A section is one of a code's alternatives, which semicolons separate.
type section struct {
	pieces []piece
	// operator is empty unless the section has a condition, such as [>=100].
	operator string
	operand  float64
	// foreign is set if a language other than English is named.
	foreign bool
	// declined is set if the section has something that is not supported.
	declined bool
}

// A piece is text to show as it is, or a symbol of the code.
type piece struct {
	text string
	// symbol is in lower case, and is empty for text.
	symbol string
}

var token = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|上午/下午|e[+-]|y+|m+|d+|h+|s+|.`)
})

// Parse reads a code such as `#,##0.00;(#,##0.00)`.
func Parse(code string) Format {
	if len(code) > maxCode {
		return Format{}
	}
	sections := []section{{}}
	for _, text := range token().FindAllString(code, -1) {
		if text == ";" {
			sections = append(sections, section{})
		} else {
			sections[len(sections)-1].add(text)
		}
	}
	// The last section may be for text.
	if last := len(sections) - 1; last == 3 || sections[last].has("@") {
		sections = sections[:last]
	}
	return Format{sections}
}

func (s *section) add(text string) {
	symbol := strings.ToLower(text)
	switch first := symbol[0]; {
	case len(text) == 1 && strings.ContainsAny(text, `"\_*[`):
		s.declined = true
	case first == '"':
		s.pieces = append(s.pieces, piece{text: text[1 : len(text)-1]})
	case first == '\\':
		s.pieces = append(s.pieces, piece{text: text[1:]})
	case first == '_' || first == '*':
		// Both only pad the cell.
	case first == '[':
		s.addBracket(text[1 : len(text)-1])
	case strings.IndexByte("0#?.,%@", first) >= 0 || (first >= 'a' && first <= 'z') || symbol == "上午/下午":
		s.pieces = append(s.pieces, piece{text: text, symbol: symbol})
	default:
		s.pieces = append(s.pieces, piece{text: text})
	}
}

var colours = []string{"black", "blue", "cyan", "green", "magenta", "red", "white", "yellow", "color"}

func (s *section) addBracket(text string) {
	lower := strings.ToLower(text)
	operand := strings.TrimLeft(text, "<=>")
	switch {
	case slices.Contains(colours, strings.TrimRight(lower, "0123456789 ")):
	case slices.Contains([]string{"h", "hh", "m", "mm", "s", "ss"}, lower):
		s.pieces = append(s.pieces, piece{symbol: "[" + lower})
	case strings.HasPrefix(text, "$"):
		sign, locale, _ := strings.Cut(text[1:], "-")
		s.pieces = append(s.pieces, piece{text: sign})
		s.setLocale(strings.ToLower(locale))
	case operand != text:
		var err error
		s.operator = strings.TrimSuffix(text, operand)
		s.operand, err = strconv.ParseFloat(operand, 64)
		s.declined = s.declined || err != nil
	default:
		s.declined = true
	}
}

// setLocale takes a tag such as en-us, or a Windows locale's number in hexadecimal.
func (s *section) setLocale(locale string) {
	// The numbers from system up stand for the reader's own settings, or for other calendars and digits.
	const language, english, system = 0x3ff, 0x09, 0xf000
	id, err := strconv.ParseUint(locale, 16, 32)
	switch {
	case locale == "" || strings.HasPrefix(locale, "en-"):
	case id >= system || strings.HasPrefix(locale, "x-sys") || strings.Contains(locale, ","):
		s.declined = true
	default:
		s.foreign = err != nil || id&language != english
	}
}

func (s *section) has(symbol string) bool {
	return slices.ContainsFunc(s.pieces, func(p piece) bool { return p.symbol == symbol })
}

func (s *section) admits(n float64) bool {
	return s.operator == "" ||
		(n < s.operand && strings.Contains(s.operator, "<")) ||
		(n > s.operand && strings.Contains(s.operator, ">")) ||
		(n == s.operand && strings.Contains(s.operator, "="))
}

// choose returns the section for a number, or nil, and whether a minus sign goes before it.
func (f Format) choose(n float64) (s *section, minus bool) {
	at := 0
	switch {
	case slices.ContainsFunc(f.sections, func(s section) bool { return s.operator != "" }):
		at = slices.IndexFunc(f.sections, func(s section) bool { return s.admits(n) })
		// Whether a sign is shown under a condition differs between spreadsheets.
		if n < 0 {
			return nil, false
		}
	case n < 0 && len(f.sections) > 1:
		at = 1
	case n == 0 && len(f.sections) > 2:
		at = 2
	}
	if at < 0 || at >= len(f.sections) || f.sections[at].declined {
		return nil, false
	}
	return &f.sections[at], n < 0 && at == 0
}

// Number shows a plain decimal such as -12.5, without the padding around it. It declines to show nothing.
func (f Format) Number(decimal string) (shown string, ok bool) {
	n, err := strconv.ParseFloat(decimal, 64)
	s, minus := f.choose(n)
	if err != nil || s == nil {
		return "", false
	}
	shown, ok = s.number(strings.TrimPrefix(decimal, "-"), minus)
	return shown, ok && shown != ""
}

// Moment shows a date or a time. elapsed is the time since the workbook's day 0.
func (f Format) Moment(at time.Time, elapsed time.Duration) (shown string, ok bool) {
	s, _ := f.choose(elapsed.Hours() / 24)
	if s == nil || elapsed < 0 {
		return "", false
	}
	shown, ok = s.moment(at, elapsed)
	return shown, ok && shown != ""
}
