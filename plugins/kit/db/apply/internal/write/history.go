package write

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/timeline"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A revision is one edit of a table that keeps every version. It reads the lines of some
// keys, has changes applied to them, and stores what differs.
type revision struct {
	store  versionStore
	batch  *batch.Batch
	editor timeline.Editor
	lines  []*line
	byID   map[string]*line
	// failure is the first error of a comparison, which the editor has no way to return.
	failure error
}

func (x *Executor) newRevision(ctx context.Context, w *writer, latest retain.Micros) *revision {
	r := &revision{store: versionStore{w}, batch: x.Batch, byID: map[string]*line{}}
	compare := func(ofChange bool) timeline.Comparison {
		return func(version, event []sdk.Value) bool {
			same, err := r.store.same(ctx, version, event, ofChange)
			if r.failure == nil {
				r.failure = err
			}
			return same
		}
	}
	r.editor = timeline.Editor{Unit: w.Retained.ValidFrom.Unit, Latest: latest, Same: compare(false), Identical: compare(true)}
	return r
}

// record carries out changes that join one another, in a table that keeps every version.
func (x *Executor) record(ctx context.Context, changes []*batch.Change) error {
	w := x.writerOf(changes[0].To)
	clock, err := x.readClock(ctx)
	if err != nil {
		return err
	}
	latest := clock.latest
	events := make([]timeline.Event, 0, len(changes))
	for len(changes) > 0 {
		r := x.newRevision(ctx, w, latest)
		events = events[:0]
		for _, c := range changes {
			if len(r.lines) >= tables.KeysPerStatement {
				break
			}
			e := x.eventOf(c)
			r.want(c.Found(), e.At)
			r.want(c.Key(), e.At)
			events = append(events, e)
		}
		if err := r.run(ctx, changes, events); err != nil {
			return err
		}
		latest = r.editor.Latest
		changes = changes[len(events):]
	}
	// Changes that are refused are undone, and must leave the clock as it was.
	clock.latest = latest
	return nil
}

// eventOf returns one that has no values yet.
func (x *Executor) eventOf(c *batch.Change) timeline.Event {
	at, made := x.timeOf(c)
	e := timeline.Event{At: c.To.Retained.ValidFrom.Floor(at)}
	switch run := x.Batch.Run(c); {
	case made && !run.Retried:
		e.Kind = timeline.Change
	case made, run.File == nil && x.Batch.Record(c).Op == sdk.OpUpdate:
		// It is retried, or its sender gives no times.
		e.Kind = timeline.Stray
	}
	return e
}

// want adds the line of a key that has an event at some time.
func (r *revision) want(key []sdk.Value, at retain.Micros) *line {
	id := r.store.id(key)
	l := r.byID[id]
	if l == nil {
		l = &line{key: key, since: at}
		r.byID[id] = l
		r.lines = append(r.lines, l)
	}
	l.since = min(l.since, at)
	return l
}

// run applies the first changes, as many as there are events for.
func (r *revision) run(ctx context.Context, changes []*batch.Change, events []timeline.Event) error {
	if err := r.store.read(ctx, r.lines); err != nil {
		return err
	}
	for i, e := range events {
		if err := r.apply(changes[i], e); err != nil {
			return err
		}
	}
	if r.failure != nil {
		return r.failure
	}
	return r.store.write(ctx, r.lines)
}

func (r *revision) apply(c *batch.Change, e timeline.Event) error {
	from, to := r.want(c.Found(), e.At), r.want(c.Key(), e.At)
	if current := from.Current(); e.Kind == timeline.Change && !c.Insert && (current == nil || current.From >= e.At) {
		// A change that simply follows the current version has no use for the row before it.
		e.Before = r.batch.Before(c)
	}
	if c.Action == batch.Delete {
		e.Deletes = true
		r.editor.Apply(&from.Line, e)
		return nil
	}
	if from != to && to.Current() != nil && c.To.Captured && r.batch.Run(c).Retried {
		// Beside a change of key that had been set aside, the row that is here is the later one.
		r.editor.Apply(&from.Line, e)
		return nil
	}
	values, whole := r.complete(c, from, to)
	if !whole && !c.Insert {
		return lacksRow(c)
	}
	if from != to {
		r.editor.Apply(&from.Line, e)
		e.Before = nil
	}
	e.After, e.Inserts = values, c.Insert
	r.editor.Apply(&to.Line, e)
	return nil
}

// complete returns a change's values, with those that it lacks taken from the first of some lines that
// has a current version. It reports whether it lacks none, or there was one.
func (r *revision) complete(c *batch.Change, lines ...*line) (values []sdk.Value, whole bool) {
	if !c.Partial {
		return c.Values, true
	}
	lacks := func(at int) bool { return c.Values[at].Type() == sdk.TypeAbsent && !c.To.OfChange(at) }
	var current *timeline.Version
	for _, l := range lines {
		if current == nil {
			current = l.Current()
		}
	}
	values = slices.Clone(c.Values)
	whole = true
	for at, column := range c.To.Columns {
		switch {
		case !lacks(at):
		case current == nil:
			whole = false
		default:
			values[at] = r.writable(column, current.Values[at])
		}
	}
	return values, whole
}

// writable returns a value that was read from a column as it is written there.
func (r *revision) writable(c *tables.Column, v sdk.Value) sdk.Value {
	if c.Bits == 0 {
		return v
	}
	// The column has held it.
	bits, _ := r.batch.Fit(v, c)
	return bits
}

// endAll carries out a truncation of a table that keeps every version.
func (x *Executor) endAll(ctx context.Context, c *batch.Change) error {
	w := x.writerOf(c.To)
	clock, err := x.readClock(ctx)
	if err != nil {
		return err
	}
	e := x.eventOf(c)
	e.Deletes = true
	store := versionStore{w}
	if err := store.endOlder(ctx, e.At); err != nil {
		return err
	}
	latest := clock.latest
	for {
		keys, err := store.currentKeys(ctx)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			break
		}
		r := x.newRevision(ctx, w, latest)
		if err := r.endKeys(ctx, keys, e); err != nil {
			return err
		}
		latest = r.editor.Latest
	}
	if e.Kind == timeline.Change {
		clock.latest = max(latest, e.At)
	}
	return nil
}

// endKeys applies a delete to keys that have current versions.
func (r *revision) endKeys(ctx context.Context, keys [][]sdk.Value, e timeline.Event) error {
	for _, key := range keys {
		for k, column := range r.store.Key {
			key[k] = r.writable(column, key[k])
		}
		r.want(key, e.At)
	}
	if err := r.store.read(ctx, r.lines); err != nil {
		return err
	}
	for _, l := range r.lines {
		if l.Current() == nil {
			return &tables.Violation{Message: "it has a current version that is not found by its own key, " + showKey(l.key)}
		}
		r.editor.Apply(&l.Line, e)
	}
	return r.store.write(ctx, r.lines)
}
