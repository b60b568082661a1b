package tables

import (
	"context"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/xflow-etl/xflow/sdk"
)

// A Folder is a [Conn] that can tell what the collations of a table's columns ignore.
type Folder interface {
	Folding(ctx context.Context, t *Table) (map[*Column]sdk.Folding, error)
}

// Fold returns text without what f ignores. Collations take still more texts as
// equal, such as "ß" and "ss", which this keeps apart.
func Fold(text string, f sdk.Folding) string {
	if f&sdk.FoldTrailingSpaces != 0 {
		text = strings.TrimRight(text, " ")
	}
	if f&(sdk.FoldAccents|sdk.FoldComposition) != 0 {
		text = norm.NFD.String(text)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case f&sdk.FoldAccents != 0 && unicode.Is(unicode.Mn, r):
			return -1
		case f&sdk.FoldCase != 0, f&sdk.FoldASCIICase != 0 && r <= unicode.MaxASCII:
			return unicode.ToLower(r)
		}
		return r
	}, text)
}
