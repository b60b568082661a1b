package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// maxMatches bounds the memory of the matches in one value.
const maxMatches = 1 << 20

var errMatches = fmt.Errorf("the text has more than %d matches", maxMatches)

// The arguments are in the order that the functions of the same names have
// elsewhere in a configuration.
var regexFunctions = map[string]function{
	"matches":      {params: takes(textual, textual), prepare: withPattern(1, matches)},
	"regex":        {params: takes(textual, textual), prepare: withPattern(0, regex)},
	"regexall":     {params: takes(textual, textual), prepare: withPattern(0, regexAll)},
	"regexreplace": {params: takes(textual, textual, textual), prepare: withPattern(1, regexReplace)},
}

func withPattern(at int, prepare func(*regexp.Regexp, []*node) (operation, sdk.Type, error)) func([]*node) (operation, sdk.Type, error) {
	return func(args []*node) (operation, sdk.Type, error) {
		pattern, err := fixedText(args[at], fmt.Sprintf("argument %d, the pattern,", at+1))
		if err != nil {
			return nil, 0, err
		}
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, 0, err
		}
		return prepare(re, args)
	}
}

func matches(re *regexp.Regexp, _ []*node) (operation, sdk.Type, error) {
	return func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return sdk.Bool(re.MatchString(str(a[0]))), nil
	}, sdk.TypeBool, nil
}

func regex(re *regexp.Regexp, _ []*node) (operation, sdk.Type, error) {
	t := sdk.TypeJSON
	if re.NumSubexp() == 0 {
		t = sdk.TypeText
	}
	return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		s := str(a[1])
		switch match := re.FindStringSubmatchIndex(s); {
		case match == nil:
			return a[1], errors.New(show(a[1]) + " does not match the pattern")
		case t == sdk.TypeText:
			return sdk.Text(s[match[0]:match[1]]), nil
		default:
			return e.groups(re, s, match)
		}
	}, t, nil
}

// groups returns a match's groups: as an object if any has a name, and else as a list.
func (e *Evaluator) groups(re *regexp.Regexp, s string, match []int) (sdk.Value, error) {
	names := re.SubexpNames()
	named := slices.Max(names) != ""
	w := newWriter(e, named)
	for i := 1; i < len(names); i++ {
		v := sdk.Null()
		if match[2*i] >= 0 {
			v = sdk.Text(s[match[2*i]:match[2*i+1]])
		}
		if !named || names[i] != "" {
			w.add(names[i], v)
		}
	}
	return w.finish()
}

func findAll(re *regexp.Regexp, s string) ([][]int, error) {
	most := maxMatches / (1 + re.NumSubexp())
	found := re.FindAllStringSubmatchIndex(s, most+1)
	if len(found) > most {
		return nil, errMatches
	}
	return found, nil
}

func regexAll(re *regexp.Regexp, _ []*node) (operation, sdk.Type, error) {
	return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		s, w := str(a[1]), newWriter(e, false)
		found, err := findAll(re, s)
		for i := 0; i < len(found) && err == nil; i++ {
			v := sdk.Text(s[found[i][0]:found[i][1]])
			if re.NumSubexp() > 0 {
				v, err = e.groups(re, s, found[i])
			}
			w.add("", v)
		}
		if err != nil {
			return a[1], err
		}
		return w.finish()
	}, sdk.TypeJSON, nil
}

var groupReference = regexp.MustCompile(`\$(?:\$|\{([\pL\pN_]+)\}|([\pL\pN_]+))`)

func regexReplace(re *regexp.Regexp, args []*node) (operation, sdk.Type, error) {
	// Package regexp takes a group that does not exist, as in "$1x", for empty text.
	for _, ref := range groupReference.FindAllStringSubmatch(args[2].value.String(), -1) {
		name := ref[1] + ref[2]
		if n, err := strconv.Atoi(name); name != "" && re.SubexpIndex(name) < 0 && (err != nil || n > re.NumSubexp()) {
			return nil, 0, fmt.Errorf("the pattern has no group %q; before a letter or digit, write a group as $${1}", name)
		}
	}
	return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		s, with := str(a[0]), str(a[2])
		found, err := findAll(re, s)
		if err != nil || found == nil {
			return sdk.Text(s), err
		}
		out, at, references := e.out, 0, int64(strings.Count(with, "$"))
		for _, match := range found {
			if err := e.fits(int64(len(out)-len(e.out)) + references*int64(match[1]-match[0])); err != nil {
				return a[0], err
			}
			out, at = re.ExpandString(append(out, s[at:match[0]]...), with, s, match), match[1]
		}
		return e.keep(sdk.TypeText, append(out, s[at:]...)), nil
	}, sdk.TypeText, nil
}
