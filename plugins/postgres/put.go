package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	err := c.checkNarrow(ctx, s)
	if err == nil {
		err = c.put(ctx, s)
	}
	if err == nil {
		c.noteSequences(s)
	}
	return err
}

func (c *conn) put(ctx context.Context, s *tables.Set) error {
	t := c.traits[s.Table.SQL]
	if t == nil {
		// Another session described it.
		t = &traits{guarded: true}
	}
	copies := !t.guarded && !slices.ContainsFunc(s.Columns, func(c *tables.Column) bool { return c.Cast == moneyCast })
	if copies && s.Key == nil {
		return c.copy(ctx, s)
	}
	// COPY is several times as fast as a merge, and the index tells if it was wrong to try.
	if copies && s.Fresh && !t.collided && !t.deferred && s.Upsertable() {
		if err := c.run(ctx, "SAVEPOINT xflow_copy"); err != nil {
			return err
		}
		err := c.copy(ctx, s)
		if err == nil {
			return c.run(ctx, "RELEASE xflow_copy")
		} else if o, ok := errors.AsType[*tables.Objection](err); !ok || o.Cause != tables.Clash {
			return err
		}
		if err := c.run(ctx, "ROLLBACK TO xflow_copy; RELEASE xflow_copy"); err != nil {
			return err
		}
		t.collided = true
	}
	columns := make([]int, len(s.Columns))
	for i := range columns {
		columns[i] = i
	}
	updated, err := c.withArrays(ctx, mergeSQL(s), s.Rows, columns...)
	if err == nil {
		t.collided = updated > 0
	}
	return err
}

// mergeSQL stages a set from an array for each column, so that it needs no
// temporary table. The last row of each key stands for the earlier ones.
func mergeSQL(s *tables.Set) string {
	field := func(c *tables.Column) string { return "v" + strconv.Itoa(slices.Index(s.Columns, c)+1) }
	fields := tables.Join(s.Columns, ", ", field)
	stage := fmt.Sprintf("SELECT %s, n FROM unnest(%s) WITH ORDINALITY AS u(%s, n)",
		tables.Join(s.Columns, ", ", func(c *tables.Column) string { return field(c) + "::" + c.Cast + " AS " + field(c) }),
		tables.Join(s.Columns, ", ", func(c *tables.Column) string { return "$" + field(c)[1:] + "::text[]" }), fields)
	insert := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM s", s.Table.SQL, tables.List(s.Columns), fields)
	if s.Key == nil {
		return "WITH s AS (" + stage + ") " + insert
	}
	key := tables.Join(s.Key, ", ", field)
	match := tables.Join(s.Match(), " AND ", func(c *tables.Column) string { return "t." + c.SQL + " = s." + field(c) })
	var out strings.Builder
	fmt.Fprintf(&out, "WITH s AS (SELECT DISTINCT ON (%s) * FROM (%s) a ORDER BY %[1]s, n DESC)", key, stage)
	insert += fmt.Sprintf(" WHERE NOT EXISTS (SELECT FROM %s t WHERE %s) ORDER BY n", s.Table.SQL, match)
	assigned := tables.Join(s.Assigned(), ", ", func(c *tables.Column) string { return c.SQL + " = s." + field(c) })
	if assigned == "" {
		fmt.Fprintf(&out, ", i AS (%s) SELECT FROM s JOIN %s t ON %s LIMIT 1", insert, s.Table.SQL, match)
	} else {
		fmt.Fprintf(&out, ", i AS (%s) UPDATE %s t SET %s FROM s WHERE %s", insert, s.Table.SQL, assigned, match)
	}
	return out.String()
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
			return &tables.Objection{Column: column.Name, Message: "the value would be rounded or cut to fit " + declared}
		}
	}
	return nil
}
