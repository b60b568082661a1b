package tables

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

// NameLimits are what a database asks of the names in a table.
type NameLimits struct {
	// Columns is the most that a table may have.
	Columns int
	// Ignores is what the database ignores in telling columns apart.
	Ignores sdk.Folding
	// Flaw continues a sentence that starts with a name, or is "" if the name will do.
	Flaw func(name string, column bool) string
}

// Check returns why no table can have the names in t, or nil.
func (l NameLimits) Check(t sdk.Table) error {
	if len(t.Columns) == 0 {
		return errors.New("the records have no columns")
	}
	if len(t.Columns) > l.Columns {
		return fmt.Errorf("there are %d columns, and a table holds at most %d; drop some with a map", len(t.Columns), l.Columns)
	}
	if flaw := l.flaw(t.Name, false); flaw != "" {
		return fmt.Errorf("the name %.100q %s; give another in an alias block", t.Name, flaw)
	}
	seen := map[string]string{}
	for _, c := range t.Columns {
		if flaw := l.flaw(c.Name, true); flaw != "" {
			return fmt.Errorf("the column name %.100q %s; give another in an alias block", c.Name, flaw)
		}
		folded := Fold(c.Name, l.Ignores)
		if other, taken := seen[folded]; taken {
			return fmt.Errorf("the database cannot tell column %q from %q; give one another name in an alias block", c.Name, other)
		}
		seen[folded] = c.Name
	}
	return nil
}

func (l NameLimits) flaw(name string, column bool) string {
	if strings.Contains(name, "\x00") || !utf8.ValidString(name) {
		return "has bytes that are not text"
	}
	return l.Flaw(name, column)
}
