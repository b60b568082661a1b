package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The limits that decide a new column's type. Lengths are in characters of four bytes.
const (
	maxDigits, maxScale = fit.UsualPrecision, fit.UsualScale
	// rowLength is how much VARCHAR a row is given, of which a page holds the short ones.
	rowLength      = 12000
	shortLength    = 64
	shortRowLength = 1000
	// mostTexts is about how many LONGTEXT columns fit a page.
	mostTexts = 150
)

func (c *conn) Create(ctx context.Context, t sdk.Table) error {
	return c.CreateFor(ctx, t, new(sdk.Rows))
}

// CreateFor implements [tables.Sizer].
func (c *conn) CreateFor(ctx context.Context, t sdk.Table, sample *sdk.Rows) error {
	plain := design.Plain(t)
	plain.Sample = sample
	d := c.DDL()
	rendered, err := d.Render(ctx, plain, design.NewNames(d.Style()))
	if err != nil {
		return err
	}
	return tables.Run(ctx, c, rendered.Statements()...)
}

// plainTypes returns the type of each column that its values call for. The columns of fixed have theirs already.
func (c *conn) plainTypes(columns []sdk.Column, fixed map[string]string) []string {
	long, short := rowLength, shortRowLength
	types := make([]string, len(columns))
	for i, from := range roomy(columns) {
		if types[i] = cmp.Or(fixed[from.Name], c.nativeType(from)); types[i] != "" {
			continue
		}
		length := from.Precision
		types[i] = fmt.Sprintf("VARCHAR(%d)", length)
		switch text := from.Type == sdk.TypeText || from.Type <= sdk.TypeNull; {
		case text && length > 0 && length < shortLength && length <= short:
			short -= length
		case text && length >= shortLength && length <= long:
			long -= length
		default:
			types[i] = nearestType(from)
		}
	}
	return types
}

// tableOptions gives a collation that keeps apart keys which differ in case or in spaces at the end.
func (c *conn) tableOptions() string {
	const options = "ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE "
	if c.mariaDB {
		return options + "utf8mb4_nopad_bin"
	}
	return options + "utf8mb4_0900_bin"
}

// roomy returns columns that take what the source holds, without the limits that it does not enforce.
func roomy(columns []sdk.Column) []sdk.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		switch {
		case strings.HasPrefix(c.Native, code+":") && c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ:
			// Zero dates and long times are at home here.
		case c.WiderType() != sdk.TypeAbsent:
			columns[i] = tables.Widened(c)
		case tables.Unenforced(c) && c.Type == sdk.TypeText && len(columns) <= mostTexts:
			columns[i].Precision = 0
		case tables.Unenforced(c) && c.Type == sdk.TypeDecimal && c.Precision > 0:
			columns[i].Precision = max(c.Precision, maxDigits)
		}
	}
	return columns
}

// nativeType returns the source's own type, or "" if that is of no use here.
func (c *conn) nativeType(from sdk.Column) string {
	kind, native, _ := strings.Cut(from.Native, ":")
	base, numbers := tables.SplitType(native)
	switch {
	case kind == "postgres" && base == "bit" && from.Type == sdk.TypeText && len(numbers) == 1 && numbers[0] <= 64:
		return fmt.Sprintf("BIT(%d)", numbers[0])
	case kind != code || c.column("", native, false).Type != from.Type:
	case strings.HasPrefix(native, "enum("), strings.HasPrefix(native, "set("):
		word, _, _ := strings.Cut(native, "(")
		return word + "(" + tables.Join(members(native), ",", func(m string) string { return string(appendQuoted(nil, []byte(m))) }) + ")"
	case plainType.MatchString(native), slices.Contains(shapes, native), c.mariaDB && (native == "uuid" || native == "inet6"):
		return native
	}
	return ""
}

func nearestType(from sdk.Column) string {
	switch {
	case from.Type == sdk.TypeText && from.Native == "postgres:uuid":
		return "VARCHAR(36)"
	case from.Type != sdk.TypeDecimal || from.Precision <= 0:
	case from.Precision <= maxDigits && from.Scale >= 0 && from.Scale <= min(from.Precision, maxScale):
		return fmt.Sprintf("DECIMAL(%d,%d)", from.Precision, from.Scale)
	default:
		return "LONGTEXT"
	}
	return [...]string{
		sdk.TypeAbsent: "LONGTEXT", sdk.TypeNull: "LONGTEXT", sdk.TypeBool: "BOOLEAN", sdk.TypeInt: "BIGINT", sdk.TypeDecimal: "DECIMAL(65,30)",
		sdk.TypeFloat: "DOUBLE", sdk.TypeText: "LONGTEXT", sdk.TypeBytes: "LONGBLOB", sdk.TypeDate: "DATE", sdk.TypeTime: "TIME(6)",
		sdk.TypeTimestamp: "DATETIME(6)", sdk.TypeTimestampTZ: "DATETIME(6) COMMENT '" + instantComment + "'", sdk.TypeJSON: "JSON",
	}[from.Type]
}
