package mysql

import (
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (*conn) Suspect(c *tables.Column) string {
	declared := strings.TrimPrefix(c.Native, code+":")
	switch {
	case c.Type == sdk.TypeTime:
		return c.SQL + " + 0 NOT BETWEEN 0 AND 235959"
	case c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ:
		return fmt.Sprintf("day(%s) NOT BETWEEN 1 AND coalesce(day(last_day(%[1]s)), 0)", c.SQL)
	// The catalog shows "?" for a character that it cannot hold.
	case c.Unordered && c.Type == sdk.TypeText && strings.Contains(declared, "?"):
		return c.SQL + " IS NOT NULL"
	// Outside strict mode, a value that is not a member is stored as the empty text.
	case strings.HasPrefix(declared, "enum("):
		return c.SQL + " + 0 = 0"
	// Text in another character set may take three times the bytes in UTF-8.
	case textBytes[declared] > 0:
		return fmt.Sprintf("charset(%s) NOT LIKE 'utf8%%' AND length(%[1]s) > %d", c.SQL, textBytes[declared]/3)
	}
	return ""
}
