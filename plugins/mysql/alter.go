package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/alter"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ alter.Conn = (*conn)(nil)

// RenameTable implements [alter.Conn].
func (c *conn) RenameTable(_ context.Context, t tables.Ref, to string) ([]string, error) {
	if !strings.EqualFold(t.Name, to) {
		return []string{"RENAME TABLE " + t.SQL + " TO " + quote(to)}, nil
	}
	// With lower_case_table_names, a name that differs only in letter case is in use.
	return []string{"RENAME TABLE " + t.SQL + " TO xflow_renaming, xflow_renaming TO " + quote(to)}, nil
}

const (
	literalPattern = `'(?:[^'\\]|''|\\.)*'`
	// enclosedPattern passes over a literal or a quoted name, in which no keyword counts.
	enclosedPattern = literalPattern + "|`(?:[^`]|``)*`"
)

var (
	// leadingType finds the type at the start of a definition, as the server writes it.
	leadingType = regexp.MustCompile(`^\w+(?:\((?:[^'()]|` + literalPattern + `)*\))?(?: unsigned)?(?: zerofill)?`)
	notNull     = regexp.MustCompile(enclosedPattern + `| NOT NULL`)
	constant    = regexp.MustCompile(enclosedPattern + `| DEFAULT (?:` + literalPattern + `|-?[\d.]+)`)
	nowCall     = regexp.MustCompile(enclosedPattern + `|(?i) current_timestamp(?:\(\d?\))?`)
	// plainDefault finds a default that MySQL lets a large type have only in brackets.
	plainDefault = regexp.MustCompile(enclosedPattern + `| DEFAULT ` + literalPattern)
)

// replaceClause rewrites the matches of a pattern that are not enclosed.
func replaceClause(definition string, pattern *regexp.Regexp, with func(clause string) string) string {
	return pattern.ReplaceAllStringFunc(definition, func(match string) string {
		if match[0] != ' ' {
			return match
		}
		return with(match)
	})
}

// Redefine implements [alter.Conn]. MODIFY takes a whole definition, so the server's own text of it is edited.
func (c *conn) Redefine(ctx context.Context, t *tables.Table, column *tables.Column, r alter.Redefinition) ([]string, error) {
	before, err := c.definitionOf(ctx, t, column)
	if err != nil {
		return nil, err
	}
	definition := before
	if r.Nullable {
		definition = replaceClause(definition, notNull, func(string) string { return " NULL" })
	}
	if r.NoDefault {
		definition = replaceClause(definition, constant, func(string) string { return "" })
	}
	if r.Type != "" {
		definition = c.retyped(definition, r.Type)
	}
	if definition == before {
		return nil, nil
	}
	return []string{"ALTER TABLE " + t.SQL + " MODIFY COLUMN " + column.SQL + " " + definition}, nil
}

func (c *conn) retyped(definition, to string) string {
	rest := definition[len(leadingType.FindString(definition)):]
	base, numbers := tables.SplitType(to)
	switch {
	case base == "datetime" || base == "timestamp":
		// The present time must have the column's own precision.
		return to + replaceClause(rest, nowCall, func(string) string { return fmt.Sprintf(" current_timestamp(%d)", tables.Number(numbers, 0, 0)) })
	case !c.mariaDB && (strings.HasSuffix(base, "text") || strings.HasSuffix(base, "blob")):
		return to + replaceClause(rest, plainDefault, func(clause string) string { return " DEFAULT (" + strings.TrimPrefix(clause, " DEFAULT ") + ")" })
	}
	return to + rest
}

// definitionOf returns what follows a column's name in the statement that would make its table.
func (c *conn) definitionOf(ctx context.Context, t *tables.Table, column *tables.Column) (string, error) {
	rows, err := tables.Texts(ctx, c, "SHOW CREATE TABLE "+t.SQL)
	if err != nil {
		return "", err
	}
	// A line break in a literal is written as an escape.
	_, rest, found := strings.Cut(rows[0][1], "\n  "+column.SQL+" ")
	if !found {
		return "", fmt.Errorf("SHOW CREATE TABLE does not show column %q", column.Name)
	}
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSuffix(line, ","), nil
}
