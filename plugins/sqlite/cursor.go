package sqlite

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/cursor"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	_ cursor.Conn   = (*conn)(nil)
	_ cursor.Sifter = (*conn)(nil)
)

// ClockQuery implements [cursor.Conn].
func (*conn) ClockQuery() string {
	return `SELECT strftime('%Y-%m-%d %H:%M:%f', 'now'), strftime('%Y-%m-%d %H:%M:%f', 'now', 'localtime')`
}

// leadingSQL lists the first column of each index. A primary key that is the rowid has no index of its own.
const leadingSQL = `SELECT i.name FROM pragma_index_list(?) l, pragma_index_info(l.name) i WHERE i.seqno = 0 AND NOT l.partial
	UNION SELECT name FROM pragma_table_xinfo(?) WHERE pk = 1`

// MissingIndex implements [cursor.Conn].
func (c *conn) MissingIndex(ctx context.Context, t *tables.Table, column *tables.Column) (string, error) {
	rows, err := tables.Texts(ctx, c, leadingSQL, t.Name, t.Name)
	if err != nil {
		return "", err
	}
	for _, row := range rows {
		if row[0] == column.Name {
			return "", nil
		}
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", quote(t.Name+"_"+column.Name), t.SQL, column.SQL), nil
}

// ViewDefinition implements [cursor.Conn].
func (c *conn) ViewDefinition(ctx context.Context, t *tables.Table) (string, error) {
	rows, err := tables.Texts(ctx, c, "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = ?", t.Name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// SinceNumber implements [cursor.Sifter]. Text sorts after every number, but a column of text affinity has nothing else.
func (*conn) SinceNumber(c *tables.Column, least int64) string {
	if c.Type == sdk.TypeDecimal && c.Cast != numericCast {
		return "1"
	}
	return fmt.Sprintf("%s >= %d", c.SQL, least)
}

// SinceTime implements [cursor.Sifter], by ranges that an index serves. Only the day is compared, since
// spellings differ after it. No bound of text looks like a number, which affinity would make it.
func (*conn) SinceTime(c *tables.Column, least time.Time) string {
	between := func(from, to any) string { return fmt.Sprintf("(%[1]s >= %[2]v AND %[1]s < %[3]v)", c.SQL, from, to) }
	// The second range has the texts among 19xx and 20xx that start with no year, such as "20/12/2026".
	ranges := []string{c.SQL + " >= " + least.Format("'2006-01-02'"), between("'19:'", "'200/'")}
	if c.Type == sdk.TypeText {
		return strings.Join(append(ranges, c.SQL+" < '1900-'"), " OR ")
	}
	counts := cursor.Counts()
	ranges = append(ranges, fmt.Sprintf("%s < %v", c.SQL, counts[0].From))
	for i, count := range counts {
		var next any = "'1900-'"
		if i+1 < len(counts) {
			next = counts[i+1].From
		}
		ranges = append(ranges, between(max(count.From, count.Of(least)), next))
	}
	return strings.Join(ranges, " OR ")
}
