// Package names matches the names of tables and columns as all of xflow does: an
// exact name first, and otherwise the only one that differs just in letter case,
// spaces and underscores. A name that could mean two is an error.
//
// Most callers need [Find]. [Fold] gives a key for a map, and [Covers] tests an
// entry of a list of tables.
//
// The core matches by the same rule and imports no plugin, so the rule itself is
// in an internal package, which this one opens to other modules.
package names

import rule "github.com/xflow-etl/xflow/internal/names"

// An AmbiguousError says that a name is like two others, and exactly neither.
type AmbiguousError = rule.AmbiguousError

// A Place is where names are looked for. It only breaks a tie between names that
// are alike: "AB" is "a_b" and not "a b" in a database, and the reverse in a heading.
type Place = rule.Place

const (
	// Database is a database's catalogue, where a name with the same spaces wins.
	Database = rule.Database
	// Heading is a file's row of names, where one with the same underscores wins.
	Heading = rule.Heading
)

// Find returns the position of the item that a name stands for, or -1. Its only
// error is an [*AmbiguousError].
func Find[T any](name string, items []T, nameOf func(T) string) (int, error) {
	return rule.Find(name, items, nameOf)
}

// Index is [Find] for a list of names.
func Index(name string, list []string) (int, error) { return rule.Index(name, list) }

// FindIn is [Find] for the names in a database or a heading.
func FindIn[T any](place Place, name string, items []T, nameOf func(T) string) (int, error) {
	return rule.FindIn(place, name, items, nameOf)
}

// Alike reports whether two names differ at most in letter case, spaces and underscores.
func Alike(a, b string) bool { return rule.Alike(a, b) }

// Fold returns a key that is equal for names that are [Alike].
func Fold(name string) string { return rule.Fold(name) }

// FoldHeading is [Fold] but for underscores, which it keeps.
func FoldHeading(name string) string { return rule.FoldHeading(name) }

// IsSpace reports whether r is white space, or one of the invisible marks that
// programs leave in headings.
func IsSpace(r rune) bool { return rule.IsSpace(r) }

// Covers reports whether an entry of a list of tables, which is a name or a pattern
// such as "sales_*", stands for a table.
func Covers(entry, table string) bool { return rule.Covers(entry, table) }
