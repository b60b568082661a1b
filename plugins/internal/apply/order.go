package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
)

// applyAll applies changes in order, and then tries those that a constraint
// refused again, for as long as that helps.
func (t *transaction) applyAll(ctx context.Context, changes []*change) error {
	if err := t.pass(ctx, changes, true); err != nil {
		return err
	}
	return t.retryRefused(ctx, changes)
}

func (t *transaction) retryRefused(ctx context.Context, changes []*change) error {
	waiting := func(c *change) bool { return c.fault != nil && c.fault.order }
	for round, before := 0, -1; t.failed.any; round++ {
		changes = slices.DeleteFunc(changes, func(c *change) bool { return !waiting(c) })
		if len(changes) == 0 || len(changes) == before {
			break
		}
		before = len(changes)
		// A chain of deletes or of unique values that fails one way unravels the other.
		if round > 0 || changes[0].action == remove {
			slices.Reverse(changes)
		}
		changes = parentsFirst(changes)
		for _, c := range changes {
			c.fault = nil
		}
		if err := t.pass(ctx, changes, false); err != nil {
			return err
		}
	}
	return t.closeCircles(ctx, changes)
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
			t.failed.add(head)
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
		n := 1
		for n < min(limit, len(changes)) && changes[n].joins(head) && (!first || !t.failed.concerns(changes[n])) {
			n++
		}
		objection, err := t.try(ctx, func() error { return t.writeSet(ctx, changes[:n]) })
		switch {
		case err != nil:
			return fmt.Errorf("table %q: %w", head.to.table.Name, err)
		case objection == nil:
			changes, limit = changes[n:], min(2*limit, len(changes))
		case n > 1:
			limit = n / 2
		default:
			head.fault = &fault{
				column: head.to.sourceName(objection.Column), reason: objection.Message,
				order: objection.Cause != tables.Value,
				// In a database the row was valid, so the one in its way has a change to come.
				again: objection.Cause == tables.Reference || (objection.Cause == tables.Clash && head.to.captured),
			}
			t.failed.add(head)
			changes, limit = changes[1:], 1
		}
	}
	return nil
}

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

// parentsFirst orders changes so that a row is written after those it refers to.
func parentsFirst(changes []*change) []*change {
	return tables.ParentsFirst(changes, parentsAmong(changes))
}

// parentsAmong returns a function that finds the changes whose rows one refers to.
func parentsAmong(changes []*change) func(*change) []*change {
	// The columns that rows are referred to by, for each table.
	referred := map[string][][]string{}
	for _, c := range changes {
		for _, p := range c.to.table.Parents {
			if !slices.ContainsFunc(referred[p.Table], func(to []string) bool { return slices.Equal(to, p.To) }) {
				referred[p.Table] = append(referred[p.Table], p.To)
			}
		}
	}
	byValues := map[string]*change{}
	for _, c := range changes {
		for _, to := range referred[c.to.table.Name] {
			if id, ok := c.reference(c.to.table.Name, to, to); ok {
				byValues[id] = c
			}
		}
	}
	return func(c *change) (parents []*change) {
		for _, p := range c.to.table.Parents {
			if id, ok := c.reference(p.Table, p.To, p.Columns); ok && byValues[id] != nil {
				parents = append(parents, byValues[id])
			}
		}
		return parents
	}
}

// reference identifies the row of a table whose columns to have c's values in own.
func (c *change) reference(table string, to, own []string) (id string, ok bool) {
	at := make([]int, len(own))
	for i, name := range own {
		at[i] = slices.IndexFunc(c.to.columns, func(c *tables.Column) bool { return c.Name == name })
		if at[i] < 0 || c.action == remove || c.values[at[i]].IsNull() {
			return "", false
		}
	}
	return fmt.Sprintf("%q", to) + rowID(table, pick(c.values, at)), true
}
