package capture

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// witnessesPerEnd is how many rows are chosen from each end of a table's key.
const witnessesPerEnd = 2

// mostWitnesses leaves room for the earlier ends, which the waiting entries may yet insert again.
const mostWitnesses = 4 * witnessesPerEnd

const vanished = "rows have gone from it with no trigger, as by TRUNCATE"

// A witnessCheck is the state of the checks on a site's [buffer.Witness]es.
type witnessCheck struct {
	// after is the look at the shape that the last check followed.
	after time.Time
	// off is set where witnesses prove nothing, or are not needed.
	off     bool
	awaited map[*watched]absence
}

// An absence is the IDs of a table's missing witnesses, and the last entry that could account for them.
type absence struct {
	ids  map[string]bool
	last int64
}

// keyLayout changes if a key may come to be written another way.
func (w *watched) keyLayout() string {
	return tables.ID(tables.Join(w.index.Key, " ", func(c *tables.Column) string { return c.SQL + c.Native }))[:8]
}

// witnessesOff reports whether a database is to have no witnesses. A load's own deletes may make no entries.
func witnessesOff(ctx context.Context, conn buffer.Conn) (bool, error) {
	if _, ok := conn.(buffer.Truncator); !ok {
		return true, nil
	}
	refs, err := conn.Tables(ctx)
	_, loaded := tables.Named(refs, tables.Positions)
	return loaded, err
}

// checkWitnesses looks for each table's witnesses, once for each look at the shape. It drops the site if some have gone unseen.
func (s *source) checkWitnesses(ctx context.Context, conn buffer.Conn) (err error) {
	if s.site == nil {
		return nil
	}
	check := &s.site.witnesses
	if !check.after.Equal(s.site.checked) {
		*check = witnessCheck{after: s.site.checked, awaited: map[*watched]absence{}}
		if check.off, err = witnessesOff(ctx, conn); err != nil {
			return err
		}
		for _, w := range s.all() {
			if err := s.findWitnesses(ctx, conn, w); err != nil {
				return fmt.Errorf("read table %q: %w", w.Local.Name, err)
			}
		}
	}
	var lost []*watched
	for w, absent := range check.awaited {
		list, err := s.waiting(ctx, conn, fmt.Sprintf("WHERE seq <= %d", absent.last), 1)
		if err != nil {
			return err
		}
		if len(list) > 0 {
			continue
		}
		delete(check.awaited, w)
		if slices.ContainsFunc(w.record.Witnesses, func(x buffer.Witness) bool { return absent.ids[w.index.ID(x.Values())] }) {
			lost = append(lost, w)
		} else if err := s.addWitnesses(ctx, conn, w); err != nil {
			return fmt.Errorf("read table %q: %w", w.Local.Name, err)
		}
	}
	return s.reportLost(ctx, conn, lost)
}

// findWitnesses notes which of a table's witnesses are absent, or else renews them.
func (s *source) findWitnesses(ctx context.Context, conn buffer.Conn, w *watched) error {
	r, check := w.record, &s.site.witnesses
	count := len(r.Witnesses)
	r.Witnesses = slices.DeleteFunc(r.Witnesses, func(x buffer.Witness) bool { return check.off || x.Layout != w.keyLayout() })
	if len(r.Witnesses) < count {
		if err := s.site.register.Put(ctx, conn, r); err != nil {
			return err
		}
	}
	if check.off {
		return nil
	}
	var keys [][]sdk.Value
	absent := map[string]bool{}
	for _, x := range r.Witnesses {
		keys = append(keys, x.Values())
		absent[w.index.ID(x.Values())] = true
	}
	err := w.index.Find(ctx, conn, keys, func(id string, _ []sdk.Value) { delete(absent, id) })
	if err != nil {
		return err
	}
	if len(absent) == 0 {
		return s.addWitnesses(ctx, conn, w)
	}
	last, err := buffer.Highest(ctx, conn, s.site.buffer)
	check.awaited[w] = absence{absent, last}
	return err
}

