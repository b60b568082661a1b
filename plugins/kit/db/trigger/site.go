package trigger

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A site is the database as a survey left it. A method that finds it out of date returns [capture.ErrReplan].
type site struct {
	block    block
	conn     buffer.Conn
	queue    queue
	register buffer.Register
	// store is set if the pipeline has versions.
	store *conflict.Store
	// ordered has the tables in the order of their copies, and watched has them by their tags.
	ordered []*watched
	watched map[string]*watched
	// renamed holds those that have had other tags, by these.
	renamed map[string][]*watched
	// shape is [buffer.Conn.Shape] at the survey, and checked is when it was last found the same.
	shape   string
	checked time.Time
	// labels is [marks.Labels] at the survey.
	labels string
}

// A watched is a table that has its triggers.
type watched struct {
	*capture.Table
	watch  *buffer.Watch
	record *buffer.Record
}

func (at *site) add(w *watched) {
	at.ordered = append(at.ordered, w)
	at.watched[w.record.Tag] = w
	for tag := range w.record.Former {
		at.renamed[tag] = append(at.renamed[tag], w)
	}
}

// tableOf returns the table that an entry is about, or nil if that is not captured.
func (at *site) tableOf(e *buffer.Entry) *watched {
	for _, w := range at.renamed[e.Tag] {
		if e.Seq <= w.record.Former[e.Tag] {
			return w
		}
	}
	return at.watched[e.Tag]
}

// checkShape looks for any change to the database's tables or triggers.
func (at *site) checkShape(ctx context.Context) error {
	shape, err := at.conn.Shape(ctx)
	if err != nil {
		return err
	}
	if shape != at.shape {
		return capture.ErrReplan
	}
	at.checked = time.Now()
	return nil
}

// fetch reads entries with their stamps, if the site still describes their tables.
func (at *site) fetch(ctx context.Context, seqs []int64) (entries []*buffer.Entry, err error) {
	if at.block.env.Versioned {
		if err := at.stamp(ctx); err != nil {
			return nil, err
		}
	}
	current := false
	err = inReadOnly(ctx, at.conn, func() (err error) {
		entries, err = buffer.Fetch(ctx, at.conn, at.queue.ref, seqs)
		if err != nil {
			return err
		}
		current, err = at.unchanged(ctx, entries)
		return err
	})
	if err == nil && !current {
		return nil, capture.ErrReplan
	}
	return entries, err
}

// stamp gives versions to the entries that have none.
func (at *site) stamp(ctx context.Context) error {
	s := &stamper{store: at.store, conn: at.conn}
	for _, w := range at.ordered {
		s.records = append(s.records, w.record)
	}
	if err := at.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := at.store.Lock(ctx, at.conn); err != nil {
		return err
	}
	if err := s.run(ctx); err != nil {
		return err
	}
	return at.conn.Commit(ctx)
}

// unchanged reports whether the entries' tables still have the layouts that their
// records give. Asked after the entries were read, it vouches for them all.
func (at *site) unchanged(ctx context.Context, entries []*buffer.Entry) (bool, error) {
	reshaped, err := at.reshaped(ctx)
	if err != nil {
		return false, err
	}
	seen := map[*watched]bool{}
	for _, e := range entries {
		w := at.tableOf(e)
		if w == nil || seen[w] {
			continue
		}
		seen[w] = true
		t, err := at.conn.Describe(ctx, w.Local.Ref)
		if err != nil {
			return false, fmt.Errorf("describe table %q: %w", w.Local.Name, err)
		}
		w.Narrow(t)
		if !describes(w.record, t) {
			return false, nil
		}
		if !reshaped {
			continue
		}
		now, err := readMarks(ctx, at.conn, w.watch)
		if err != nil || !reflect.DeepEqual(now, w.record.Marks) {
			return false, err
		}
	}
	return at.sameLabels(ctx, seen)
}

// sameLabels reports false if some tables' rows may have a label that a load must first be told to add.
func (at *site) sameLabels(ctx context.Context, some map[*watched]bool) (bool, error) {
	for w := range some {
		if at.block.env.Alters && w.record.Marks.Labelled() {
			labels, err := marks.Labels(ctx, at.conn)
			return labels == at.labels, err
		}
	}
	return true, nil
}

// reshaped reports whether the database is a [buffer.Prompt] whose shape has changed since the survey.
func (at *site) reshaped(ctx context.Context) (bool, error) {
	if _, ok := at.conn.(buffer.Prompt); !ok {
		return false, nil
	}
	shape, err := at.conn.Shape(ctx)
	return shape != at.shape, err
}

// orderCopies orders a fresh copy of each table, for what is found about it. The site is then out of date.
func (at *site) orderCopies(ctx context.Context, list []*watched, find func(*watched) buffer.Finding) error {
	highest, err := at.queue.highest(ctx)
	if err != nil {
		return err
	}
	for _, w := range list {
		if err := at.block.report(ctx, w, find(w)); err != nil {
			return err
		}
		r := w.record
		r.OrderCopy(highest)
		// The entries' numbers may have started again.
		r.Outdated = min(r.Outdated, highest)
		r.Void = min(r.Void, highest)
		if err := at.register.Put(ctx, at.conn, r); err != nil {
			return err
		}
	}
	return nil
}

// copyAgain orders copies of some tables for one finding, and returns [capture.ErrReplan] if it succeeds.
func (at *site) copyAgain(ctx context.Context, found buffer.Finding, list ...*watched) error {
	return replanAfter(at.orderCopies(ctx, list, func(*watched) buffer.Finding { return found }))
}

// replanAfter is given the result of the last step in putting a site out of date.
func replanAfter(err error) error {
	if err != nil {
		return err
	}
	return capture.ErrReplan
}
