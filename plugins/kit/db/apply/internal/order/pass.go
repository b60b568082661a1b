package order

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/supersede"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A passer makes passes over changes.
type passer struct {
	conn     load.Conn
	batch    *batch.Batch
	session  *write.Session
	executor *write.Executor
	pending  *supersede.Pending
	// anyFailed is set once a change has failed, and progressed if something has been written since.
	anyFailed, progressed bool
}

// fail notes a change that has a fault. After the first pass none can be superseded.
func (p *passer) fail(c *batch.Change, first bool) {
	p.anyFailed = true
	if first {
		p.pending.Add(c)
	}
}

// passOver follows the writing of a set, and notes the changes among it that were left out.
func (p *passer) passOver(changes []*batch.Change, first bool) {
	for _, c := range changes {
		if c.Fault != nil {
			p.fail(c, first)
		}
	}
	p.progressed = p.anyFailed
}

// trial undoes all that f did, unless it says to keep it.
func (p *passer) trial(ctx context.Context, f func() (keep bool, err error)) (bool, error) {
	anyFailed, progressed := p.anyFailed, p.progressed
	defer func() { p.anyFailed, p.progressed = anyFailed, progressed }()
	return p.session.Trial(ctx, f)
}

// pass writes changes in sets, which halve when the database refuses and double
// when it does not. On the first pass, a change supersedes one that failed for its row.
func (p *passer) pass(ctx context.Context, changes []*batch.Change, first bool) error {
	for limit := len(changes); len(changes) > 0; {
		head := changes[0]
		if first {
			p.pending.Supersede(head)
		}
		if head.Fault != nil {
			p.fail(head, first)
			changes = changes[1:]
			continue
		}
		if err := p.session.Mark(ctx, head.Trail); err != nil {
			return err
		}
		if head.Action == batch.Truncate {
			n, err := p.truncate(ctx, changes)
			if err != nil {
				return err
			}
			changes = changes[n:]
			continue
		}
		set, span := p.gather(changes, limit, first)
		violation, err := p.session.Try(ctx, func() error { return p.executor.Write(ctx, set) })
		screened := false
		if err == nil && violation != nil && violation.Cause == tables.Reference {
			screened, err = p.screen(ctx, changes, first)
		}
		switch {
		case err != nil:
			return fmt.Errorf("table %q: %w", head.To.Table.Name, err)
		case violation == nil:
			p.passOver(changes[:span], first)
			changes = changes[span:]
			limit = min(2*limit, len(changes))
		case screened:
			limit = len(changes)
		case len(set) > 1:
			limit = span / 2
		default:
			head.Fault = p.faultOf(head, violation)
			p.fail(head, first)
			changes, limit = changes[1:], 1
		}
	}
	return nil
}

// gather returns the changes that can be written in one set with the first, and how many
// it has looked at, which is at most limit. It passes over those that have a fault, unless
// the set would then have a later change to the same row.
func (p *passer) gather(changes []*batch.Change, limit int, first bool) (set []*batch.Change, span int) {
	head := changes[0]
	set = changes[:1:1]
	skipped := map[string]bool{}
	for span = 1; span < min(limit, len(changes)); span++ {
		c := changes[span]
		switch {
		case c.To != head.To || c.Old != nil && c.Fault != nil || first && p.pending.Concerns(c):
			return set, span
		case len(skipped) > 0 && c.Keyed && skipped[c.ID(c.Found())]:
			return set, span
		case c.Fault != nil && c.Keyed:
			skipped[c.ID(c.Key())] = true
		case c.Fault != nil:
		case !c.Joins(head):
			return set, span
		case len(set) == span:
			set = changes[: span+1 : span+1]
		default:
			set = append(set, c)
		}
	}
	return set, span
}

func (p *passer) faultOf(c *batch.Change, o *tables.Violation) *batch.Fault {
	return &batch.Fault{
		Column: c.To.SourceName(o.Column), Reason: o.Message,
		Order: o.Cause != tables.Value, Clash: o.Cause == tables.Clash,
		Again:   o.Cause == tables.Reference || (o.Cause == tables.Clash && p.hasMore(c)),
		Foreign: o.Cause == tables.Reference && c.Action == batch.Upsert && !c.To.RefersToItself() && !c.To.MakesParents(),
	}
}

// hasMore reports whether the row in a change's way may have its own change in another
// batch: in a database the row was valid, and so it may be in a file that is here only in part.
func (p *passer) hasMore(c *batch.Change) bool {
	run := p.batch.Run(c)
	if c.To.Captured || run.File == nil {
		return c.To.Captured
	}
	begun, ended := run.First, run.Last
	for i := c.Run; !begun && i >= 0 && sameFile(p.batch.Source.Rows[i], run); i-- {
		begun = p.batch.Source.Rows[i].First
	}
	for i := c.Run; !ended && i < len(p.batch.Source.Rows) && sameFile(p.batch.Source.Rows[i], run); i++ {
		ended = p.batch.Source.Rows[i].Last
	}
	return run.Retried || !begun || !ended
}

func sameFile(a, b *sdk.Rows) bool { return a.File != nil && a.File.ID == b.File.ID }

// truncate empties the tables of the truncations that changes starts with, in an
// order that works, and returns how many there are. One that fails holds the
// stream: retried later, it would remove rows that came after it.
func (p *passer) truncate(ctx context.Context, changes []*batch.Change) (int, error) {
	var left []*batch.Change
	for _, c := range changes {
		if c.Action != batch.Truncate {
			break
		}
		left = append(left, c)
		p.pending.DropTable(c.To.Table)
	}
	count := len(left)
	for refused := 0; len(left) > 0; {
		c := left[0]
		violation, err := p.session.Try(ctx, func() error { return p.executor.Empty(ctx, c) })
		left = left[1:]
		if violation == nil {
			refused = 0
		} else {
			refused++
			left = append(left, c)
		}
		if violation != nil && err == nil && refused >= len(left) {
			err = fmt.Errorf(`%s; remove what stands in the way, or set deletes = "ignore"`, violation.Message)
		}
		if err != nil {
			return 0, fmt.Errorf("empty table %q: %w", c.To.Table.Name, err)
		}
	}
	return count, nil
}
