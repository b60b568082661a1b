package peek

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/hcltext"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	dateShape  = `(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}年\d\d?月\d\d?日)`
	clockShape = `(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?`
)

// shapes are far fewer than what the parsers accept, since a type must not change what a text means.
// So no number has a leading zero or a plus sign, as codes and telephone numbers do, or only
// thousands marks, as 192.168.100.200 seems to.
var shapes = []struct {
	sdk.Type
	*regexp.Regexp
}{
	{sdk.TypeDecimal, regexp.MustCompile(`^-?(?:(?:0|[1-9]\d*)[.,]\d+|[1-9]\d{0,2}(?:(?:,\d{3})+\.|(?:\.\d{3})+,)\d+)$`)},
	{sdk.TypeDate, regexp.MustCompile(`^` + dateShape + `$`)},
	{sdk.TypeTimestamp, regexp.MustCompile(`^` + dateShape + `[T ]` + clockShape + `$`)},
	{sdk.TypeTimestampTZ, regexp.MustCompile(`^` + dateShape + `[T ]` + clockShape + `(?:Z|[-+]\d\d(?::?\d\d)?)$`)},
	{sdk.TypeTime, regexp.MustCompile(`^` + clockShape + `$`)},
	{sdk.TypeBool, regexp.MustCompile(`^(?i:true|false)$`)},
}

// typeOf returns the type that a text looks like. It tries likely first.
func typeOf(text []byte, likely sdk.Type) sdk.Type {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		var room [20]byte
		if string(strconv.AppendInt(room[:0], n, 10)) == string(text) {
			return sdk.TypeInt
		}
		return sdk.TypeText
	}
	for _, shape := range shapes {
		if (likely == sdk.TypeAbsent || likely == shape.Type) && shape.Match(text) {
			return shape.Type
		}
	}
	if likely != sdk.TypeAbsent {
		return typeOf(text, sdk.TypeAbsent)
	}
	return sdk.TypeText
}

func isNumber(t sdk.Type) bool { return t == sdk.TypeInt || t == sdk.TypeDecimal }

// A profile is the type that all of a column's values look like. It is absent until there is a value.
type profile struct{ looks sdk.Type }

func (p *profile) add(v sdk.Value) {
	if v.IsNull() || p.looks == sdk.TypeText {
		return
	}
	next := sdk.TypeText
	// A value that has a type already needs no other.
	if v.Type() == sdk.TypeText {
		next = typeOf(v.Bytes(), p.looks)
	}
	switch {
	case p.looks == sdk.TypeAbsent || p.looks == next:
		p.looks = next
	case isNumber(p.looks) && isNumber(next):
		p.looks = sdk.TypeDecimal
	default:
		p.looks = sdk.TypeText
	}
}

// profiles has those of a file's columns, by name. Sheets share them, as they share `types`.
type profiles map[string]*profile

func (ps profiles) add(run *sdk.Rows) {
	columns := make([]*profile, len(run.Table.Columns))
	for i, c := range run.Table.Columns {
		if ps[c.Name] == nil {
			ps[c.Name] = &profile{}
		}
		columns[i] = ps[c.Name]
	}
	for _, row := range run.All() {
		for i, v := range row.Values {
			columns[i].add(v)
		}
	}
}

// types returns the types that are worth a trial, by column.
func (ps profiles) types(format string) map[string]string {
	// An entry of `types` takes any column whose name is alike.
	alike := map[string]int{}
	for name := range ps {
		alike[names.Fold(name)]++
	}
	// These formats have numbers and booleans of their own, so digits in a text are meant as text.
	hasOwn := strings.HasPrefix(format, "json") || format == "xlsx"
	types := map[string]string{}
	for name, p := range ps {
		switch {
		case p.looks == sdk.TypeAbsent || p.looks == sdk.TypeText:
		case hasOwn && (isNumber(p.looks) || p.looks == sdk.TypeBool):
		case alike[names.Fold(name)] == 1 && hcltext.CanHold(name):
			types[name] = p.looks.String()
		}
	}
	return types
}
