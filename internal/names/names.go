// Package names holds the one rule by which the name of a table or a column is
// matched: an exact name first, and otherwise the only one that differs just in
// letter case, spaces and underscores. A name that could mean two is an error.
//
// Most callers need [Find]. [Fold] gives a key for a map.
package names

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Fold leaves what counts of a name. Bytes that are not UTF-8 stay as they are.
func Fold(name string) string {
	folded := make([]byte, 0, len(name))
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		switch {
		case r == utf8.RuneError:
			folded = append(folded, name[:size]...)
		case r != '_' && !IsSpace(r):
			folded = utf8.AppendRune(folded, foldCase(r))
		}
		name = name[size:]
	}
	return string(folded)
}

func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// IsSpace reports whether r is white space, or one of the invisible marks that
// programs leave in headings.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// Alike reports whether two names differ at most in letter case, spaces and underscores.
func Alike(a, b string) bool { return a == b || Fold(a) == Fold(b) }

// An AmbiguousError says that a name is like two others, and exactly neither.
type AmbiguousError struct{ Name, First, Second string }

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%q could be %q or %q", e.Name, e.First, e.Second)
}

// Find returns the position of the item that a name stands for, or -1. Its only
// error is an [*AmbiguousError].
func Find[T any](name string, items []T, nameOf func(T) string) (int, error) {
	return FindIn(Records, name, items, nameOf)
}

// Index is [Find] for a list of names.
func Index(name string, list []string) (int, error) {
	return Find(name, list, func(s string) string { return s })
}

// FindIn is [Find] for the names of another place than [Records].
func FindIn[T any](place Place, name string, items []T, nameOf func(T) string) (int, error) {
	if i := slices.IndexFunc(items, func(item T) bool { return nameOf(item) == name }); i >= 0 {
		return i, nil
	}
	var alike, near []int
	folded := Fold(name)
	for i, item := range items {
		if Fold(nameOf(item)) != folded {
			continue
		}
		alike = append(alike, i)
		if place.Near(name, nameOf(item)) {
			near = append(near, i)
		}
	}
	if len(near) > 0 {
		alike = near
	}
	switch len(alike) {
	case 0:
		return -1, nil
	case 1:
		return alike[0], nil
	}
	return -1, &AmbiguousError{Name: name, First: nameOf(items[alike[0]]), Second: nameOf(items[alike[1]])}
}

// A Place is where names are looked for. It only settles a tie between names that
// are alike: "AB" is "a_b" and not "a b" in a database, and the reverse in a heading.
type Place uint8

const (
	// Records are rows on their way.
	Records Place = iota
	// Database is a database's catalogue, where a name with the same spaces wins.
	Database
	// Heading is a file's row of names, where one with the same underscores wins.
	Heading
)

// Near reports whether two names are alike in the way that wins a tie.
func (p Place) Near(a, b string) bool {
	if !Alike(a, b) {
		return false
	}
	switch p {
	case Database:
		bare := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
		return bare(a) == bare(b)
	case Heading:
		return FoldHeading(a) == FoldHeading(b)
	default:
		separates := func(r rune) bool { return r == '_' || unicode.IsSpace(r) }
		return strings.EqualFold(without(a, separates), without(b, separates))
	}
}

// FoldHeading is [Fold] but for underscores, which it keeps. It tells a row of
// labels ("Order ID") from a row of names (order_id) in one file.
func FoldHeading(name string) string { return strings.Map(foldCase, without(name, IsSpace)) }

func without(name string, drop func(rune) bool) string {
	return strings.Join(strings.FieldsFunc(name, drop), "")
}
