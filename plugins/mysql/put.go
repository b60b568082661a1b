package mysql

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	tail := ""
	if s.Key != nil {
		if !s.Upsertable() {
			return tables.ErrRowByRow
		}
		tail = onDuplicate(s)
	}
	_, err := c.insert(ctx, s, tail)
	return err
}

// Insert implements [tables.Inspector].
func (c *conn) Insert(ctx context.Context, s *tables.Set) (int64, error) { return c.insert(ctx, s, "") }

// insert ends each of its statements with tail.
func (c *conn) insert(ctx context.Context, s *tables.Set, tail string) (count int64, err error) {
	head := "INSERT INTO " + s.Table.SQL + " (" + tables.List(s.Columns) + ") VALUES "
	for rows := s.Rows; len(rows) > 0; {
		out := c.buffer[:0]
		out = append(out, head...)
		for len(rows) > 0 && (len(out) == len(head) || len(out) < min(statementSize, c.maxPacket/2)) {
			out = append(out, '(')
			for i, v := range rows[0] {
				out = append(appendLiteral(out, s.Columns[i], v), ',')
			}
			out, rows = append(out[:len(out)-1], ')', ','), rows[1:]
		}
		out = append(out[:len(out)-1], tail...)
		c.buffer = out
		n, err := c.run(ctx, unsafe.String(&out[0], len(out)))
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, nil
}

// onDuplicate guards against the clause's habit of updating a row that matches on
// any unique index: if that row has another key, a sum overflows and the statement fails.
func onDuplicate(s *tables.Set) string {
	same := tables.Join(s.Key, " AND ", func(c *tables.Column) string { return c.SQL + " <=> VALUES(" + c.SQL + ")" })
	clause := fmt.Sprintf(" ON DUPLICATE KEY UPDATE %s = IF(~0 + (NOT (%s)) > 0, %[1]s, NULL)", s.Key[0].SQL, same)
	for _, c := range s.Assigned() {
		clause += ", " + c.SQL + " = VALUES(" + c.SQL + ")"
	}
	return clause
}
