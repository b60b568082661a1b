package trigger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// witnessesPerEnd is how many rows are chosen from each end of a table's key.
const witnessesPerEnd = 2

// mostWitnesses leaves room for the earlier ends, which the waiting entries may yet insert again.
const mostWitnesses = 4 * witnessesPerEnd

const vanished = "rows have gone from it with no trigger, as by TRUNCATE"

// witnesses keeps and checks a site's [buffer.Witness]es. Its methods return
// [capture.ErrReplan] once they have found that rows have gone unseen.
type witnesses struct {
	site *site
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
	return tables.ID(tables.Join(w.Index.Key, " ", func(c *tables.Column) string { return c.SQL + c.Native }))[:8]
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

// renew looks for each table's witnesses, once for each look at the shape.
func (ws *witnesses) renew(ctx context.Context) error {
	if ws.after.Equal(ws.site.checked) {
		return nil
	}
	off, err := witnessesOff(ctx, ws.site.conn)
	if err != nil {
		return err
	}
	*ws = witnesses{site: ws.site, after: ws.site.checked, off: off, awaited: map[*watched]absence{}}
	for _, w := range ws.site.ordered {
		if err := ws.find(ctx, w); err != nil {
			return fmt.Errorf("read table %q: %w", w.Local.Name, err)
		}
	}
	return nil
}

// check judges the witnesses that are absent, once the entries that could account for them have been sent.
func (ws *witnesses) check(ctx context.Context) error {
	if err := ws.renew(ctx); err != nil {
		return err
	}
	var lost []*watched
	for w, absent := range ws.awaited {
		list, err := ws.site.queue.waiting(ctx, fmt.Sprintf("seq <= %d", absent.last), 1)
		if err != nil {
			return err
		}
		if len(list) > 0 {
			continue
		}
		delete(ws.awaited, w)
		if slices.ContainsFunc(w.record.Witnesses, func(x buffer.Witness) bool { return absent.ids[w.Index.ID(x.Values())] }) {
			lost = append(lost, w)
		} else if err := ws.add(ctx, w); err != nil {
			return fmt.Errorf("read table %q: %w", w.Local.Name, err)
		}
	}
	return ws.reportLost(ctx, lost)
}

// find notes which of a table's witnesses are absent, or else renews them.
func (ws *witnesses) find(ctx context.Context, w *watched) error {
	r := w.record
	count := len(r.Witnesses)
	r.Witnesses = slices.DeleteFunc(r.Witnesses, func(x buffer.Witness) bool { return ws.off || x.Layout != w.keyLayout() })
	if len(r.Witnesses) < count {
		if err := ws.site.register.Put(ctx, ws.site.conn, r); err != nil {
			return err
		}
	}
	if ws.off {
		return nil
	}
	var keys [][]sdk.Value
	absent := map[string]bool{}
	for _, x := range r.Witnesses {
		keys = append(keys, x.Values())
		absent[w.Index.ID(x.Values())] = true
	}
	err := w.Index.Find(ctx, ws.site.conn, keys, func(id string, _ []sdk.Value) { delete(absent, id) })
	if err != nil {
		return err
	}
	if len(absent) == 0 {
		return ws.add(ctx, w)
	}
	last, err := ws.site.queue.highest(ctx)
	ws.awaited[w] = absence{absent, last}
	return err
}

// add takes them from the present ends of a table. Earlier ones make way, the oldest first.
func (ws *witnesses) add(ctx context.Context, w *watched) error {
	r := w.record
	var chosen []buffer.Witness
	for _, direction := range []string{"", " DESC"} {
		order := tables.Join(w.Local.Key(), ", ", func(c *tables.Column) string { return c.SQL + direction })
		query := tables.Statement("SELECT ", tables.List(w.Index.Key), " FROM ", w.Local.SQL, " ORDER BY ", order)
		err := ws.site.conn.Query(ctx, ws.site.conn.Limit(query, witnessesPerEnd, 0), w.Index.Key, func(key []sdk.Value) error {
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
	highest, err := ws.site.queue.highest(ctx)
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
	return ws.site.register.Put(ctx, ws.site.conn, r)
}

// witness returns the position of the one that has a key, or -1.
func (w *watched) witness(key []sdk.Value) int {
	return slices.IndexFunc(w.record.Witnesses, func(x buffer.Witness) bool {
		for i, part := range x.Key {
			if !w.Index.Same(w.Index.Key[i], sdk.Raw(part.Type, part.Text), key[i]) {
				return false
			}
		}
		return true
	})
}

// follow dismisses those that changes remove, before their entries can be deleted.
// A table that has none takes a row that is inserted. A witness that is inserted again must have gone.
func (ws *witnesses) follow(ctx context.Context, entries []*buffer.Entry, changes []change) error {
	if ws.off {
		return nil
	}
	changed := map[*watched]bool{}
	for _, c := range changes {
		w, r := c.table, c.table.record
		seq := entries[c.entry].Seq
		row := c.Values
		if c.Op == sdk.OpUpdate && !w.Moves(c.Values, c.Old) {
			continue
		} else if c.Op == sdk.OpUpdate {
			row = c.Old
		}
		key := w.Index.KeyOf(row)
		switch i := w.witness(key); {
		case i >= 0 && c.Op != sdk.OpInsert:
			delete(ws.awaited[w].ids, w.Index.ID(r.Witnesses[i].Values()))
			r.Witnesses = slices.Delete(r.Witnesses, i, i+1)
			changed[w] = true
		case c.Op != sdk.OpInsert || c.Unsure:
		case i >= 0 && seq > r.Witnesses[i].Since:
			return ws.reportLost(ctx, []*watched{w})
		case len(r.Witnesses) == 0 && c.Whole && seq > max(r.Outdated, r.Copied):
			r.Witnesses = append(r.Witnesses, buffer.NewWitness(w.keyLayout(), key, seq))
			changed[w] = true
		}
	}
	for w := range changed {
		if err := ws.site.register.Put(ctx, ws.site.conn, w.record); err != nil {
			return err
		}
	}
	return nil
}

// reportLost has tables copied again and doubted, unless a load has begun here since the last check.
func (ws *witnesses) reportLost(ctx context.Context, lost []*watched) error {
	if len(lost) == 0 {
		return nil
	}
	off, err := witnessesOff(ctx, ws.site.conn)
	if err != nil || off {
		return replanAfter(err)
	}
	return ws.site.copyAgain(ctx, marks.NewGap(vanished), lost...)
}
