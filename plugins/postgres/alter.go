package postgres

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/alter"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ alter.Conn = (*conn)(nil)

const (
	labelsSQL = `SELECT enumtypid::regtype, enumlabel FROM pg_attribute JOIN pg_type y ON y.oid = atttypid
		JOIN pg_enum ON enumtypid IN (y.oid, typelem, typbasetype) WHERE attrelid = ?::regclass AND attname = ?`
	// serialSQL finds the sequence of a serial column, which has a type of its own. That of an identity follows its column's.
	serialSQL = `SELECT pg_get_serial_sequence(attrelid::regclass::text, attname) FROM pg_attribute
		WHERE attrelid = ?::regclass AND attname = ? AND attidentity = ''`
	// collationSQL finds a column's own collation, which a change of type would otherwise reset.
	collationSQL = `SELECT (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation o WHERE o.oid = attcollation)
		FROM pg_attribute JOIN pg_type y ON y.oid = atttypid
		WHERE attrelid = ?::regclass AND attname = ? AND attcollation <> typcollation`
	defaultSQL = `SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
		WHERE adrelid = ?::regclass AND attname = ?`
)

// RenameTable implements [alter.Conn]. The table moves to the schema that its new name has, if that has one.
func (c *conn) RenameTable(ctx context.Context, t tables.Ref, to string) ([]string, error) {
	at, err := c.place(ctx, sdk.Table{Name: to, Columns: []sdk.Column{{Native: code + ":"}}})
	if err != nil {
		return nil, err
	}
	rows, err := tables.Texts(ctx, c, "SELECT nspname, relname, current_schema() FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ?::regclass", t.SQL)
	if err != nil {
		return nil, err
	}
	schema, name := rows[0][0], rows[0][1]
	if at.schema == "" && t.Name == t.Qualified {
		at.schema = rows[0][2]
	}
	var statements []string
	if at.name != name {
		statements = append(statements, "ALTER TABLE "+t.SQL+" RENAME TO "+quote(at.name))
	}
	if at.missing {
		statements = append(statements, "CREATE SCHEMA "+quote(at.schema))
	}
	if at.schema != "" && at.schema != schema {
		statements = append(statements, "ALTER TABLE "+quote(schema)+"."+quote(at.name)+" SET SCHEMA "+quote(at.schema))
	}
	return statements, nil
}

// Redefine implements [alter.Conn].
func (c *conn) Redefine(ctx context.Context, t *tables.Table, column *tables.Column, r alter.Redefinition) ([]string, error) {
	statements, err := c.addLabels(ctx, t, column, r.Labels)
	if err != nil {
		return nil, err
	}
	head := "ALTER TABLE " + t.SQL + " ALTER COLUMN " + column.SQL
	if r.Nullable {
		statements = append(statements, head+" DROP NOT NULL")
	}
	if r.NoDefault {
		statements = append(statements, head+" DROP DEFAULT")
	}
	if r.Type == "" {
		return statements, nil
	}
	retype := head + " TYPE " + r.Type
	if column.Type == sdk.TypeBool {
		// No cast from a boolean is implicit, for its values or for its default.
		rows, err := tables.Texts(ctx, c, defaultSQL, t.SQL, column.Name)
		statements = append(statements, head+" DROP DEFAULT", retype+" USING "+column.SQL+"::integer")
		for _, row := range rows {
			statements = append(statements, head+" SET DEFAULT ("+row[0]+")::integer")
		}
		return statements, err
	}
	if column.Type == sdk.TypeText {
		rows, err := tables.Texts(ctx, c, collationSQL, t.SQL, column.Name)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			retype += " COLLATE " + row[0]
		}
	}
	statements = append(statements, retype)
	rows, err := tables.Texts(ctx, c, serialSQL, t.SQL, column.Name)
	if len(rows) > 0 && rows[0][0] != "" && slices.Contains([]string{"integer", "bigint"}, r.Type) {
		statements = append(statements, "ALTER SEQUENCE "+rows[0][0]+" AS "+r.Type)
	}
	return statements, err
}

// addLabels returns nothing for a column whose type is no enum, nor an array or a domain of one.
func (c *conn) addLabels(ctx context.Context, t *tables.Table, column *tables.Column, labels []string) (statements []string, err error) {
	if labels == nil {
		return nil, nil
	}
	rows, err := tables.Texts(ctx, c, labelsSQL, t.SQL, column.Name)
	if len(rows) == 0 {
		return nil, err
	}
	has := func(label string) bool {
		return slices.ContainsFunc(rows, func(row []string) bool { return row[1] == label })
	}
	for i, label := range labels {
		if has(label) {
			continue
		}
		statement := "ALTER TYPE " + rows[0][0] + " ADD VALUE IF NOT EXISTS " + quoteText(label)
		if next := slices.IndexFunc(labels[i:], has); next >= 0 {
			statement += " BEFORE " + quoteText(labels[i+next])
		}
		statements = append(statements, statement)
	}
	return statements, err
}
