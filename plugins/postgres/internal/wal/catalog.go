package wal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgoutput"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/publication"
)

// A Tracer is a [logfeed.Catalog] that knows nothing of publications. Its marks have none for triggers.
type Tracer = logfeed.Catalog

// A catalog adds to a tracer what a publication shows.
type catalog struct {
	conn        tables.Session
	tracer      Tracer
	publication *publication.Publication
}

// The keys of a table's marks of storage, beside the tracer's.
const (
	// leafMark is followed by the OID of a partition that is published.
	leafMark = "published "
	// rootMark is there if new partitions are published as they are made.
	rootMark = "published root"
)

const shapeSQL = `SELECT (SELECT sum(hashtext(concat(oid, relreplident, relpersistence, pg_has_role(relowner, 'USAGE'))))
		FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't'),
	(SELECT sum(indexrelid::bigint) FROM pg_index WHERE indisreplident),
	(SELECT sum(xmin::text::bigint) FROM pg_publication), (SELECT sum(oid::bigint) FROM pg_publication_rel)`

// Shape implements [logfeed.Catalog].
func (c catalog) Shape(ctx context.Context) (string, error) {
	shape, err := c.tracer.Shape(ctx)
	if err != nil {
		return "", err
	}
	rows, err := tables.Texts(ctx, c.conn, shapeSQL)
	return fmt.Sprint(shape, rows), err
}

// Judge implements [logfeed.Catalog].
func (c catalog) Judge(ctx context.Context, t *tables.Table) (logfeed.Verdict, error) {
	verdict, err := c.publication.Judge(ctx, t)
	if err != nil || verdict.Refusal != "" {
		return verdict, err
	}
	general, err := c.tracer.Judge(ctx, t)
	verdict.Doubts = general.Doubts
	return verdict, err
}

// Marks implements [logfeed.Catalog].
func (c catalog) Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error) {
	m, err := c.tracer.Marks(ctx, t)
	if err != nil {
		return nil, err
	}
	s, err := c.publication.State(ctx, t)
	if err != nil {
		return nil, err
	}
	m.Triggers = map[string]string{"publication": s.OID + " " + s.Revision}
	maps.Copy(m.Triggers, s.Members)
	if len(s.Members) == 0 {
		// It has been taken out since Publish. A mark that is merely missing would not differ from the next.
		m.Triggers[m.Identity] = "unpublished"
	}
	for oid := range s.Members {
		if oid == m.Identity {
			m.Storage[rootMark] = "yes"
		} else {
			m.Storage[leafMark+oid] = "yes"
		}
	}
	return m, markKey(ctx, c.conn, t, m)
}

// usedSQL finds, among some partitions, one that has held rows or, if the second argument is false, been rewritten with some.
const usedSQL = `SELECT 1 FROM pg_class WHERE oid = ANY (?::oid[]) AND CASE WHEN ?::bool
	THEN pg_relation_size(oid) > 0 OR relfilenode <> oid ELSE pg_relation_size(oid) > 0 AND relfilenode <> oid END LIMIT 1`

// Explain implements [logfeed.Catalog].
func (c catalog) Explain(ctx context.Context, t *tables.Table, before, after *marks.Marks) (marks.Finding, error) {
	found, err := c.tracer.Explain(ctx, t, before, after)
	if err != nil || found.Effect == marks.Gap {
		return found, err
	}
	if keyLapsed(before, after) {
		return marks.NewGap("its key was dropped and made again"), nil
	}
	var added []string
	for key := range after.Storage {
		if oid, ok := strings.CutPrefix(key, leafMark); ok && key != rootMark && before.Storage[key] == "" {
			added = append(added, oid)
		}
	}
	if len(added) == 0 {
		return found, nil
	}
	unpublished := before.Storage[rootMark] == ""
	rows, err := tables.Texts(ctx, c.conn, usedSQL, "{"+strings.Join(added, ",")+"}", strconv.FormatBool(unpublished))
	switch {
	case len(rows) == 0:
		return found, err
	case unpublished:
		return marks.Finding{Effect: marks.Gap, Cause: "a new partition was written before it could be published"}, nil
	}
	return marks.Finding{Effect: marks.Stale, Cause: "a new partition may have been filled while it was unlogged"}, nil
}

// layoutSQL gives rows of four fields, of which the first says what the row is about.
const layoutSQL = pgsql.Family + `SELECT CASE relkind WHEN 'p' THEN 'partitioned' ELSE 'leaf' END, '', id, 0 FROM family JOIN pg_class c ON c.oid = id WHERE root OR relkind <> 'p'
	UNION ALL SELECT 'column', attname, atttypid, atttypmod FROM family JOIN pg_attribute ON attrelid = id WHERE root AND attnum > 0 AND NOT attisdropped
	UNION ALL SELECT 'deferred', attname, 0, 0 FROM family JOIN pg_index ON indrelid = id JOIN pg_attribute ON attrelid = id AND attnum = ANY (indkey)
		WHERE root AND indisunique AND NOT indimmediate AND (indisprimary OR NOT EXISTS (SELECT FROM pg_index WHERE indrelid = id AND indisprimary))`

// layout describes a table for a decoder.
func (c catalog) layout(ctx context.Context, t *tables.Table) (pgoutput.Table, error) {
	described := pgoutput.Table{Table: t, Types: map[string]pgoutput.Type{}}
	rows, err := tables.Texts(ctx, c.conn, layoutSQL, t.SQL)
	for _, row := range rows {
		oid, _ := strconv.ParseUint(row[2], 10, 32)
		modifier, _ := strconv.ParseInt(row[3], 10, 32)
		switch row[0] {
		case "partitioned":
			described.Root = uint32(oid)
		case "leaf":
			described.Leaves = append(described.Leaves, uint32(oid))
		case "column":
			described.Types[row[1]] = pgoutput.Type{OID: uint32(oid), Modifier: int32(modifier)}
		case "deferred":
			described.Deferred = described.Deferred || slices.Contains(t.Key(), t.Column(row[1]))
		}
	}
	return described, err
}
