package logfeed

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/sdk"
)

// A step is an event on its way to a batch.
type step struct {
	// kind is Begin, Change, Commit or Progress, and at is the position of any but a Change.
	kind Kind
	at   Position

	table *followed
	row   sdk.Row
	// number counts the table's changes in the transaction, from 1. It is 0 if the change is not counted.
	number int64
	// lacking is set if the row must be read again, and unsure if the change may not have happened.
	lacking, unsure bool
}

// A decoder makes steps of a stream's events, and leaves out the changes that must not be sent.
type decoder struct {
	site   *site
	ledger *ledger
	stream Stream
	// pipeline is the mark that, in a change's trail, keeps it from being sent.
	pipeline conflict.Trail

	// reached is the offset of the last Commit or Progress.
	reached uint64
	// begin is that of the open transaction, or 0.
	begin uint64
	// clock is when that transaction committed, or 0 if the pipeline has no use for times.
	clock int64
	// counts has how many changes each table has had in that transaction, and sent how many of
	// them an earlier reader emitted. Either is valid only where its begin is the open one's.
	counts []count
	sent   split
	// trail is that of the transaction's next changes, and looped is set if they have been through this pipeline.
	trail  string
	looped bool
	// unseen is set while something has been passed that a copy, a healing or a look at the catalog must see.
	unseen bool
	// outdated is set if the catalog may have changed after the survey.
	outdated bool
}

type count struct {
	begin uint64
	rows  int64
}

func newDecoder(at *site, l *ledger, s Stream) *decoder {
	d := &decoder{
		site: at, ledger: l, stream: s, pipeline: conflict.Trail(conflict.PipelineMark(at.block.env.Pipeline)),
		reached: l.position.Offset, counts: make([]count, len(at.followed)),
	}
	if l.position.Split != nil {
		d.sent = *l.position.Split
	}
	return d
}

// decode fills in the step of an event, and reports whether there is one. The step borrows from the event.
func (d *decoder) decode(ctx context.Context, e *Event, s *step) (ok bool, err error) {
	switch e.Kind {
	case Change:
		return d.change(e, s), nil
	case Unknown:
		d.unknown(e)
		return false, nil
	case Schema:
		return false, d.schema(ctx, e)
	case Begin:
		d.begin = e.Position.Offset
		d.trail, d.looped = "", false
		if d.site.block.env.Timed {
			d.clock = e.Clock
		}
	case Commit, Progress:
		d.begin = 0
		if e.Position.Offset < d.reached {
			return false, nil
		}
		d.reached = e.Position.Offset
	}
	*s = step{kind: e.Kind, at: e.Position}
	return true, nil
}

func (d *decoder) change(e *Event, s *step) bool {
	if e.Table == len(d.site.followed) {
		d.trail = trailIn(d.site.trails, e, d.trail)
		d.looped = conflict.Trail(d.trail).Includes(d.pipeline)
		return false
	}
	t := d.site.followed[e.Table]
	*s = step{kind: Change, table: t, row: sdk.Row{Op: e.Op, Values: e.Values, Old: e.Old, Version: sdk.Version{Clock: d.clock, Trail: d.trail}}}
	if !e.Reread {
		s.number = d.count(e.Table)
		if d.begin == d.sent.Begin && s.number <= d.sent.Rows[t.Sent.Name] {
			return false
		}
	}
	switch {
	case d.begin <= t.record.Void:
		d.unseen = true
		return false
	case d.looped:
		return false
	case e.Op == sdk.OpTruncate:
		s.row.Values, s.row.Old = make([]sdk.Value, len(t.Sent.Columns)), nil
	case e.Reread || d.begin <= t.record.Outdated:
		s.lacking, s.unsure = true, e.Reread
		s.row.Values = t.KeyOnly(e.Values)
		if e.Old != nil {
			s.row.Old = t.KeyOnly(e.Old)
		}
	case e.Op != sdk.OpDelete:
		s.lacking = slices.ContainsFunc(e.Values, isAbsent)
	}
	return true
}

func isAbsent(v sdk.Value) bool { return v.Type() == sdk.TypeAbsent }

// count returns the number of a table's next change in the open transaction.
func (d *decoder) count(table int) int64 {
	c := &d.counts[table]
	if c.begin != d.begin {
		*c = count{begin: d.begin}
	}
	c.rows++
	return c.rows
}

func (d *decoder) unknown(e *Event) {
	switch {
	case e.Table == len(d.site.followed):
		return
	case e.Table == AllTables:
		d.ledger.heal("", e.Cause)
	default:
		d.heal(d.site.followed[e.Table], e)
	}
	d.unseen = true
}

func (d *decoder) heal(t *followed, e *Event) {
	covered := d.begin <= t.record.Void
	switch {
	case e.Replaced && (!covered || t.record.Recopied):
		// A survey that has covered this may have taken it for the same table.
		d.ledger.healSparing(t.Sent.Name, e.Cause)
	case !covered:
		d.ledger.heal(t.Sent.Name, e.Cause)
	}
}

func (d *decoder) schema(ctx context.Context, e *Event) error {
	if err := d.explain(ctx, e.Altered); err != nil {
		return err
	}
	c := d.ledger.catalog
	if len(e.Renames) == 0 || d.begin <= c.Scanned || !d.ledger.anyAnonymous() {
		// The shape is checked once for each batch, before that is emitted.
		d.site.altered, d.unseen = true, true
		d.outdated = d.outdated || d.begin > d.site.surveyed
		return nil
	}
	// Two tables that are alike may have swapped names, and left the shape as it was.
	if err := d.stream.Visible(ctx); err != nil {
		return err
	}
	c.Shape = ""
	d.ledger.putCatalog(c)
	return capture.ErrReplan
}

// await returns once all that is unseen is visible.
func (d *decoder) await(ctx context.Context) error {
	if !d.unseen {
		return nil
	}
	d.unseen = false
	return d.stream.Visible(ctx)
}
