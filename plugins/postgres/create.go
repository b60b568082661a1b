package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Create(ctx context.Context, t sdk.Table) error {
	d := c.DDL()
	rendered, err := d.Render(ctx, design.Plain(t), design.NewNames(d.Style()))
	if err != nil {
		return err
	}
	return tables.Run(ctx, c, rendered.Statements()...)
}

func checkName(name string) error {
	if len(name) > maxName || name == "" || strings.Contains(name, "\x00") {
		return fmt.Errorf("%q is not a name of 1 to %d bytes; give another in an alias block", name, maxName)
	}
	return nil
}

// A location is where a new table goes.
type location struct {
	// schema is empty for the first of the search path, and missing is set if it has to be made.
	schema, name string
	missing      bool
}

// qualify quotes a name in the location's schema.
func (p location) qualify(name string) string {
	if p.schema == "" {
		return quote(name)
	}
	return quote(p.schema) + "." + quote(name)
}

// place takes what comes before a dot for a table's schema, if that exists or the table comes from PostgreSQL.
func (c *conn) place(ctx context.Context, t sdk.Table) (location, error) {
	schema, name, dotted := strings.Cut(t.Name, ".")
	if !dotted || checkName(schema) != nil {
		return location{name: t.Name}, checkName(t.Name)
	}
	found, err := tables.Exists(ctx, c, tables.Statement("SELECT FROM pg_namespace WHERE nspname = ").Value(nil, sdk.Text(schema)))
	if err != nil {
		return location{}, err
	}
	if !found && !strings.HasPrefix(t.Columns[0].Native, code+":") {
		return location{name: t.Name}, checkName(t.Name)
	}
	return location{schema: schema, name: name, missing: !found}, checkName(name)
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
