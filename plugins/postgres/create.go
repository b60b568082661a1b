package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Create(ctx context.Context, t sdk.Table) error {
	types := map[string]string{}
	for _, column := range t.Columns {
		if err := checkName(column.Name); err != nil {
			return err
		}
		types[column.Name] = c.typeFor(ctx, column, slices.Contains(t.Key, column.Name))
	}
	name, err := c.place(ctx, t)
	if err == nil {
		_, err = c.Exec(ctx, tables.CreateTable(name, t, quote, func(c sdk.Column) string { return types[c.Name] }))
	}
	return err
}

func checkName(name string) error {
	if len(name) > maxName || name == "" || strings.Contains(name, "\x00") {
		return fmt.Errorf("%q is not a name of 1 to %d bytes; give another in an alias block", name, maxName)
	}
	return nil
}

// place returns a new table's quoted name. What comes before a dot is its schema,
// if that exists or the table comes from PostgreSQL.
func (c *conn) place(ctx context.Context, t sdk.Table) (string, error) {
	schema, name, dotted := strings.Cut(t.Name, ".")
	if !dotted || checkName(schema) != nil {
		return quote(t.Name), checkName(t.Name)
	}
	found, err := tables.Exists(ctx, c, tables.Statement("SELECT FROM pg_namespace WHERE nspname = ").Value(nil, sdk.Text(schema)))
	if err == nil && !found {
		if !strings.HasPrefix(t.Columns[0].Native, code+":") {
			return quote(t.Name), checkName(t.Name)
		}
		err = c.run(ctx, "CREATE SCHEMA "+quote(schema))
	}
	if err != nil {
		return "", err
	}
	return quote(schema) + "." + quote(name), checkName(name)
}

var plainType = regexp.MustCompile(`^[a-z_][a-z0-9_. ]*(\(\d+(,-?\d+)?\))?[a-z ]*(\[\])?$`)

// catalogType finds the types whose values name things in the source's own catalog.
var catalogType = regexp.MustCompile(`^reg(class|collation|config|dictionary|namespace|oper|operator|proc|procedure|role|type)\b`)

// canKeep reports whether another PostgreSQL's type means the same here, if it exists.
func (c *conn) canKeep(native string, t sdk.Type) bool {
	if c.unencoded && strings.HasPrefix(native, "character") {
		return false
	}
	return plainType.MatchString(native) && !catalogType.MatchString(native) && c.column("", native, "").Type == t
}

// typeFor uses the source's own type if this server has it.
func (c *conn) typeFor(ctx context.Context, from sdk.Column, inKey bool) string {
	if from.Type == sdk.TypeTime && from.WiderType() == sdk.TypeText && strings.HasPrefix(from.Native, "mysql:") {
		return "interval"
	}
	if !strings.HasPrefix(from.Native, code+":") {
		from = tables.Widened(from)
	}
	if tables.Unenforced(from) || (c.unencoded && from.Type == sdk.TypeText) {
		from.Precision = 0
	}
	kind, native, _ := strings.Cut(from.Native, ":")
	base, numbers := tables.SplitType(native)
	if kind == code && c.canKeep(native, from.Type) {
		if rows, err := tables.Texts(ctx, c, "SELECT to_regtype(?)", native); err == nil && rows[0][0] != "" {
			return native
		}
	}
	switch {
	case inKey && from.Type == sdk.TypeJSON:
		return "text" // json cannot be compared.
	case kind == "mysql" && base == "bit" && len(numbers) == 1 && (from.Type == sdk.TypeInt || from.Type == sdk.TypeDecimal):
		return fmt.Sprintf("bit(%d)", numbers[0])
	case from.Type == sdk.TypeDecimal && from.Precision > 0 && from.Precision <= 1000 && from.Scale >= 0 && from.Scale <= from.Precision:
		return fmt.Sprintf("numeric(%d,%d)", from.Precision, from.Scale)
	case from.Type == sdk.TypeText && from.Precision > 0 && from.Precision <= 10<<20:
		return fmt.Sprintf("varchar(%d)", from.Precision)
	}
	return [...]string{
		sdk.TypeAbsent: "text", sdk.TypeNull: "text", sdk.TypeBool: "boolean", sdk.TypeInt: "bigint", sdk.TypeDecimal: "numeric",
		sdk.TypeFloat: "double precision", sdk.TypeText: "text", sdk.TypeBytes: "bytea", sdk.TypeDate: "date", sdk.TypeTime: "time",
		sdk.TypeTimestamp: "timestamp", sdk.TypeTimestampTZ: "timestamptz", sdk.TypeJSON: "json",
	}[from.Type]
}
