package sqlite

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

// checkDistinct refuses a name that differs from another table's only in case.
func (c *conn) checkDistinct(ctx context.Context, name string) error {
	refs, err := c.Tables(ctx)
	if err != nil {
		return err
	}
	for _, r := range refs {
		if r.Name != name && strings.EqualFold(r.Name, name) {
			return fmt.Errorf("SQLite cannot tell it from %q; give it another name with an alias block", r.Name)
		}
	}
	return nil
}

// plainType leaves no room for a constraint.
var plainType = regexp.MustCompile(`(?i)^((unsigned big|varying|native|double|character) )?([a-z_][a-z0-9_]*)( unsigned)? ?(\(\d+(, ?\d+)?\))?$`)

var keywords = regexp.MustCompile(`(?i)\b(unique|check|default|null|not|primary|references|constraint|collate|generated|as)\b`)

// floatDigits is how many digits always survive a REAL.
const floatDigits = 15

// typeFor names a type with TEXT in it where SQLite would otherwise turn digits into a REAL.
func typeFor(from sdk.Column) string {
	if native, ok := strings.CutPrefix(from.Native, code+":"); ok && column("", native).Type == from.Type {
		if native == "" || (plainType.MatchString(native) && !keywords.MatchString(native)) {
			return native
		}
	}
	if tables.Unenforced(from) && from.WiderType() != sdk.TypeAbsent {
		return "" // A column with no type takes anything as it is.
	}
	switch sized := from.Precision > 0 && from.Scale >= 0 && from.Scale <= from.Precision; {
	case from.Type == sdk.TypeDecimal && sized && from.Precision <= floatDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", from.Precision, from.Scale)
	case from.Type == sdk.TypeDecimal && sized:
		return fmt.Sprintf("DECIMAL_TEXT(%d,%d)", from.Precision, from.Scale)
	case from.Type == sdk.TypeText && sized:
		return fmt.Sprintf("VARCHAR(%d)", from.Precision)
	}
	return [...]string{
		sdk.TypeBool: "BOOLEAN", sdk.TypeInt: "INTEGER", sdk.TypeDecimal: "DECIMAL_TEXT", sdk.TypeFloat: "REAL", sdk.TypeText: "TEXT",
		sdk.TypeBytes: "BLOB", sdk.TypeDate: "DATE", sdk.TypeTime: "TIME", sdk.TypeTimestamp: "DATETIME",
		sdk.TypeTimestampTZ: "TIMESTAMPTZ", sdk.TypeJSON: "JSON_TEXT",
	}[from.Type]
}
