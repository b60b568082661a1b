package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The catalog holds only three bytes a character, and shows any longer one in a member
// of an ENUM or a SET as a question mark.

// memberSQL has MariaDB spell a member, by giving its number to a variable of the column's type.
const memberSQL = `BEGIN NOT ATOMIC DECLARE m TYPE OF %s.%s; SET m = %d; SET @xflow_member = CONVERT(m USING utf8mb4); END`

// columnOf is [conn.column] for a column of a table, whose members it spells out.
func (c *conn) columnOf(ctx context.Context, r tables.Ref, name, declared string, instant bool) (*tables.Column, error) {
	kind, _, _ := strings.Cut(declared, "(")
	if (kind != "enum" && kind != "set") || !strings.Contains(declared, "?") {
		return c.column(name, declared, instant), nil
	}
	list := members(declared)
	if !c.mariaDB {
		// MySQL has no way to tell, so a column that is made after this one is plain text.
		column := c.column(name, declared, instant)
		column.Native, column.Checks = code+":text", []tables.Check{likeOneOf(list, kind == "set")}
		return column, nil
	}
	for i, shown := range list {
		if !strings.Contains(shown, "?") {
			continue
		}
		number := uint64(i + 1)
		if kind == "set" {
			number = 1 << i
		}
		if err := tables.Run(ctx, c, fmt.Sprintf(memberSQL, r.SQL, quote(name), number)); err != nil {
			return nil, err
		}
		rows, err := tables.Texts(ctx, c, "SELECT @xflow_member")
		if err != nil {
			return nil, err
		}
		list[i] = rows[0][0]
	}
	escape := strings.NewReplacer("'", "''", `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)
	return c.column(name, kind+"("+tables.Join(list, ",", func(m string) string { return "'" + escape.Replace(m) + "'" })+")", instant), nil
}

// likeOneOf takes a value that the catalog would show as members, and leaves the rest to the server.
func likeOneOf(shown []string, several bool) tables.Check {
	return func(v sdk.Value) error {
		masked := strings.Map(func(r rune) rune {
			if r > 0xffff {
				return '?'
			}
			return r
		}, v.String())
		return oneOf(shown, several)(sdk.Text(masked))
	}
}
