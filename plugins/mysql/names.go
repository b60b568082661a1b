package mysql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var systemColumns = []string{"DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID"}

// CheckNames implements [tables.Inspector].
func (c *conn) CheckNames(t sdk.Table) error {
	return tables.NameLimits{Columns: 1017, Ignores: sdk.FoldCase, Flaw: func(name string, column bool) string {
		switch {
		case name == "" || utf8.RuneCountInString(name) > 64:
			return "is not of 1 to 64 characters"
		case strings.TrimRight(name, " \t\r\n") != name:
			return "ends with a space"
		case strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
			return "has a character that MySQL's names cannot"
		case !column && fileNameSize(name) > 250:
			return "is too long for the name of the table's file"
		case column && slices.Contains(systemColumns, strings.ToUpper(name)):
			return "is one that InnoDB keeps for itself"
		}
		return ""
	}}.Check(t)
}

// fileNameSize is the most bytes that the server may spell a table's name with on disk.
func fileNameSize(name string) (size int) {
	for _, r := range name {
		if r == '_' || (r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))) {
			size++
		} else {
			size += len("@0000")
		}
	}
	return size
}
