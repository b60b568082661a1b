package names

import (
	"errors"
	"strings"
	"testing"
	"unicode"
)

func TestFind(t *testing.T) {
	const none, ambiguous = -1, -2
	for _, c := range []struct {
		place Place
		name  string
		among string
		want  int
	}{
		{Records, "ab", "AB|a_b|ab", 2},
		{Records, "first_name", "id|First Name", 1},
		{Database, "First Name", "id|first_name", 1},
		{Heading, "first_name", "\ufeffFirst\u00a0Name", 0},
		{Records, "ab", "abc|a-b", none},
		{Records, "\xff", "\xfe", none},
		{Records, "A\xff", "a\xfe|a\xff", 1},
		{Records, "AB", "a b|a_b", ambiguous},
		{Database, "AB", "a b|a_b", 1},
		{Heading, "AB", "a b|a_b", 0},
		{Database, "AB", "a_b|ab", ambiguous},
		{Heading, "AB", "a_b|ab", 1},
		{Heading, "A_B", "a b|ab", ambiguous},
		{Records, "SIRA", "sıra|sira", 1},
		{Database, "SIRA", "sıra|sira", 1},
		{Records, "SIRA", "sıra", 0},
		{Records, "ID", "\ufeffid|id", 1},
	} {
		got, err := FindIn(c.place, c.name, strings.Split(c.among, "|"), func(s string) string { return s })
		if _, ok := errors.AsType[*AmbiguousError](err); ok {
			got = ambiguous
		}
		if got != c.want {
			t.Errorf("place %d: %q among %q is %d, want %d", c.place, c.name, c.among, got, c.want)
		}
	}
}

func TestEveryCaseOfALetterIsAlike(t *testing.T) {
	for r := range unicode.MaxRune {
		for _, other := range []rune{unicode.SimpleFold(r), unicode.ToLower(r), unicode.ToUpper(r)} {
			if other != r && !Alike(string(r), string(other)) {
				t.Errorf("%U and %U are not alike", r, other)
			}
		}
	}
}
