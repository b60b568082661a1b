package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// sequencesSQL finds each column's sequence: the one whose next value is its default,
// or else the one that it owns, as an identity does.
const sequencesSQL = `SELECT attname, format('%I.%I', nspname, relname), seqmin, seqmax,
		has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(seqrelid, 'SELECT'), has_sequence_privilege(seqrelid, 'UPDATE')
	FROM pg_attribute a JOIN pg_sequence ON seqrelid = coalesce(
			(SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
				WHERE adrelid = attrelid AND adnum = attnum AND refclassid = 'pg_class'::regclass AND refobjid <> attrelid
				AND pg_get_expr(adbin, adrelid) ~ '^\(*nextval\(''.*''::regclass\)+(::[a-z]+)*$' LIMIT 1),
			(SELECT objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE classid = 'pg_class'::regclass
				AND refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype IN ('a', 'i') LIMIT 1))
		JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
	WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped`

func (c *conn) findSequences(ctx context.Context, t *tables.Table) error {
	rows, err := tables.Texts(ctx, c.catalog(), sequencesSQL, t.SQL)
	for _, row := range rows {
		seq := &tables.Sequence{SQL: row[1], Readable: row[4] == "t"}
		seq.Least, _ = strconv.ParseInt(row[2], 10, 64)
		seq.Most, _ = strconv.ParseInt(row[3], 10, 64)
		if !seq.Readable || row[5] != "t" {
			seq.Stuck = "this account needs GRANT SELECT, UPDATE ON SEQUENCE " + seq.SQL
		}
		if column := t.Column(row[0]); column != nil {
			column.Sequence = seq
		}
	}
	return err
}

// An idRange spans the ids that were loaded, which a sequence must pass whichever way it counts.
type idRange struct{ lowest, highest int64 }

// An idWatch gathers the ids that some rows have, for each of their columns whose sequence can be moved.
type idWatch []watchedColumn

type watchedColumn struct {
	at       int
	sequence *tables.Sequence
	// ids is valid once found is set.
	ids   idRange
	found bool
}

func newIDWatch(columns []*tables.Column) (w idWatch) {
	for i, column := range columns {
		if seq := column.Sequence; seq != nil && seq.Stuck == "" {
			w = append(w, watchedColumn{at: i, sequence: seq})
		}
	}
	return w
}

// see notes the ids of a row that are within their sequence's own range.
func (w idWatch) see(row []sdk.Value) {
	for i := range w {
		column := &w[i]
		n, ok := row[column.at].Int()
		if !ok {
			n, ok = wholeNumber(row[column.at].Bytes())
		}
		if !ok || n < column.sequence.Least || n > column.sequence.Most {
			continue
		}
		if !column.found {
			column.ids, column.found = idRange{n, n}, true
		}
		column.ids = column.ids.with(idRange{n, n})
	}
}

func (r idRange) with(other idRange) idRange {
	return idRange{min(r.lowest, other.lowest), max(r.highest, other.highest)}
}

// noteIDs has the commit pass the ids that a watch has seen.
func (c *conn) noteIDs(w idWatch) {
	for _, column := range w {
		if !column.found {
			continue
		}
		ids := column.ids
		if earlier, found := c.loadedIDs[column.sequence.SQL]; found {
			ids = ids.with(earlier)
		}
		c.loadedIDs[column.sequence.SQL] = ids
	}
}

// noteSequences has the commit pass the ids of a set.
func (c *conn) noteSequences(s *tables.Set) {
	w := newIDWatch(s.Columns)
	if w == nil {
		return
	}
	for _, row := range s.Rows {
		w.see(row)
	}
	c.noteIDs(w)
}

// wholeNumber reads the id in a column of type numeric or text.
func wholeNumber(text []byte) (n int64, ok bool) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}

func (c *conn) advanceSequences(ctx context.Context) error {
	for name, ids := range c.loadedIDs {
		if err := c.advance(ctx, name, ids); err != nil {
			return err
		}
	}
	return nil
}

// advance moves a sequence by whole steps, so that one which gives only odd numbers still does.
func (c *conn) advance(ctx context.Context, name string, ids idRange) error {
	s := tables.Statement("SELECT setval(seqrelid, (last_value + div(id - last_value, seqincrement) * seqincrement)::bigint) FROM ", name, ", pg_sequence, ",
		fmt.Sprintf("LATERAL (SELECT CASE WHEN seqincrement > 0 THEN %d ELSE %d END::numeric) loaded(id)", ids.highest, ids.lowest),
		" WHERE seqrelid = ").Value(nil, sdk.Text(name)).Add("::regclass AND (id - last_value) * seqincrement >= 0",
		" AND (abs(id - last_value) >= abs(seqincrement::numeric) OR NOT is_called)")
	if _, err := c.start(ctx, s).Close(); err != nil {
		return fmt.Errorf("advance sequence %s: %w", name, err)
	}
	return nil
}

func (c *conn) PassID(ctx context.Context, _ *tables.Table, column *tables.Column, id int64) (stuck string, err error) {
	seq := column.Sequence
	if seq == nil || id < seq.Least || id > seq.Most {
		return "", nil
	}
	if seq.Stuck != "" {
		return seq.Stuck, nil
	}
	return "", c.advance(ctx, seq.SQL, idRange{id, id})
}

func (c *conn) ListCounters(ctx context.Context, t *tables.Table) (counters []tables.Counter, err error) {
	for _, column := range t.Columns {
		seq := column.Sequence
		if seq == nil {
			continue
		}
		counter := tables.Counter{Column: column}
		if !seq.Readable {
			counter.Unreadable = "this account needs GRANT SELECT ON SEQUENCE " + seq.SQL
		} else if counter.Last, err = c.lastValue(ctx, seq.SQL); err != nil {
			return nil, fmt.Errorf("read sequence %s: %w", seq.SQL, err)
		}
		counters = append(counters, counter)
	}
	return counters, nil
}

// lastValue counts as handed out all that a sequence which was restarted has passed over.
func (c *conn) lastValue(ctx context.Context, name string) (last int64, err error) {
	s := tables.Statement("SELECT CASE WHEN is_called THEN last_value WHEN last_value <> seqstart THEN last_value - sign(seqincrement)::bigint END FROM ",
		name, ", pg_sequence WHERE seqrelid = ").Value(nil, sdk.Text(name)).Add("::regclass")
	err = c.Query(ctx, s, nil, func(row []sdk.Value) error {
		last, _ = wholeNumber(row[0].Bytes())
		return nil
	})
	return last, err
}
