package sqlite

import (
	"context"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	definitionsSQL = `SELECT type, name, sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL`
	collationsSQL  = `SELECT i.name, upper(i.coll) FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) i
		WHERE l."unique" AND NOT l.partial AND i.key AND i.name IS NOT NULL`
	dependantsSQL = `SELECT t.name || '.' || k.id, t.name, k."from", coalesce(
			(SELECT name FROM pragma_table_xinfo(k."table") WHERE name = k."to" COLLATE NOCASE),
			(SELECT name FROM pragma_table_xinfo(k."table") WHERE pk = k.seq + 1)), k.on_delete
		FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
		WHERE t.type = 'table' AND k."table" = ? COLLATE NOCASE AND (k.on_delete NOT IN ('NO ACTION', 'RESTRICT') OR k.on_update NOT IN ('NO ACTION', 'RESTRICT'))
		ORDER BY t.name, k.id, k.seq`
)

var (
	firing         = regexp.MustCompile(`(?is)(\bAFTER\s+)?\b(INSERT|UPDATE|DELETE)\s+O[NF]\b(.*)`)
	conflictClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\s+(ROLLBACK|FAIL|IGNORE|REPLACE)\b`)
	collateClause  = regexp.MustCompile(`(?i)\bCOLLATE\b`)
)

// Inspect implements [tables.Inspector]. No pragma gives a column's collation, so any
// column of a table that names one counts as loose.
func (c *conn) Inspect(ctx context.Context, t *tables.Table) (*tables.Target, error) {
	rows, err := tables.Texts(ctx, c, definitionsSQL, t.Name)
	if err != nil {
		return nil, err
	}
	target, collates := &tables.Target{From: t.SQL, View: t.Derived}, t.Derived
	for _, row := range rows {
		if row[0] != "trigger" {
			target.Resolves = target.Resolves || conflictClause.MatchString(row[2])
			collates = collates || collateClause.MatchString(row[2])
			continue
		}
		if tables.Own(row[1]) || c.skipsTriggers {
			continue
		}
		g := tables.Trigger{Name: row[1], Events: tables.OnInsert | tables.OnUpdate | tables.OnDelete, Preempts: true, Body: row[2]}
		if m := firing.FindStringSubmatch(row[2]); m != nil {
			g = tables.Trigger{Name: row[1], Events: tables.EventNamed(m[2]), Preempts: m[1] == "", Body: m[3]}
		}
		target.Triggers = append(target.Triggers, g)
	}
	for _, column := range t.Columns {
		if collates && (column.Type == sdk.TypeText || column.Type == sdk.TypeAbsent) {
			target.Loose = append(target.Loose, column)
		}
	}
	return target, nil
}

// Folding implements [tables.Folder], for the columns of unique indexes.
func (c *conn) Folding(ctx context.Context, t *tables.Table) (map[*tables.Column]sdk.Folding, error) {
	rows, err := tables.Texts(ctx, c, collationsSQL, t.Name)
	folding := map[*tables.Column]sdk.Folding{}
	for _, row := range rows {
		folding[t.Column(row[0])] |= map[string]sdk.Folding{"NOCASE": sdk.FoldASCIICase, "RTRIM": sdk.FoldTrailingSpaces}[row[1]]
	}
	return folding, err
}

// Select implements [tables.Inspector].
func (c *conn) Select(columns []*tables.Column) string {
	return "SELECT " + tables.Join(columns, ", ", func(c *tables.Column) string { return "+" + c.SQL }) + " FROM "
}

// Dependants implements [tables.Inspector].
func (c *conn) Dependants(ctx context.Context, t *tables.Table) ([]tables.Dependant, error) {
	rows, err := tables.Texts(ctx, c, dependantsSQL, t.Name)
	return tables.GroupDependants(rows, quote), err
}

// Resume implements [tables.Resumer].
func (c *conn) Resume(ctx context.Context) (bool, error) {
	err := c.run(ctx, "BEGIN")
	if err != nil && strings.Contains(err.Error(), "within a transaction") {
		return false, nil
	}
	return err == nil, err
}

// CheckNames implements [tables.Inspector].
func (c *conn) CheckNames(t sdk.Table) error {
	return tables.NameLimits{Columns: 2000, Ignores: sdk.FoldASCIICase, Flaw: func(name string, column bool) string {
		if !column && strings.HasPrefix(strings.ToLower(name), "sqlite_") {
			return "is one that SQLite keeps for itself"
		}
		return ""
	}}.Check(t)
}
