package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	firingSQL = `SELECT trigger_name, event_manipulation, action_timing, action_statement, event_object_table
		FROM information_schema.triggers WHERE event_object_schema = database() AND event_object_table = ?`
	collationsSQL = `SELECT column_name, collation_name, table_name FROM information_schema.columns
		WHERE table_schema = database() AND table_name = ? AND collation_name IS NOT NULL`
	routinesSQL = `SELECT lower(routine_name), routine_definition FROM information_schema.routines
		WHERE routine_schema = database() AND find_in_set(lower(routine_name), ?)`
	dependantsSQL = `SELECT concat(k.table_name, '.', k.constraint_name), k.table_name, k.column_name, k.referenced_column_name, r.delete_rule, k.referenced_table_name
		FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r
			ON r.constraint_name = k.constraint_name AND r.table_name = k.table_name
		WHERE k.table_schema = database() AND r.constraint_schema = database() AND k.referenced_table_schema = database()
			AND k.referenced_table_name = ? AND (r.delete_rule NOT IN ('RESTRICT', 'NO ACTION') OR r.update_rule NOT IN ('RESTRICT', 'NO ACTION'))
		ORDER BY 1, k.ordinal_position`
)

// about runs one of the catalog's queries that end with the table's name.
func (c *conn) about(ctx context.Context, query string, t *tables.Table) ([][]string, error) {
	rows, err := tables.Texts(ctx, c, query, t.Name)
	return slices.DeleteFunc(rows, func(row []string) bool { return row[len(row)-1] != t.Name }), err
}

// Inspect implements [tables.Inspector]. It leaves out the triggers that do nothing once [conn.Mark] has been called.
func (c *conn) Inspect(ctx context.Context, t *tables.Table) (*tables.Target, error) {
	target := &tables.Target{From: t.SQL, View: t.Derived, Stamps: true}
	triggers, err := c.about(ctx, firingSQL, t)
	if err != nil {
		return nil, err
	}
	for _, row := range triggers {
		if !tables.Own(row[0]) && !sqltext.GuardedBy("xflow_trail", row[3]) {
			target.Triggers = append(target.Triggers, tables.Trigger{Name: row[0], Events: tables.EventNamed(row[1]), Preempts: row[2] == "BEFORE", Body: row[3]})
		}
	}
	if len(triggers) == 0 {
		shown, err := c.showsTriggers(ctx, t)
		if err != nil {
			return nil, err
		}
		target.Unknown = !shown
	}
	if target.Loose, err = c.looseColumns(ctx, t); err != nil {
		return nil, err
	}
	target.Refusal = refusalBy(target.Triggers)
	return target, tables.AddRoutines(target.Triggers, func(names []string) ([][]string, error) {
		return tables.Texts(ctx, c, routinesSQL, strings.Join(names, ","))
	})
}

// looseColumns reads collations only if an index has text. Any other key is looked up row by row anyway.
func (c *conn) looseColumns(ctx context.Context, t *tables.Table) ([]*tables.Column, error) {
	texts := slices.DeleteFunc(slices.Clone(t.Columns), func(c *tables.Column) bool { return !c.Loose })
	if !slices.ContainsFunc(slices.Concat(t.Unique...), func(c *tables.Column) bool { return c.Loose }) {
		return texts, nil
	}
	folding, err := c.Folding(ctx, t)
	return slices.DeleteFunc(texts, func(c *tables.Column) bool { return folding[c] == 0 }), err
}

var grant = regexp.MustCompile("^GRANT (?:ALL PRIVILEGES|.*\\bTRIGGER\\b.*?) ON (\\*|`.*`)\\.(\\*|`.*?`) TO ")

// showsTriggers reports whether the account has the privilege without which the catalog
// may list none of a table's triggers. SHOW GRANTS includes the roles that are active.
func (c *conn) showsTriggers(ctx context.Context, t *tables.Table) (bool, error) {
	grants, err := tables.Texts(ctx, c, "SHOW GRANTS")
	if err != nil {
		return false, err
	}
	for _, row := range grants {
		m := grant.FindStringSubmatch(row[0])
		if m == nil || (m[2] != "*" && m[2] != t.SQL) {
			continue
		}
		if m[1] == "*" {
			return true, nil
		}
		here, err := tables.Exists(ctx, c, tables.Statement("SELECT 1 FROM dual WHERE database() LIKE ").Value(nil, sdk.Text(strings.Trim(m[1], "`"))))
		if here || err != nil {
			return here, err
		}
	}
	return false, nil
}

// Select implements [tables.Inspector].
func (c *conn) Select(columns []*tables.Column) string {
	return "SELECT " + tables.List(columns) + " FROM "
}

// Dependants implements [tables.Inspector].
func (c *conn) Dependants(ctx context.Context, t *tables.Table) ([]tables.Dependant, error) {
	rows, err := c.about(ctx, dependantsSQL, t)
	return tables.GroupDependants(rows, quote), err
}