// addWitnesses takes them from the present ends of a table. Earlier ones make way, the oldest first.
func (s *source) addWitnesses(ctx context.Context, conn buffer.Conn, w *watched) error {
	r := w.record
	var chosen []buffer.Witness
	for _, direction := range []string{"", " DESC"} {
		order := tables.Join(w.Local.Key(), ", ", func(c *tables.Column) string { return c.SQL + direction })
		query := tables.Statement("SELECT ", tables.List(w.index.Key), " FROM ", w.Local.SQL, " ORDER BY ", order)
		err := conn.Query(ctx, conn.Limit(query, witnessesPerEnd, 0), w.index.Key, func(key []sdk.Value) error {
			if !slices.ContainsFunc(key, func(v sdk.Value) bool { return v.Check() != nil }) {
				chosen = append(chosen, buffer.NewWitness(w.keyLayout(), key, 0))
			}
			return nil
		})
		if err != nil {
			return err
		}
		if len(chosen) < witnessesPerEnd {
			break
		}
	}
	if !slices.ContainsFunc(chosen, func(x buffer.Witness) bool { return w.witness(x.Values()) < 0 }) {
		return nil
	}
	highest, err := buffer.Highest(ctx, conn, s.site.buffer)
	if err != nil {
		return err
	}
	for _, x := range chosen {
		x.Since = highest
		if i := w.witness(x.Values()); i >= 0 {
			x = r.Witnesses[i]
			r.Witnesses = slices.Delete(r.Witnesses, i, i+1)
		}
		r.Witnesses = append(r.Witnesses, x)
	}
	r.Witnesses = r.Witnesses[max(0, len(r.Witnesses)-mostWitnesses):]
	return s.site.register.Put(ctx, conn, r)
}

// witness returns the position of the one that has a key, or -1.
func (w *watched) witness(key []sdk.Value) int {
	return slices.IndexFunc(w.record.Witnesses, func(x buffer.Witness) bool {
		for i, part := range x.Key {
			if !w.index.Same(w.index.Key[i], sdk.Raw(part.Type, part.Text), key[i]) {
				return false
			}
		}
		return true
	})
}

// followWitnesses dismisses those that changes remove, before their entries can be deleted.
// A table that has none takes a row that is inserted. It drops the site if a witness is inserted again.
func (s *source) followWitnesses(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry, changes []change) error {
	if s.site.witnesses.off {
		return nil
	}
	changed := map[*watched]bool{}
	for _, c := range changes {
		w, r := c.table, c.table.record
		seq := entries[c.entry].Seq
		row := c.Values
		if c.Op == sdk.OpUpdate && !w.moves(c.Values, c.Old) {
			continue
		} else if c.Op == sdk.OpUpdate {
			row = c.Old
		}
		key := w.index.KeyOf(row)
		switch i := w.witness(key); {
		case i >= 0 && c.Op != sdk.OpInsert:
			delete(s.site.witnesses.awaited[w].ids, w.index.ID(r.Witnesses[i].Values()))
			r.Witnesses = slices.Delete(r.Witnesses, i, i+1)
			changed[w] = true
		case c.Op != sdk.OpInsert || c.Unsure:
		case i >= 0 && seq > r.Witnesses[i].Since:
			return s.reportLost(ctx, conn, []*watched{w})
		case len(r.Witnesses) == 0 && c.Whole && seq > max(r.Outdated, r.Copied):
			r.Witnesses = append(r.Witnesses, buffer.NewWitness(w.keyLayout(), key, seq))
			changed[w] = true
		}
	}
	for w := range changed {
		if err := s.site.register.Put(ctx, conn, w.record); err != nil {
			return err
		}
	}
	return nil
}

// reportLost has tables copied again and doubted, unless a load has begun here since the last check.
func (s *source) reportLost(ctx context.Context, conn buffer.Conn, lost []*watched) error {
	if len(lost) == 0 {
		return nil
	}
	off, err := witnessesOff(ctx, conn)
	if err != nil || off {
		s.site = nil
		return err
	}
	return s.copyAgain(ctx, conn, lost, func(*watched) buffer.Finding { return gap(vanished) })
}
