package cursor

import (
	"context"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A poll reads one table's rows from its floor on, by one statement, and spools those that have changed.
type poll struct {
	track   *track
	overlap time.Duration
	out     *output
	rows    digester
	// sent has the latest digest of each row.
	sent *digestMap
	// copied is the list of fresh copies since the last poll, and listed is set if there is one.
	copied copyList
	listed bool

	ceiling rank
	// top has the highest rows that it has met, and high is the next [position.High].
	top  witnesses
	high rank
	// ranked counts the rows up to the ceiling, and stray those above it, the unranked among them.
	ranked, stray int64
	// doubled is set if two rows have had one key.
	doubled bool
}

// run returns false, and leaves the output unfinished, if the table has gone back.
func (p *poll) run(ctx context.Context, conn Conn) (sound bool, err error) {
	list := &p.track.sent
	p.sent, err = newDigestMap(&room{dir: list.room.dir, free: mapMemory}, list.size/digestSize)
	defer p.sent.slots.discard()
	if err != nil {
		return false, err
	}
	err = list.records(digestSize, func(data []byte) error {
		_, err := p.sent.swap(slot{digest: readDigest(data), met: bottom})
		return err
	})
	if err != nil {
		return false, err
	}
	p.listed, err = p.copied.each(p.meetCopied)
	if err != nil {
		return false, err
	}
	return p.read(ctx, conn)
}

// meetCopied has a row sent whatever it is now, if a fresh copy had it otherwise than the ledger.
func (p *poll) meetCopied(d digest) error {
	s, _, err := p.sent.find(d.id)
	if err != nil || s.id == 0 || s.sum == d.sum {
		return err
	}
	s.sum = sumDisputed
	_, err = p.sent.swap(s)
	return err
}

func (p *poll) read(ctx context.Context, conn Conn) (sound bool, err error) {
	t := p.track
	began := time.Now()
	p.rows, _ = t.digester(t.Sent)
	p.high = t.at.High
	p.ceiling, err = t.cursor.ceiling(ctx, conn)
	if err != nil || p.ceiling < t.at.Floor {
		return false, err
	}
	query := t.cursor.since(conn, tables.Statement(t.Local.Select, " WHERE "), t.at.Floor)
	if err := read(ctx, conn, query, t.Local.Columns, p.meet); err != nil {
		return false, err
	}
	sound, err = p.checkWitnesses(ctx, conn)
	if !sound || err != nil {
		return false, err
	}
	next := t.at
	next.shape = t.shape()
	next.High, next.Witnesses = p.high, p.top
	if p.listed {
		next.Lists++
	}
	switch {
	case t.cursor.kind == numbers && p.ranked == 0 && next.Floor != bottom && p.ceiling == noCeiling:
		// The highest rows have all gone, and no counter says that their numbers will not be given out again.
		if filled, err := p.anyRanked(ctx, conn); filled || err != nil {
			return false, err
		}
		next.Floor, next.High = bottom, bottom
		next.Marks = nil
	case t.cursor.kind == numbers:
		next.passMarks(p.top.agreed(), began, time.Now(), p.overlap)
	case len(p.top) > 0:
		next.Floor = max(next.Floor, t.cursor.floorBelow(p.top[0].Rank, p.overlap))
	}
	return true, p.out.finish(t.ledger, p.sent, next)
}

// meet takes one row of the statement's result.
func (p *poll) meet(row []sdk.Value) error {
	r := p.rows.rankOf(row)
	if r < p.track.at.Floor {
		return nil
	}
	// A slot takes the very lowest rank for none.
	s := slot{digest: p.rows.digest(row), met: max(r, bottom+1)}
	old, err := p.sent.swap(s)
	if err != nil {
		return err
	}
	if old.id != 0 && old.met != bottom {
		// The key's first row keeps the slot, and each other has one of its own.
		p.doubled = true
		if _, err := p.sent.swap(old); err != nil {
			return err
		}
		s.id = max(s.id^s.sum, 1)
		old, err = p.sent.swap(s)
	} else {
		p.count(row, witness{ID: s.id, Rank: r})
	}
	if err != nil || old.digest == s.digest {
		return err
	}
	// An update has a filter or a route delete a row that has stopped matching. But a row whose key is its cursor is new.
	op := sdk.OpUpdate
	if old.id == 0 && slices.Equal(p.rows.key, []int{p.rows.cursor}) {
		op = sdk.OpInsert
	}
	return p.out.add(sdk.Row{Op: op, Values: row}, s.digest)
}

func (p *poll) count(row []sdk.Value, w witness) {
	if w.Rank <= p.track.cursor.reach(p.ceiling) {
		p.high = max(p.high, w.Rank)
	}
	if w.Rank > p.ceiling {
		p.stray++
		return
	}
	p.ranked++
	if p.top.admits(w) {
		w.Key = cellsOf(p.rows.keyOf(row))
		p.top = p.top.with(w)
	}
}

// checkWitnesses looks for the earlier ones that the poll has not met, and keeps those that are as they were.
func (p *poll) checkWitnesses(ctx context.Context, conn Conn) (sound bool, err error) {
	t := p.track
	var unmet witnesses
	for _, w := range t.at.Witnesses {
		s, _, err := p.sent.find(w.ID)
		if err != nil {
			return false, err
		}
		if s.id == 0 || s.met == bottom {
			unmet = append(unmet, w)
		}
	}
	ranks, err := unmet.lookUp(ctx, conn, t.Local, p.rows)
	if err != nil {
		return false, err
	}
	for _, w := range unmet {
		now, present := ranks[w.ID]
		if present && now < w.Rank && now < t.at.Floor {
			return false, nil
		}
		if present && now == w.Rank {
			p.top = p.top.with(w)
		}
	}
	return true, nil
}

// anyRanked reports whether the table has a row below its floor.
func (p *poll) anyRanked(ctx context.Context, conn Conn) (found bool, err error) {
	c, floor := p.track.cursor, p.track.at.Floor
	below := func(s *tables.SQL) { s.Add(" AND ", c.SQL, " < ").Value(c.Column, sdk.Int(int64(floor))) }
	err = c.ranks(ctx, conn, 1, below, func(rank) { found = true })
	return found, err
}
