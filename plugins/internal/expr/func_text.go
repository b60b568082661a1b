package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/xflow-etl/xflow/sdk"
)

var textFunctions = map[string]function{
	"upper":       recaser('a', strings.ToUpper),
	"lower":       recaser('A', strings.ToLower),
	"title":       rewriter(func(s string) string { return cases.Title(language.Und).String(s) }),
	"trimspace":   {params: takes(textual), result: sdk.TypeText, run: trim},
	"squeeze":     rewriter(func(s string) string { return strings.Join(strings.Fields(s), " ") }),
	"trim":        {params: takes(textual, textual), optional: 1, result: sdk.TypeText, run: trim},
	"trimprefix":  ofTwo(sdk.TypeText, sdk.Text, strings.TrimPrefix),
	"trimsuffix":  ofTwo(sdk.TypeText, sdk.Text, strings.TrimSuffix),
	"startswith":  ofTwo(sdk.TypeBool, sdk.Bool, strings.HasPrefix),
	"endswith":    ofTwo(sdk.TypeBool, sdk.Bool, strings.HasSuffix),
	"strcontains": ofTwo(sdk.TypeBool, sdk.Bool, strings.Contains),
	"strlen":      {params: takes(textual), result: sdk.TypeInt, run: strlen},
	"substr":      {params: takes(textual, whole, whole), optional: 1, result: sdk.TypeText, run: substr},
	"left":        end(func(s string, n int64) string { return s[:skip(s, n)] }),
	"right":       end(func(s string, n int64) string { return s[skip(s, count(s)-n):] }),
	"replace":     {params: takes(textual, textual, textual), result: sdk.TypeText, run: replace},
	"padleft":     padder(func(s, padding string) string { return padding + s }),
	"padright":    padder(func(s, padding string) string { return s + padding }),
	"mask":        {params: takes(textual, whole, whole, textual), optional: 3, result: sdk.TypeText, run: mask},
	"normalize":   {params: takes(textual, textual), optional: 1, prepare: normalizer},
}

var errNegative = errors.New("a count of characters cannot be negative")

func rewriter(f func(string) string) function {
	return function{params: takes(textual), result: sdk.TypeText, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return sdk.Text(f(str(a[0]))), validText(a[0])
	}}
}

// recaser is [rewriter] for an f that gives the other case to the 26 letters from first on.
// It allocates nothing for ASCII.
func recaser(first byte, f func(string) string) function {
	general := rewriter(f)
	quick := general
	quick.run = func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		out := a[0].Append(e.out)
		text := out[len(e.out):]
		for i, c := range text {
			if c >= utf8.RuneSelf {
				return general.run(e, a)
			}
			if c-first < 26 {
				c ^= 'a' - 'A'
			}
			text[i] = c
		}
		return e.keep(sdk.TypeText, out), nil
	}
	return quick
}

func ofTwo[T any](t sdk.Type, value func(T) sdk.Value, f func(a, b string) T) function {
	return function{params: takes(textual, textual), result: t, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return value(f(str(a[0]), str(a[1]))), nil
	}}
}

func trim(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
	if len(a) == 2 {
		return sdk.Text(strings.Trim(str(a[0]), str(a[1]))), nil
	}
	return sdk.Text(strings.TrimFunc(str(a[0]), unicode.IsSpace)), nil
}

func count(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// skip returns the offset in s that follows n characters, within the ends of s.
func skip(s string, n int64) int {
	for at := range s {
		if n <= 0 {
			return at
		}
		n--
	}
	return len(s)
}

func strlen(e *Evaluator, a []sdk.Value) (sdk.Value, error) { return e.int(count(str(a[0]))), nil }

func substr(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
	s, offset := str(a[0]), intOf(a[1])
	if offset < 0 {
		offset += count(s)
	}
	if s = s[skip(s, offset):]; len(a) == 3 && intOf(a[2]) >= 0 {
		s = s[:skip(s, intOf(a[2]))]
	}
	return sdk.Text(s), nil
}

func end(f func(s string, n int64) string) function {
	return function{params: takes(textual, whole), result: sdk.TypeText, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		if intOf(a[1]) < 0 {
			return a[1], errNegative
		}
		return sdk.Text(f(str(a[0]), intOf(a[1]))), nil
	}}
}

func replace(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	s, from, to := str(a[0]), str(a[1]), str(a[2])
	if from == "" {
		return sdk.Text(s), nil
	}
	if err := e.fits(int64(len(s)) + int64(strings.Count(s, from))*int64(len(to)-len(from))); err != nil {
		return a[0], err
	}
	return sdk.Text(strings.ReplaceAll(s, from, to)), nil
}

// repeat returns n times a single character: argument i, or else usual.
func (e *Evaluator) repeat(a []sdk.Value, i int, usual string, n int64) (string, error) {
	if i < len(a) {
		if usual = str(a[i]); count(usual) != 1 {
			return "", errors.New(show(a[i]) + " is not a single character")
		}
	}
	if err := cmp.Or(e.fits(n), e.fits(max(n, 0)*int64(len(usual)))); err != nil || n <= 0 {
		return "", err
	}
	return strings.Repeat(usual, int(n)), nil
}

func padder(join func(s, padding string) string) function {
	return function{params: takes(textual, whole, textual), optional: 1, result: sdk.TypeText, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		padding, err := e.repeat(a, 2, " ", max(intOf(a[1]), 0)-count(str(a[0])))
		return sdk.Text(join(str(a[0]), padding)), err
	}}
}

func mask(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	s := str(a[0])
	var first, last int64
	if len(a) > 1 {
		first = intOf(a[1])
	}
	if len(a) > 2 {
		last = intOf(a[2])
	}
	length := count(s)
	switch {
	case first < 0 || last < 0:
		return a[0], errNegative
	case first >= length-last:
		// Keeping both ends would show all of it.
		first, last = 0, 0
	}
	cover, err := e.repeat(a, 3, "*", length-first-last)
	return sdk.Text(s[:skip(s, first)] + cover + s[skip(s, length-last):]), err
}

func normalizer(args []*node) (operation, sdk.Type, error) {
	name := "NFC"
	if len(args) == 2 {
		var err error
		if name, err = fixedText(args[1], "the form"); err != nil {
			return nil, 0, err
		}
	}
	form, ok := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[name]
	if !ok {
		return nil, 0, fmt.Errorf(`%q is not "NFC", "NFD", "NFKC" or "NFKD"`, name)
	}
	return rewriter(form.String).run, sdk.TypeText, nil
}
