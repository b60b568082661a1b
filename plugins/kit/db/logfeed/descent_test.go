package logfeed

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestDescentVouchesOnlyForATableThatSharedNoName(t *testing.T) {
	// "a>b" renames a, "-a" drops it, and "-" drops the database.
	for statements, want := range map[string]string{
		"a>b":             "b=a",
		"a>x x>b":         "b=a,x",
		"a>b b>a":         "a=a,b",
		"a>b c>d":         "b=a d=c",
		"a>b -c":          "b=a",
		"a>b a>c":         "b=a",
		"-a a>b":          "",
		"a>b -b":          "",
		"a>b -b b>c":      "",
		"-b a>b b>c":      "",
		"a>x y>a a>b -x":  "",
		"a>x b>a x>b":     "",
		"-A a>b":          "",
		"a>b -B":          "",
		"a>A":             "A=a",
		"a>b -":           "",
		"- a>b":           "",
		"a>b b>c -b c>d":  "d=a,b,c",
		"a>b -a b>a":      "",
		"a>b a>c b>a":     "",
		"a>b b>a a>b b>c": "c=a,b,a,b",
	} {
		d := newDescent()
		for statement := range strings.FieldsSeq(statements) {
			from, to, renames := strings.Cut(statement, ">")
			switch {
			case renames:
				d.take(&Event{Renames: []Rename{{from, to}}})
			case statement == "-":
				d.take(&Event{DiscardsAll: true})
			default:
				d.take(&Event{Discards: []string{statement[1:]}})
			}
		}
		var got []string
		for _, name := range slices.Sorted(maps.Keys(d.former)) {
			got = append(got, name+"="+strings.Join(d.former[name], ","))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("after %q it vouches for %q; want %q", statements, got, want)
		}
	}
}
