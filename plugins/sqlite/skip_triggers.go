package sqlite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ tables.TriggerSkipper = (*conn)(nil)

// SkipTriggers implements [tables.TriggerSkipper]. Foreign keys go on working.
func (c *conn) SkipTriggers(context.Context) (caveat string, err error) {
	if c.skipsTriggers {
		return "", nil
	}
	// No pragma does this, and the driver has no method for it, so its handle is needed.
	handle := reflect.Indirect(reflect.ValueOf(c.session)).FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return "", errors.New("this build's SQLite driver gives no way to switch triggers off")
	}
	tls := libc.NewTLS()
	defer tls.Close()
	arguments := libc.NewVaList(int32(0), uintptr(0))
	defer libc.Xfree(tls, arguments)
	if status := sqlite3.Xsqlite3_db_config(tls, uintptr(handle.Uint()), sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, arguments); status != sqlite3.SQLITE_OK {
		return "", fmt.Errorf("SQLite would not switch triggers off, with code %d", status)
	}
	c.skipsTriggers = true
	return "", nil
}

const ownTriggersSQL = `SELECT name, sql FROM %s WHERE type = 'trigger' AND instr(name, '` + tables.OwnPrefix + `') = 1 ORDER BY name`

// keepCapturing gives the session a temporary copy of each of xflow's triggers, since temporary ones still
// fire. It is called once the transaction has the write lock, so that none is installed after it has looked.
func (c *conn) keepCapturing(ctx context.Context) error {
	wanted, err := tables.Texts(ctx, c, fmt.Sprintf(ownTriggersSQL, "sqlite_schema"))
	if err != nil {
		return err
	}
	copies, err := tables.Texts(ctx, c, fmt.Sprintf(ownTriggersSQL, "sqlite_temp_schema"))
	if err != nil || slices.EqualFunc(wanted, copies, slices.Equal) {
		return err
	}
	var statements []string
	for _, row := range copies {
		statements = append(statements, "DROP TRIGGER temp."+quote(row[0]))
	}
	for _, row := range wanted {
		statements = append(statements, "CREATE TEMP "+strings.TrimPrefix(row[1], "CREATE "))
	}
	return c.run(ctx, strings.Join(statements, ";\n"))
}
