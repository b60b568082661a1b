package wire

import "strings"

// HintFormerNames is the attribute of a table that has been renamed. Its value is
// the earlier names, with a zero byte between them.
const HintFormerNames = HintPrefix + "former_names"

// FormerNames splits a value of [HintFormerNames].
func FormerNames(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == 0 })
}
