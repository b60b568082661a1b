package records

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ncruces/go-strftime"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// A notation rewrites a column's text, which is written as a setting says, in a form that package convert reads.
type notation func(text []byte) ([]byte, error)

func (s Settings) validateNotations() error {
	for _, sign := range s.Currency {
		if !strings.ContainsFunc(sign, isSign) || strings.ContainsAny(sign, digits+"+-()") {
			return fmt.Errorf(`currency: %q is not a sign such as "$" or "EUR"`, sign)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.DateFormats)) {
		if _, err := dateNotation(s.DateFormats[name], s.Declared(name)); err != nil {
			return fmt.Errorf("date_formats: column %q: %w", name, err)
		}
	}
	return nil
}

// notations returns the notation of each column, or nil for one that has none.
func (s Settings) notations(columns []sdk.Column) []notation {
	all := make([]notation, len(columns))
	for i, c := range columns {
		if kindOf(c.Type) == marks && len(s.Currency) > 0 {
			all[i] = currencyNotation(s.Currency)
		} else if pattern, ok := s.dateFormat(c.Name); ok {
			// Validate has passed the pattern for the columns that it is meant for.
			all[i], _ = dateNotation(pattern, c.Type)
		}
	}
	return all
}

func (s Settings) dateFormat(column string) (pattern string, ok bool) {
	if pattern, ok := s.DateFormats[column]; ok {
		return pattern, true
	}
	for _, name := range slices.Sorted(maps.Keys(s.DateFormats)) {
		if _, taken := s.Types[name]; !taken && names.Alike(name, column) {
			return s.DateFormats[name], true
		}
	}
	return "", false
}

const digits = "0123456789"

func isSign(r rune) bool { return unicode.IsLetter(r) || unicode.IsSymbol(r) }

// currencyNotation drops one of signs from before or after a number's digits.
func currencyNotation(signs []string) notation {
	// "US$" must be tried before "$".
	signs = slices.SortedFunc(slices.Values(signs), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return func(text []byte) ([]byte, error) {
		for _, sign := range signs {
			before, after, found := bytes.Cut(text, []byte(sign))
			if found && bytes.ContainsFunc(before, unicode.IsDigit) != bytes.ContainsFunc(after, unicode.IsDigit) {
				if last, _ := utf8.DecodeLastRuneInString(sign); unicode.IsLetter(last) && startsWithFraction(after) {
					return nil, fmt.Errorf("the mark after %s in %s may end the sign or start a fraction: list %q in currency if it ends the sign",
						sign, convert.Quote(text), sign+string(after[:1]))
				}
				return slices.Concat(bytes.TrimSpace(before), bytes.TrimSpace(after)), nil
			}
		}
		return text, nil
	}
}

// startsWithFraction reports whether text has a decimal mark first, and digits after it.
func startsWithFraction(text []byte) bool {
	return bytes.IndexAny(text, ".,") == 0 && bytes.ContainsFunc(text, unicode.IsDigit)
}

// withCurrencyHint names the setting in the refusal of a number that has a currency sign.
func (t *typer) withCurrencyHint(i int, text []byte, err error) error {
	if kindOf(t.columns[i].Type) != marks || !bytes.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Sc, r) }) {
		return err
	}
	return fmt.Errorf("%w; list its sign in currency to drop it", err)
}

// dateNotation reads values of a type by a strptime pattern.
func dateNotation(pattern string, t sdk.Type) (notation, error) {
	layout, err := isoLayout(pattern, t)
	if err != nil {
		return nil, err
	}
	return func(text []byte) ([]byte, error) {
		text = bytes.TrimFunc(text, names.IsSpace)
		if len(text) == 0 {
			return text, nil
		}
		at, err := strftime.Parse(pattern, string(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a %s of the form %q, which date_formats gives", convert.Quote(text), t, pattern)
		}
		return at.AppendFormat(nil, layout), nil
	}, nil
}

// isoLayout returns the layout that writes all that a pattern reads. It learns
// that from what is left of a sample that goes through the pattern.
func isoLayout(pattern string, t sdk.Type) (string, error) {
	const clock, hour = "15:04:05.999999999", 3600
	if kindOf(t) != orders && t != sdk.TypeTime {
		return "", fmt.Errorf("types must make it a %s, %s, %s or %s", sdk.TypeDate, sdk.TypeTime, sdk.TypeTimestamp, sdk.TypeTimestampTZ)
	}
	if strings.Contains(pattern, "%Z") || strings.Contains(pattern, "%+") {
		return "", fmt.Errorf("%q has a zone's abbreviation, which several zones may share: write it as plain text, and set zone", pattern)
	}
	sample := time.Date(2011, 11, 22, 13, 14, 15, 0, time.FixedZone("", hour))
	kept, err := strftime.Parse(pattern, strftime.Format(pattern, sample))
	_, offset := kept.Zone()
	switch {
	case err != nil:
		return "", fmt.Errorf("%q cannot be used for reading: %w", pattern, err)
	case kept.Hour() == sample.Hour()-12:
		return "", fmt.Errorf("%q has a clock of 12 hours without %%p", pattern)
	case t == sdk.TypeTime && (kept.Hour() != sample.Hour() || kept.YearDay() != 1 || kept.Year() != 0 || offset != 0):
		return "", fmt.Errorf(`%q is not the pattern of a time alone, such as "%%H.%%M"`, pattern)
	case t == sdk.TypeTime:
		return clock, nil
	case kept.Year() != sample.Year() || kept.Month() != sample.Month():
		return "", fmt.Errorf(`%q lacks the year or the month; a pattern is such as "%%d%%m%%Y"`, pattern)
	case offset == hour:
		return "2006-01-02T" + clock + "Z07:00", nil
	}
	return "2006-01-02T" + clock, nil
}
