package tables

import "regexp"

var (
	// reaching finds a word by which a trigger may write rows, or run what cannot be read here.
	reaching = regexp.MustCompile(`(?i)\b(insert|update|delete|merge|replace|call|perform|execute|prepare)\b`)
	// namedUse finds the uses of the new row that say which of its fields they concern.
	namedUse = regexp.MustCompile(`(?i)\bnew\s*\.\s*[^\s*]|\breturn\s+new\s*;`)
	// wholeUse finds any other use of the row, and the return of another.
	wholeUse = regexp.MustCompile(`(?i)\b(new|return)\b`)
)

// SetsFieldsOnly reports whether the trigger's text shows that it writes no row, and
// touches only the fields of the new one that it names, as one that stamps a date does.
func (g Trigger) SetsFieldsOnly() bool {
	rest := namedUse.ReplaceAllString(g.Body, " ")
	return rest != g.Body && !reaching.MatchString(g.Body) && !wholeUse.MatchString(rest)
}
