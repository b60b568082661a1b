package apply

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// applyAll applies changes in order, and then tries those that a constraint
// refused again, for as long as that helps.
func (t *transaction) applyAll(ctx context.Context, changes []*change) error {
	records, err := t.journalled()
	if err != nil {
		return err
	}
	if err := t.fill(ctx, records); err != nil {
		return err
	}
	if changes, err = t.dropOutdated(ctx, records, changes); err != nil {
		return err
	}
	if err := t.pass(ctx, changes, true); err != nil {
		return err
	}
	if err := t.retryRefused(ctx, changes); err != nil {
		return err
	}
	return t.noteInJournal(records)
}

// pass writes changes in sets, which halve when the database objects and double
// when it does not. On the first pass, a change supersedes one that failed for its row.
func (t *transaction) pass(ctx context.Context, changes []*change, first bool) error {
	for limit := len(changes); len(changes) > 0; {
		head := changes[0]
		if first {
			t.supersede(head)
		}
		if head.fault != nil {
			t.failed.add(head, first)
			changes = changes[1:]
			continue
		}
		if err := t.mark(ctx, head.trail); err != nil {
			return err
		}
		if head.action == truncate {
			n, err := t.truncate(ctx, changes)
			if err != nil {
				return err
			}
			changes = changes[n:]
			continue
		}
		set, span := t.gather(changes, limit, first)
		objection, err := t.try(ctx, func() error { return t.writeSet(ctx, set) })
		screened := false
		if err == nil && objection != nil && objection.Cause == tables.Reference {
			screened, err = t.screen(ctx, changes, first)
		}
		switch {
		case err != nil:
			return fmt.Errorf("table %q: %w", head.to.table.Name, err)
		case objection == nil:
			t.failed.passOver(changes[:span], first)
			changes = changes[span:]
			limit = min(2*limit, len(changes))
		case screened:
			limit = len(changes)
		case len(set) > 1:
			limit = span / 2
		default:
			head.fault = t.faultOf(head, objection)
			t.failed.add(head, first)
			changes, limit = changes[1:], 1
		}
	}
	return nil
}

// gather returns the changes that can be written in one set with the first, and how many
// it has looked at, which is at most limit. It passes over those that have a fault, unless
// the set would then have a later change to the same row.
func (t *transaction) gather(changes []*change, limit int, first bool) (set []*change, span int) {
	head := changes[0]
	set = changes[:1:1]
	skipped := map[string]bool{}
	for span = 1; span < min(limit, len(changes)); span++ {
		c := changes[span]
		switch {
		case c.to != head.to || c.old != nil && c.fault != nil || first && t.failed.concerns(c):
			return set, span
		case len(skipped) > 0 && c.keyed && skipped[c.id(c.found())]:
			return set, span
		case c.fault != nil && c.keyed:
			skipped[c.id(c.key())] = true
		case c.fault != nil:
		case !c.joins(head):
			return set, span
		case len(set) == span:
			set = changes[: span+1 : span+1]
		default:
			set = append(set, c)
		}
	}
	return set, span
}

func (t *transaction) faultOf(c *change, o *tables.Objection) *fault {
	return &fault{
		column: c.to.sourceName(o.Column), reason: o.Message,
		order: o.Cause != tables.Value, clash: o.Cause == tables.Clash,
		again:   o.Cause == tables.Reference || (o.Cause == tables.Clash && t.hasMore(c)),
		foreign: o.Cause == tables.Reference && c.action == write && !c.to.refersToItself() && !c.to.makesParents(),
	}
}

// hasMore reports whether the row in a change's way may have its own change in another
// batch: in a database the row was valid, and so it may be in a file that is here only in part.
func (t *transaction) hasMore(c *change) bool {
	run := t.batch.Rows[c.run]
	if c.to.captured || run.File == nil {
		return c.to.captured
	}
	begun, ended := run.First, run.Last
	for i := c.run; !begun && i >= 0 && sameFile(t.batch.Rows[i], run); i-- {
		begun = t.batch.Rows[i].First
	}
	for i := c.run; !ended && i < len(t.batch.Rows) && sameFile(t.batch.Rows[i], run); i++ {
		ended = t.batch.Rows[i].Last
	}
	return run.Retried || !begun || !ended
}

func sameFile(a, b *sdk.Rows) bool { return a.File != nil && a.File.ID == b.File.ID }

// try undoes what f did if the database objects.
func (t *transaction) try(ctx context.Context, f func() error) (*tables.Objection, error) {
	if !t.saved {
		if _, err := t.conn.Exec(ctx, tables.Statement("SAVEPOINT xflow")); err != nil {
			return nil, err
		}
	}
	err := f()
	objection := objectionOf(err)
	if t.saved = objection != nil; t.saved {
		if _, err = t.conn.Exec(ctx, tables.Statement("ROLLBACK TO SAVEPOINT xflow")); err != nil {
			err = fmt.Errorf("%s, which ended the transaction: %w", objection.Message, err)
		}
	} else if err == nil {
		_, err = t.conn.Exec(ctx, tables.Statement("RELEASE SAVEPOINT xflow"))
	}
	return objection, err
}

// trial undoes all that f did, through any number of tries, unless it says to keep it.
func (t *transaction) trial(ctx context.Context, f func() (keep bool, err error)) (bool, error) {
	failed := t.failed
	t.saved = false
	if err := tables.Run(ctx, t.conn, "SAVEPOINT xflow_trial"); err != nil {
		return false, err
	}
	keep, err := f()
	t.failed = failed
	t.saved, t.marked = false, nil
	if err == nil && !keep {
		err = tables.Run(ctx, t.conn, "ROLLBACK TO SAVEPOINT xflow_trial")
	}
	if err != nil {
		return false, err
	}
	return keep, tables.Run(ctx, t.conn, "RELEASE SAVEPOINT xflow_trial")
}

// truncate empties the tables of the truncations that changes starts with, in an
// order that works, and returns how many there are. One that fails holds the
// stream: retried later, it would remove rows that came after it.
func (t *transaction) truncate(ctx context.Context, changes []*change) (int, error) {
	var left []*binding
	for _, c := range changes {
		if c.action != truncate {
			break
		}
		left = append(left, c.to)
		t.failed.dropTable(c.to.table)
	}
	count := len(left)
	for refused := 0; len(left) > 0; {
		to := left[0]
		objection, err := t.try(ctx, func() error { return t.empty(ctx, to) })
		if left, refused = left[1:], refused+1; objection == nil {
			refused = 0
		} else if left = append(left, to); err == nil && refused >= len(left) {
			err = fmt.Errorf(`%s; remove what stands in the way, or set deletes = "ignore"`, objection.Message)
		}
		if err != nil {
			return 0, fmt.Errorf("empty table %q: %w", to.table.Name, err)
		}
	}
	return count, nil
}
