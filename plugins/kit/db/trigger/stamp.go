package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var stampLimits = sdk.Limits{Rows: 5000, Bytes: 4 << 20}

// A stamper gives versions to the changes in buffers, under the store's lock.
type stamper struct {
	store *conflict.Store
	conn  buffer.Conn
	// records are those whose buffers are stamped.
	records []*buffer.Record
	watch   conflict.Watch

	refs    []tables.Ref
	indexes map[string]*rowkey.Index
}

// run stamps every entry that has been committed.
func (s *stamper) run(ctx context.Context) (err error) {
	var done []string
	for _, r := range s.records {
		if r.Author == "" || slices.Contains(done, r.Buffer) {
			continue
		}
		done = append(done, r.Buffer)
		if s.refs == nil {
			if s.refs, err = s.conn.Tables(ctx); err != nil {
				return err
			}
		}
		if ref, found := tables.Named(s.refs, r.Buffer); found {
			if err := s.stampBuffer(ctx, ref); err != nil {
				return fmt.Errorf("give versions to the changes in %s: %w", r.Buffer, err)
			}
		}
	}
	return nil
}

func (s *stamper) stampBuffer(ctx context.Context, ref tables.Ref) error {
	highest, err := buffer.Highest(ctx, s.conn, ref)
	if err != nil {
		return err
	}
	for after := int64(0); after < highest; {
		list, err := buffer.List(ctx, s.conn, ref, fmt.Sprintf("WHERE seq > %d AND seq <= %d AND stamps IS NULL", after, highest), stampLimits.Rows)
		if err != nil || len(list) == 0 {
			return err
		}
		seqs := buffer.Lowest(list, stampLimits)
		entries, err := buffer.Fetch(ctx, s.conn, ref, seqs)
		if err != nil {
			return err
		}
		if err := s.stampPage(ctx, ref, entries); err != nil {
			return err
		}
		if len(seqs) == len(list) && len(list) < stampLimits.Rows {
			break
		}
		after = seqs[len(seqs)-1]
	}
	return nil
}

// A touch is what one change does to one row.
type touch struct {
	id      string
	key     []sdk.Value
	deleted bool
}

// A reading is an entry's changes, each as the rows that it touches.
type reading struct {
	record  *buffer.Record
	index   *rowkey.Index
	changes [][]touch
}

func (s *stamper) stampPage(ctx context.Context, ref tables.Ref, entries []*buffer.Entry) (err error) {
	var ids []string
	readings := make([]reading, len(entries))
	for i, e := range entries {
		if readings[i], err = s.read(ctx, ref, e); err != nil {
			return err
		}
		for _, t := range slices.Concat(readings[i].changes...) {
			ids = append(ids, t.id)
		}
	}
	stored, err := s.store.Get(ctx, s.conn, ids)
	if err != nil {
		return err
	}
	updates := conflict.Updates{}
	for i, e := range entries {
		r, relayed := readings[i], s.watch.Loaded != nil && s.watch.Loaded(conflict.Trail(e.Trail))
		stamps := make([]sdk.Version, len(r.changes))
		for j, touches := range r.changes {
			v, known := stored[touches[0].id]
			if !relayed || !known {
				v = next(sdk.Version{Clock: max(e.Clock, conflict.Original+1), Node: r.record.Author}, touches, stored)
			}
			for _, t := range touches {
				if conflict.Compare(v, stored[t.id]) >= 0 {
					stored[t.id] = v
					updates.Set(r.index, t.id, t.key, v, t.deleted)
				}
				if s.watch.Local != nil && !relayed {
					s.watch.Local(t.id)
				}
			}
			stamps[j] = v
		}
		e.Stamp(stamps)
	}
	if err := s.store.Put(ctx, s.conn, updates); err != nil {
		return err
	}
	return buffer.StoreStamps(ctx, s.conn, ref, entries)
}

// next raises v above what other authors have given its rows. It need only equal this
// author's, whose changes travel in order; so a change that two pipelines capture
// leaves its row with one version.
func next(v sdk.Version, touches []touch, stored map[string]sdk.Version) sdk.Version {
	for _, t := range touches {
		before := stored[t.id]
		if before.Node != v.Node {
			before.Clock++
		}
		v.Clock = max(v.Clock, before.Clock)
	}
	return v
}

// read finds no changes in an entry that will never be sent.
func (s *stamper) read(ctx context.Context, ref tables.Ref, e *buffer.Entry) (r reading, err error) {
	i := slices.IndexFunc(s.records, func(r *buffer.Record) bool { return r.Buffer == ref.Name && e.Seq <= r.Former[e.Tag] })
	if i < 0 {
		i = slices.IndexFunc(s.records, func(r *buffer.Record) bool { return r.Buffer == ref.Name && r.Tag == e.Tag && r.Table != "" })
	}
	if i < 0 || e.Seq <= s.records[i].Void || e.Op == sdk.OpTruncate {
		return r, nil
	}
	r.record = s.records[i]
	r.index, err = s.index(ctx, r.record.Table)
	if r.index == nil {
		return r, err
	}
	changes, err := s.conn.Changes(e, r.index.Table, false)
	if errors.Is(err, buffer.ErrNoKey) {
		return r, nil
	}
	for _, c := range changes {
		key := r.index.KeyOf(c.Values)
		touches := []touch{{r.index.ID(key), key, c.Op == sdk.OpDelete}}
		if c.Old != nil {
			old := r.index.KeyOf(c.Old)
			if id := r.index.ID(old); id != touches[0].id {
				touches = append(touches, touch{id, old, true})
			}
		}
		r.changes = append(r.changes, touches)
	}
	return r, err
}

func (s *stamper) index(ctx context.Context, name string) (*rowkey.Index, error) {
	ref, found := tables.Named(s.refs, name)
	if x := s.indexes[name]; x != nil || !found {
		return x, nil
	}
	t, err := s.conn.Describe(ctx, ref)
	if err != nil || t.Key() == nil {
		return nil, err
	}
	if s.indexes == nil {
		s.indexes = map[string]*rowkey.Index{}
	}
	s.indexes[name] = rowkey.NewIndex(t, t.Key())
	return s.indexes[name], nil
}
