package aside

import (
	"fmt"
	"regexp"
)

var mendedMark = regexp.MustCompile(`~mended-\d+$`)

// MendedStem returns the name, without its extension, of an export of some rows of a file
// or a table. id is that of the first item.
func MendedStem(stem string, id int64) string { return fmt.Sprintf("%s~mended-%d", TableOf(stem), id) }

// TableOf undoes [MendedStem], so that rows which are sent again keep their table.
func TableOf(stem string) string { return mendedMark.ReplaceAllString(stem, "") }
