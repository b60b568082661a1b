package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/alter"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ alter.Conn = (*conn)(nil)

// RenameTable implements [alter.Conn].
func (c *conn) RenameTable(_ context.Context, t tables.Ref, to string) ([]string, error) {
	if !strings.EqualFold(t.Name, to) {
		return []string{"ALTER TABLE " + t.SQL + " RENAME TO " + quote(to)}, nil
	}
	// SQLite takes a name that differs only in letter case to be in use.
	const spare = "xflow_renaming"
	return []string{"ALTER TABLE " + t.SQL + " RENAME TO " + spare, "ALTER TABLE " + spare + " RENAME TO " + quote(to)}, nil
}

// Redefine implements [alter.Conn]. SQLite has no statement to change a type, a check or a default, so the
// table's own statement is edited, as its manual describes. To rebuild the table would fire its foreign keys' actions.
func (c *conn) Redefine(ctx context.Context, t *tables.Table, col *tables.Column, r alter.Redefinition) ([]string, error) {
	rows, err := tables.Texts(ctx, c, "SELECT sql, (SELECT schema_version FROM pragma_schema_version), (SELECT strict FROM pragma_table_list(?)) "+
		"FROM sqlite_schema WHERE type = 'table' AND name = ?", t.Name, t.Name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	text, strict := rows[0][0], rows[0][2] == "1"
	version, err := strconv.Atoi(rows[0][1])
	if err != nil {
		return nil, fmt.Errorf("read the schema's version: %w", err)
	}
	rowid := len(t.Primary) == 1 && t.Primary[0] == col && strings.EqualFold(col.Native, code+":INTEGER")
	if rowid || strict {
		// Their types decide how the rows are stored, and already take all that SQLite lets them.
		r.Type = ""
	}
	start, end := findDefinition(text, slices.Index(t.Columns, col))
	edited := text[:start] + redefine(text[start:end], col, r) + text[end:]
	var statements []string
	if edited != text {
		statements = []string{
			"PRAGMA writable_schema = ON",
			"UPDATE sqlite_schema SET sql = " + quoteText(edited) + " WHERE type = 'table' AND name = " + quoteText(t.Name),
			"PRAGMA schema_version = " + strconv.Itoa(version+1),
			"PRAGMA writable_schema = RESET",
		}
	}
	if r.Type != "" && col.Cast == numericCast && column("", r.Type).Cast != numericCast && column("", r.Type).Type != sdk.TypeFloat {
		// A column of text must hold no numbers.
		statements = append(statements, fmt.Sprintf("UPDATE %[1]s SET %[2]s = CAST(%[2]s AS TEXT) WHERE typeof(%[2]s) IN ('integer', 'real')", t.SQL, col.SQL))
	}
	if r.Nullable {
		statements = append(statements, "ALTER TABLE "+t.SQL+" ALTER COLUMN "+col.SQL+" DROP NOT NULL")
	}
	return statements, nil
}

// findDefinition returns where, in the statement that made a table, a column's definition goes on after its name, and where it ends.
func findDefinition(statement string, position int) (start, end int) {
	depth, item := 0, 0
	for _, at := range token.FindAllStringIndex(statement, -1) {
		word := statement[at[0]:at[1]]
		switch {
		case depth == 1 && (word == "," || word == ")"):
			if item == position {
				return start, at[0]
			}
			item++
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth == 1 && item == position && start == 0 && !isComment(word) && strings.TrimSpace(word) != "":
			start = at[1]
		}
	}
	return 0, 0
}

const literalPattern = `(?:'[^']*')+`

var (
	// labelCheck is the check that stands for an enumeration.
	labelCheck      = regexp.MustCompile(`CHECK \((?:(?:"[^"]*")+|(?:` + "`[^`]*`" + `)+) IN \(` + literalPattern + `(?:, ` + literalPattern + `)*`)
	constantDefault = regexp.MustCompile(`(?i)\sDEFAULT\s+(?:` + literalPattern + `|-?[\d.]+\b)`)
)

// redefine is given what follows a column's name.
func redefine(definition string, col *tables.Column, r alter.Redefinition) string {
	if declared := strings.TrimPrefix(col.Native, code+":"); r.Type != "" && declared != "" {
		rest := strings.TrimLeft(definition, " \t\r\n")
		if len(rest) >= len(declared) && strings.EqualFold(rest[:len(declared)], declared) {
			definition = " " + r.Type + rest[len(declared):]
		}
	}
	if r.NoDefault {
		definition = constantDefault.ReplaceAllString(definition, "")
	}
	return labelCheck.ReplaceAllStringFunc(definition, func(check string) string {
		for _, label := range r.Labels {
			if !slices.Contains(words(check), quoteText(label)) {
				check += ", " + quoteText(label)
			}
		}
		return check
	})
}
