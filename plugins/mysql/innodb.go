package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// needsProcess is the error for an account that lacks the PROCESS privilege.
const needsProcess = 1227

func (c *conn) innoDBTables() string {
	if c.mariaDB {
		return "information_schema.innodb_sys_tables"
	}
	return "information_schema.innodb_tables"
}

// Shortfalls implements [buffer.Limited], for an account that may not see InnoDB's numbers, by which a truncation shows.
func (c *conn) Shortfalls(ctx context.Context) ([]string, error) {
	_, err := tables.Exists(ctx, c, tables.Statement("SELECT 1 FROM ", c.innoDBTables()))
	if e, ok := errors.AsType[*mysql.MySQLError](err); !ok || e.Number != needsProcess {
		return nil, err
	}
	_, user, err := c.account(ctx)
	return []string{"without the PROCESS privilege, a table or a partition that is truncated may go unnoticed; " +
		"have an administrator run GRANT PROCESS ON *.* TO " + user}, err
}

// innoDBIDs returns InnoDB's numbers for a table, by partition, with "" for a table that has
// none. With no table's name, it returns those of the whole database, by their files' names.
// It returns nothing if the account may not see them.
func (c *conn) innoDBIDs(ctx context.Context, table string) (map[string]string, error) {
	database, err := tables.Texts(ctx, c, "SELECT database()")
	if err != nil {
		return nil, err
	}
	like := fileLike(database[0][0]) + "/" + fileLike(table) + "%"
	rows, err := tables.Texts(ctx, c, "SELECT name, table_id FROM "+c.innoDBTables()+" WHERE name LIKE ?", like)
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == needsProcess {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	pattern := "^" + filePattern(database[0][0]) + "/(.*)$"
	if table != "" {
		pattern = "^" + filePattern(database[0][0]) + "/" + filePattern(table) + "(?:#[Pp]#(.*))?$"
	}
	file, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, row := range rows {
		match := file.FindStringSubmatch(row[0])
		if match == nil {
			continue
		}
		if table != "" && ids[match[1]] != "" {
			// Another table's name differs only in letters that filePattern does not tell apart.
			return nil, nil
		}
		ids[match[1]] = row[1]
	}
	return ids, nil
}

// special is a character that a file's name has as @ and four hexadecimal digits, or for a letter two characters.
var special = regexp.MustCompile(`[^0-9A-Za-z_]`)

func fileLike(name string) string { return special.ReplaceAllString(name, "@%") }

func filePattern(name string) string {
	return special.ReplaceAllStringFunc(name, func(character string) string {
		r := []rune(character)[0]
		if r < 0x80 {
			return fmt.Sprintf("@%04x", r)
		}
		return fmt.Sprintf("@(?:%04x|[^#][G-Zg-z]|[G-Zg-z@][^#])", r)
	})
}
