package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/sdk"
)

// inspectSQL gives rows of four fields, of which the first says what the row is about.
// The triggers of partitions and heirs count as the table's own. TimescaleDB's chunks inherit
// from their table, but hold its rows as partitions do.
const inspectSQL = `WITH RECURSIVE family AS (
		SELECT ?::regclass::oid AS id, false AS heir UNION SELECT inhrelid, true FROM pg_inherits JOIN family ON inhparent = id),
	reading AS (SELECT polpermissive AS permits, pg_get_expr(polqual, polrelid) = 'true' AS everything
		FROM pg_policy JOIN family ON polrelid = id AND NOT heir
		WHERE polcmd IN ('r', '*') AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END))
	SELECT 'table', relkind::text, row_security_active(id)::text,
			(NOT EXISTS (SELECT FROM reading WHERE permits AND everything) OR EXISTS (SELECT FROM reading WHERE NOT permits AND NOT everything))::text
		FROM family JOIN pg_class c ON c.oid = id WHERE NOT heir
	UNION SELECT 'heir', ` + pgsql.Name + `, '', '' FROM family JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE heir AND NOT relispartition AND nspname <> '_timescaledb_internal'
	UNION SELECT 'trigger', tgname::text, tgtype::text, prosrc FROM family JOIN pg_trigger ON tgrelid = id JOIN pg_proc p ON p.oid = tgfoid
		WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgname <> 'ts_insert_blocker' AND tgname !~ '^` + tables.OwnPrefix + `'
	UNION SELECT 'rule', rulename::text, ev_type::text || is_instead::text, pg_get_ruledef(r.oid) FROM family JOIN pg_rewrite r ON ev_class = id
		WHERE NOT heir AND ev_type <> '1' AND ev_enabled IN ('O', 'A')
	UNION SELECT 'loose', attname::text, '', '' FROM family JOIN pg_attribute ON attrelid = id JOIN pg_collation l ON l.oid = attcollation
		WHERE NOT heir AND NOT collisdeterministic`

const routinesSQL = `SELECT lower(proname), prosrc FROM pg_proc
	WHERE proname = ANY (string_to_array(?, ',')::name[]) AND pronamespace <> 'pg_catalog'::regnamespace`

// The bits of pg_trigger.tgtype.
const (
	forEachRow = 1 << iota
	firesBefore
	firesOnInsert
	firesOnDelete
	firesOnUpdate
	_
	firesInstead
)

// Inspect implements [tables.Inspector].
func (c *conn) Inspect(ctx context.Context, t *tables.Table) (*tables.Target, error) {
	query := inspectSQL
	if c.replica {
		query = inspectAsReplicaSQL
	}
	rows, err := tables.Texts(ctx, c.catalog(), query, t.SQL)
	if err != nil {
		return nil, err
	}
	target := &tables.Target{From: t.SQL}
	for _, row := range rows {
		switch row[0] {
		case "table":
			target.View = row[1] == "v" || row[1] == "f"
			target.Restricted = row[2] == "true"
			target.Hides = target.Restricted && row[3] == "true"
		case "heir":
			target.Heirs = append(target.Heirs, row[1])
		case "trigger":
			target.Triggers = append(target.Triggers, readTrigger(row[1], row[2], row[3]))
		case "rule":
			_, action, _ := strings.Cut(row[3], " DO ")
			event := map[byte]tables.Events{'2': tables.OnUpdate, '3': tables.OnInsert, '4': tables.OnDelete}[row[2][0]]
			target.Triggers = append(target.Triggers, tables.Trigger{Name: row[1], Events: event, Preempts: row[2][1:] == "true", Body: action})
		case "loose":
			target.Loose = append(target.Loose, t.Column(row[1]))
		}
	}
	if len(target.Heirs) > 0 {
		target.From = "ONLY " + t.SQL
	}
	t.Select = selectAll(t.Columns) + target.From
	// One that fires only on TRUNCATE never sees a load.
	target.Triggers = slices.DeleteFunc(target.Triggers, func(g tables.Trigger) bool { return g.Events == 0 })
	for _, column := range t.Columns {
		if isCitext(column) {
			target.Loose = append(target.Loose, column)
		}
	}
	return target, tables.AddRoutines(target.Triggers, func(names []string) ([][]string, error) {
		return tables.Texts(ctx, c, routinesSQL, strings.Join(names, ","))
	})
}

// isCitext allows for an extension whose schema is not in the search path.
func isCitext(c *tables.Column) bool {
	return c.Native == code+":citext" || strings.HasSuffix(c.Native, ".citext")
}

func readTrigger(name, tgtype, body string) tables.Trigger {
	bits, _ := strconv.Atoi(tgtype)
	g := tables.Trigger{Name: name, Body: body, Preempts: bits&forEachRow != 0 && bits&(firesBefore|firesInstead) != 0}
	for bit, event := range map[int]tables.Events{firesOnInsert: tables.OnInsert, firesOnUpdate: tables.OnUpdate, firesOnDelete: tables.OnDelete} {
		if bits&bit != 0 {
			g.Events |= event
		}
	}
	return g
}

// Select implements [tables.Inspector].
func (c *conn) Select(columns []*tables.Column) string { return selectAll(columns) }

const dependantsSQL = `SELECT k.oid, conrelid::regclass,
		(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[i]),
		(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[i]),
		CASE confdeltype WHEN 'c' THEN 'CASCADE' ELSE '' END
	FROM pg_constraint k, generate_subscripts(conkey, 1) i
	WHERE confrelid = ?::regclass AND contype = 'f' AND conparentid = 0 AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r')) ORDER BY 1, i`

// Dependants implements [tables.Inspector].
func (c *conn) Dependants(ctx context.Context, t *tables.Table) ([]tables.Dependant, error) {
	if c.replica {
		// A foreign key acts by triggers.
		return nil, nil
	}
	rows, err := tables.Texts(ctx, c.catalog(), dependantsSQL, t.SQL)
	list := tables.GroupDependants(rows, quote)
	for i, d := range list {
		// A regclass is quoted already.
		list[i].Name, list[i].SQL = strings.ReplaceAll(d.Name, `"`, ""), d.Name
	}
	return list, err
}

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// CheckNames implements [tables.Inspector].
func (c *conn) CheckNames(t sdk.Table) error {
	return tables.NameLimits{Columns: 1600, Flaw: func(name string, column bool) string {
		switch {
		case name == "" || len(name) > maxName:
			return "is not of 1 to " + strconv.Itoa(maxName) + " bytes"
		case column && slices.Contains(systemColumns, name):
			return "is one that PostgreSQL keeps for itself"
		}
		return ""
	}}.Check(t)
}
