package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	if s.Key == nil {
		_, err := c.Insert(ctx, s)
		return err
	}
	if err := c.checkNarrow(ctx, s); err != nil {
		return err
	}
	if err := c.merge(ctx, s); err != nil {
		return err
	}
	c.noteSequences(s)
	return nil
}

// Insert implements [tables.Inspector].
func (c *conn) Insert(ctx context.Context, s *tables.Set) (n int64, err error) {
	if err := c.checkNarrow(ctx, s); err != nil {
		return 0, err
	}
	if c.copies(s) {
		n, err = c.copy(ctx, s)
	} else {
		// A table with rules takes no WITH clause.
		n, err = c.withSet(ctx, insertSQL(s, "("+stageSQL(s)+") s"), s)
	}
	if err == nil {
		c.noteSequences(s)
	}
	return n, err
}

// copies reports whether COPY would do what an INSERT of s does. Nothing is known of a
// table that another session described.
func (c *conn) copies(s *tables.Set) bool {
	t := c.traits[s.Table.SQL]
	return t != nil && !t.guarded && !slices.ContainsFunc(s.Columns, func(c *tables.Column) bool { return c.Cast == moneyCast })
}

func (c *conn) merge(ctx context.Context, s *tables.Set) error {
	t := cmp.Or(c.traits[s.Table.SQL], new(traits))
	// COPY is several times as fast as a merge, and the index tells if it was wrong to try.
	if c.copies(s) && s.Fresh && !t.collided && !t.deferred && s.Upsertable() {
		if err := c.run(ctx, "SAVEPOINT xflow_copy"); err != nil {
			return err
		}
		_, err := c.copy(ctx, s)
		if err == nil {
			return c.run(ctx, "RELEASE xflow_copy")
		} else if o, ok := errors.AsType[*tables.Violation](err); !ok || o.Cause != tables.Clash {
			return err
		}
		if err := c.run(ctx, "ROLLBACK TO xflow_copy; RELEASE xflow_copy"); err != nil {
			return err
		}
		t.collided = true
	}
	if !s.Table.Indexed(s.Key) {
		query := fmt.Sprintf("SELECT FROM (%s) s JOIN %s t ON %s GROUP BY s.n HAVING count(*) > 1 LIMIT 1", stageSQL(s), s.From(), matchSQL(s))
		several, err := c.withSet(ctx, query, s)
		if err != nil {
			return err
		}
		if several > 0 {
			return tables.ErrSeveralRows
		}
	}
	updated, err := c.withSet(ctx, mergeSQL(s), s)
	if err == nil {
		t.collided = updated > 0
	}
	return err
}

// field names a column of s in its stage.
func field(s *tables.Set, c *tables.Column) string {
	return "v" + strconv.Itoa(slices.Index(s.Columns, c)+1)
}

func fields(s *tables.Set, columns []*tables.Column) string {
	return tables.Join(columns, ", ", func(c *tables.Column) string { return field(s, c) })
}

// stageSQL selects a set's rows, numbered as n, from an array for each column, so that
// no temporary table is needed.
func stageSQL(s *tables.Set) string {
	return fmt.Sprintf("SELECT %s, n FROM unnest(%s) WITH ORDINALITY AS u(%s, n)",
		tables.Join(s.Columns, ", ", func(c *tables.Column) string { return field(s, c) + "::" + c.Cast + " AS " + field(s, c) }),
		tables.Join(s.Columns, ", ", func(c *tables.Column) string { return "$" + field(s, c)[1:] + "::text[]" }), fields(s, s.Columns))
}

func insertSQL(s *tables.Set, from string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s", s.Table.SQL, tables.List(s.Columns), fields(s, s.Columns), from)
}

// matchSQL joins the stage s to the table t.
func matchSQL(s *tables.Set) string {
	return tables.Join(s.Match(), " AND ", func(c *tables.Column) string { return "t." + c.SQL + " = s." + field(s, c) })
}

// mergeSQL lets the last row of each key stand for the earlier ones.
func mergeSQL(s *tables.Set) string {
	match := matchSQL(s)
	var out strings.Builder
	fmt.Fprintf(&out, "WITH s AS (SELECT DISTINCT ON (%s) * FROM (%s) a ORDER BY %[1]s, n DESC), ", fields(s, s.Key), stageSQL(s))
	fmt.Fprintf(&out, "i AS (%s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s) ORDER BY n) ", insertSQL(s, "s"), s.From(), match)
	assigned := tables.Join(s.Assigned(), ", ", func(c *tables.Column) string { return c.SQL + " = s." + field(s, c) })
	if assigned == "" {
		fmt.Fprintf(&out, "SELECT FROM s JOIN %s t ON %s LIMIT 1", s.From(), match)
	} else {
		fmt.Fprintf(&out, "UPDATE %s t SET %s FROM s WHERE %s", s.From(), assigned, match)
	}
	return out.String()
}

// withSet runs a statement that has the stage of s in it.
func (c *conn) withSet(ctx context.Context, statement string, s *tables.Set) (int64, error) {
	columns := make([]int, len(s.Columns))
	for i := range columns {
		columns[i] = i
	}
	return c.withArrays(ctx, statement, s.Rows, columns...)
}

// withArrays runs a statement whose parameters are some columns of rows, each as
// a text[] in the binary format, and returns its count of rows.
func (c *conn) withArrays(ctx context.Context, statement string, rows [][]sdk.Value, columns ...int) (int64, error) {
	const textOID, null = 25, 0xffffffff
	out, ends := c.buffer[:0], make([]int, len(columns))
	for i, column := range columns {
		// One dimension, which may hold nulls; its length and its lower bound.
		for _, n := range []uint32{1, 1, textOID, uint32(len(rows)), 1} {
			out = binary.BigEndian.AppendUint32(out, n)
		}
		for _, row := range rows {
			if out = binary.BigEndian.AppendUint32(out, null); !row[column].IsNull() {
				start := len(out)
				out = appendText(out, row[column])
				binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
			}
		}
		ends[i] = len(out)
	}
	c.buffer = out
	params, start := make([][]byte, len(columns)), 0
	for i, end := range ends {
		params[i], start = out[start:end], end
	}
	tag, err := c.pg.ExecParams(ctx, statement, params, nil, []int16{1}, nil).Close()
	return tag.RowsAffected(), classify(err)
}

// checkNarrow asks the server whether a type such as numeric(5,2)[] or
// interval(0) would round any value.
func (c *conn) checkNarrow(ctx context.Context, s *tables.Set) error {
	for i, column := range s.Columns {
		declared := c.narrow[column]
		if declared == "" {
			continue
		}
		query := fmt.Sprintf("SELECT FROM unnest($1::text[]) v WHERE v::%s IS DISTINCT FROM v::%s LIMIT 1", declared, column.Cast)
		if n, err := c.withArrays(ctx, query, s.Rows, i); err != nil {
			return err
		} else if n > 0 {
			return &tables.Violation{Column: column.Name, Message: "the value would be rounded or cut to fit " + declared}
		}
	}
	return nil
}
