package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// Problems collects the errors and warnings of a configuration.
type Problems struct {
	list  hcl.Diagnostics
	files map[string]*hcl.File
}

// A Problem is one error or warning.
type Problem struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
}

// add drops repeats, which arise when one block is evaluated for several nodes.
func (p *Problems) add(diags ...*hcl.Diagnostic) {
	for _, d := range diags {
		// With these, the report would show the values of variables.
		d.Expression, d.EvalContext = nil, nil
		if !slices.ContainsFunc(p.list, func(o *hcl.Diagnostic) bool { return o.Error() == d.Error() }) {
			p.list = append(p.list, d)
		}
	}
}

func (p *Problems) errorf(where hcl.Range, summary, format string, args ...any) {
	d := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: strings.TrimSpace(fmt.Sprintf(format, args...))}
	if where.Filename != "" {
		d.Subject = &where
	}
	p.add(d)
}

func (p *Problems) warn(where hcl.Range, summary, detail string) {
	p.add(&hcl.Diagnostic{Severity: hcl.DiagWarning, Summary: summary, Detail: detail, Subject: &where})
}

// Failed reports whether any problem is an error.
func (p *Problems) Failed() bool { return p.list.HasErrors() }

func (p *Problems) sorted() hcl.Diagnostics {
	place := func(d *hcl.Diagnostic) hcl.Range { return *cmp.Or(d.Subject, &hcl.Range{}) }
	return slices.SortedStableFunc(slices.Values(p.list), func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(place(a).Filename, place(b).Filename), place(a).Start.Byte-place(b).Start.Byte)
	})
}

// List returns the problems by file and line.
func (p *Problems) List() []Problem {
	list := []Problem{}
	for _, d := range p.sorted() {
		item := Problem{Severity: "error", Summary: d.Summary, Detail: hidePasswords(d.Detail)}
		if d.Severity == hcl.DiagWarning {
			item.Severity = "warning"
		}
		if d.Subject != nil {
			item.File, item.Line, item.Column = d.Subject.Filename, d.Subject.Start.Line, d.Subject.Start.Column
		}
		list = append(list, item)
	}
	return list
}

// String reports the problems with their source lines.
func (p *Problems) String() string {
	var text strings.Builder
	_ = hcl.NewDiagnosticTextWriter(&text, p.files, 0, false).WriteDiagnostics(p.sorted())
	return hidePasswords(text.String())
}

var passwords = []*regexp.Regexp{
	regexp.MustCompile(`(://[^/:@\s]*:)[^\s"]*(@)`),
	regexp.MustCompile(`(?i)((?:password|secret|token)\w*\s*=\s*"?)[^\s"&]+()`),
	regexp.MustCompile(`(xfkey1)[a-z2-7]+()`),
}

// hidePasswords masks what looks like a secret in quoted source lines.
func hidePasswords(text string) string {
	for _, re := range passwords {
		text = re.ReplaceAllString(text, "${1}***${2}")
	}
	return text
}

// Suggest returns a sentence that offers the nearest of names, or else lists them.
func Suggest(given string, names []string) string {
	best, nearest := "", max(2, len(given)/3)+1
	for _, name := range names {
		if d := levenshtein.Distance(strings.ToLower(given), strings.ToLower(name), nil); d < nearest {
			best, nearest = name, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("Did you mean %q?", best)
	case len(names) == 0 || len(names) > 16:
		return ""
	default:
		return "The choices are: " + strings.Join(names, ", ") + "."
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sentence ends text with a full stop, unless it has an end.
func sentence(text string) string {
	if text = strings.TrimSpace(text); strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
