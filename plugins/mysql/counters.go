package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// MySQL gives no counter for a table that has never had a row.
	counterSQL = `SELECT c.column_name, greatest(coalesce(t.auto_increment, 1), 1) - 1, t.table_name, c.table_name
		FROM information_schema.tables t, information_schema.columns c
		WHERE t.table_schema = database() AND t.table_name = ? AND c.table_schema = database() AND c.table_name = ?
		AND c.extra LIKE '%auto_increment%' AND t.table_type <> 'VIEW'`
	// errLockWait is the number of the error for a lock that did not come in time.
	errLockWait = 1205
)

func (c *conn) ListCounters(ctx context.Context, t *tables.Table) (counters []tables.Counter, err error) {
	rows, err := tables.Texts(ctx, c, counterSQL, t.Name, t.Name)
	for _, row := range rows {
		// The catalog may match a name in any case.
		if column := t.Column(row[0]); column != nil && row[2] == t.Name && row[3] == t.Name {
			// One that is past 63 bits is read as the highest that there is.
			last, _ := strconv.ParseInt(row[1], 10, 64)
			counters = append(counters, tables.Counter{Column: column, Last: last})
		}
	}
	return counters, err
}

func (c *conn) PassID(ctx context.Context, t *tables.Table, column *tables.Column, id int64) (stuck string, err error) {
	counters, err := c.ListCounters(ctx, t)
	if err != nil || len(counters) == 0 || counters[0].Column != column || counters[0].Last >= id {
		return "", err
	}
	for _, check := range column.Checks {
		if check(sdk.Int(id)) != nil {
			return "", nil //nolint:nilerr // The column cannot reach that id, and would have none left.
		}
	}
	// The application waits behind an ALTER that waits.
	if _, err := c.run(ctx, "SET lock_wait_timeout = 1"); err != nil {
		return "", err
	}
	alter := fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", t.SQL, uint64(id)+1)
	_, err = c.run(ctx, alter+", ALGORITHM = INPLACE")
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number != errLockWait {
		stuck = fmt.Sprintf("%s; run %s", refusal.Message, alter)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", alter, err)
	}
	_, err = c.run(ctx, "SET lock_wait_timeout = DEFAULT")
	return stuck, err
}
