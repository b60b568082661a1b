package cursor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// firstLookBack is how many of a table's highest values are read before its first copy.
const firstLookBack = 100_000

// A column is a table's cursor. Its Column is nil if the table has none.
type column struct {
	*tables.Column
	scale
	table *tables.Table
}

func newColumn(t *tables.Table, c *tables.Column, zone *time.Location) (column, error) {
	s := scale{zone: zone}
	switch {
	case c == nil:
	case c.Type == sdk.TypeTimestampTZ && !c.Mixed:
		s.kind = instants
	case slices.Contains([]sdk.Type{sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ, sdk.TypeText, sdk.TypeAbsent}, c.Type):
		s.kind = readings
	case c.Type >= sdk.TypeInt && c.Type <= sdk.TypeFloat && c.Bits == 0:
		s.kind = numbers
	default:
		return column{}, fmt.Errorf("has a cursor %q that is neither a time nor a number; give it another in cursors", c.Name)
	}
	return column{Column: c, scale: s, table: t}, nil
}

// narrows reports whether the database can pick the rows from a rank on. Its order of text is not that of times.
func (c column) narrows(conn Conn) bool {
	_, sifts := conn.(Sifter)
	return c.kind != nothing && (sifts || (c.Type != sdk.TypeText && c.Type != sdk.TypeAbsent))
}

// since appends a condition that is true at least of the rows from a rank on, the unranked among them.
func (c column) since(conn Conn, s *tables.SQL, least rank) *tables.SQL {
	if least == bottom || !c.narrows(conn) {
		return s.Add("1 = 1")
	}
	// A time may be spelled in a zone on one side of the world, and ranked in one on the other.
	const zones = 26 * time.Hour
	s.Add("(", c.SQL, " IS NULL OR ")
	sifter, sifts := conn.(Sifter)
	switch {
	case sifts && c.kind == numbers:
		s.Add(sifter.SinceNumber(c.Column, int64(least)))
	case sifts:
		s.Add(sifter.SinceTime(c.Column, least.time().Add(-zones)))
	case c.kind == numbers:
		s.Add(c.SQL, " >= ").Value(c.Column, sdk.Int(int64(least)))
	default:
		s.Add(c.SQL, " >= ").Value(c.Column, sdk.Time(c.Type, least.time()))
		s.Add(" OR ", c.SQL, " < ").Value(c.Column, sdk.Time(c.Type, earliestTime))
	}
	return s.Add(")")
}

// ceiling returns the highest rank that a row can rightly have now. One above it moves no
// floor, or it would hide every later change. It is just below unranked if it is not known.
func (c column) ceiling(ctx context.Context, conn Conn) (rank, error) {
	switch {
	case c.kind == instants || c.kind == readings:
		now, err := readClock(ctx, conn)
		return c.now(now), err
	case c.kind == numbers && c.table.SQL != "":
		counters, err := conn.ListCounters(ctx, c.table)
		i := slices.IndexFunc(counters, func(counter tables.Counter) bool { return counter.Column == c.Column && counter.Last > 0 })
		if i < 0 {
			return noCeiling, err
		}
		return min(rank(counters[i].Last), noCeiling), err
	}
	return noCeiling, nil
}

const noCeiling = unranked - 1

func readClock(ctx context.Context, conn Conn) (clock, error) {
	rows, err := tables.Texts(ctx, conn, conn.ClockQuery())
	if err != nil {
		return clock{}, fmt.Errorf("read the database's clock: %w", err)
	}
	utc, _, ok := readSpelled(rows[0][0])
	if !ok {
		return clock{}, errors.New("the database's clock gives no time")
	}
	local, _, ok := readSpelled(rows[0][1])
	if !ok {
		local = utc
	}
	return clock{utc: utc, local: local}, nil
}

// ranks gives each the ranks of at most so many rows. tail appends to the statement's WHERE, which leaves out nulls.
func (c column) ranks(ctx context.Context, conn Conn, most int, tail func(*tables.SQL), each func(rank)) error {
	only := []*tables.Column{c.Column}
	query := tables.Statement(c.table.SelectOnly(conn, only), " WHERE ", c.SQL, " IS NOT NULL")
	tail(query)
	return read(ctx, conn, conn.Limit(query, most, 0), only, func(row []sdk.Value) error {
		each(c.rank(row[0]))
		return nil
	})
}

// start returns the floor and the high of a position, for a copy that is about to begin.
func (c column) start(ctx context.Context, conn Conn, overlap time.Duration) (position, error) {
	p := position{Floor: bottom, High: bottom}
	if c.kind == nothing {
		return p, nil
	}
	ceiling, err := c.ceiling(ctx, conn)
	if err != nil {
		return p, err
	}
	count := 0
	lowest, highest := ceiling, bottom
	descending := func(s *tables.SQL) { s.Add(" ORDER BY ", c.SQL, " DESC") }
	err = c.ranks(ctx, conn, firstLookBack, descending, func(r rank) {
		count++
		lowest = min(lowest, r)
		if r <= ceiling {
			highest = max(highest, r)
		}
		if r <= c.reach(ceiling) {
			p.High = max(p.High, r)
		}
	})
	switch {
	case c.kind == numbers && count == firstLookBack && lowest != noCeiling:
		// Nothing tells which numbers were given out within the overlap.
		p.Floor = lowest
	case c.kind != numbers && highest != bottom:
		p.Floor = c.floorBelow(highest, overlap)
	}
	return p, err
}

// read runs a query in a transaction that cannot write, since part of it may be a user's.
func read(ctx context.Context, conn Conn, query *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	if err := conn.Begin(ctx, tables.ReadOnly); err != nil {
		return err
	}
	if err := conn.Query(ctx, query, columns, each); err != nil {
		return err
	}
	return conn.Commit(ctx)
}
