package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The limits that decide a new column's type. Lengths are in characters of four bytes.
const (
	maxDigits, maxScale = 65, 30
	keyLength           = 760
	// rowLength is how much VARCHAR a row is given, of which a page holds the short ones.
	rowLength, shortLength, shortRowLength = 12000, 64, 1000
)

func (c *conn) Create(ctx context.Context, t sdk.Table) error {
	long, short := rowLength, shortRowLength
	s := tables.CreateTable(quote(t.Name), t, quote, func(from sdk.Column) string {
		inKey := slices.Contains(t.Key, from.Name)
		if native := c.nativeType(from, inKey); native != "" {
			return native
		}
		length := from.Precision
		switch text := from.Type == sdk.TypeText || from.Type <= sdk.TypeNull; {
		case inKey && (text || from.Type == sdk.TypeJSON || from.Type == sdk.TypeBytes):
			if most := keyLength / len(t.Key); length <= 0 || length > most {
				length = most
			}
			if from.Type == sdk.TypeBytes {
				return fmt.Sprintf("VARBINARY(%d)", length)
			}
		case text && length > 0 && length < shortLength && length <= short:
			short -= length
		case text && length >= shortLength && length <= long:
			long -= length
		default:
			return nearestType(from)
		}
		return fmt.Sprintf("VARCHAR(%d)", length)
	})
	// These collations keep apart keys that differ in case or in spaces at the end.
	collation := "utf8mb4_0900_bin"
	if c.mariaDB {
		collation = "utf8mb4_nopad_bin"
	}
	_, err := c.Exec(ctx, s.Add(" ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE ", collation))
	return err
}

// nativeType returns the source's own type, or "" if that is of no use here.
func (c *conn) nativeType(from sdk.Column, inKey bool) string {
	kind, native, _ := strings.Cut(from.Native, ":")
	base, numbers := tables.SplitType(native)
	switch {
	case kind == "postgres" && base == "bit" && from.Type == sdk.TypeText && len(numbers) == 1 && numbers[0] <= 64:
		return fmt.Sprintf("BIT(%d)", numbers[0])
	case kind != code || c.column("", native, false).Type != from.Type:
	case strings.HasPrefix(native, "enum("), strings.HasPrefix(native, "set("):
		word, _, _ := strings.Cut(native, "(")
		return word + "(" + tables.Join(members(native), ",", func(m string) string { return string(appendQuoted(nil, []byte(m))) }) + ")"
	case inKey && (strings.HasSuffix(base, "text") || strings.HasSuffix(base, "blob") || base == "json"):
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
