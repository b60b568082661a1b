package supersede

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/xflow-etl/xflow/plugins/kit/db/arrivals"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// DropOutdated follows List. It takes from the retried changes the values that later records
// have given their rows, and returns changes without those that have none left.
func (f *Files) DropOutdated(ctx context.Context, conn tables.Conn, changes []*batch.Change) ([]*batch.Change, error) {
	if !f.Late() {
		return changes, nil
	}
	outdated := map[*batch.Change]bool{}
	// written has the hashes of the columns that later records with only some have written.
	written := map[*batch.Change]map[uint64]bool{}
	err := f.journal.Place(f.runs)
	if err == nil {
		err = f.journal.Superseded(f.runs, func(run, row int, columns []uint64) {
			c := f.changes[run][row]
			if columns == nil || c.Action == batch.Delete || c.Old != nil {
				outdated[c] = true
				return
			}
			if written[c] == nil {
				written[c] = map[uint64]bool{}
			}
			for _, column := range columns {
				written[c][column] = true
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	for i, run := range f.runs {
		if err := f.narrow(ctx, conn, f.changes[i], written, outdated); err != nil {
			return nil, err
		}
		if !run.Retried || run.At != arrivals.Unknown {
			continue
		}
		unsure := slices.DeleteFunc(f.changes[i], func(c *batch.Change) bool {
			// Where a key is named, the stage that kept the record has watched it.
			from := f.batch.Run(c)
			watched := f.keyNamed || len(from.Table.Key) > 0
			return outdated[c] || c.Fault != nil || (watched && !from.Overtaken())
		})
		if err := f.keepPresent(ctx, conn, unsure); err != nil {
			return nil, err
		}
	}
	for c := range outdated {
		c.Fault = nil
	}
	return slices.DeleteFunc(changes, func(c *batch.Change) bool { return outdated[c] }), nil
}

// narrow leaves to each change of one run only the columns that are not written, and adds it to
// outdated if that is none. One whose row is not there stays whole: the later records were refused.
func (f *Files) narrow(ctx context.Context, conn tables.Conn, changes []*batch.Change, written map[*batch.Change]map[uint64]bool, outdated map[*batch.Change]bool) error {
	var some []*batch.Change
	narrowed := map[*batch.Change]sdk.Row{}
	for _, c := range changes {
		if written[c] == nil || outdated[c] {
			continue
		}
		row, owed := f.batch.Record(c), false
		row.Values = slices.Clone(row.Values)
		for at, column := range c.To.Columns {
			switch from := c.To.From[at]; {
			case slices.Contains(c.To.KeyAt, at):
			case written[c][xxhash.Sum64String(column.Name)]:
				row.Values[from] = sdk.Value{}
			case row.Values[from].Type() != sdk.TypeAbsent:
				owed = true
			}
		}
		if !owed {
			outdated[c] = true
			continue
		}
		some = append(some, c)
		narrowed[c] = row
	}
	if len(some) == 0 {
		return nil
	}
	speller, err := f.batch.Speller(ctx, conn, some[0].To)
	if err != nil {
		return err
	}
	present, err := speller.PresentRows(ctx, conn, some)
	for c := range present {
		f.batch.Alter(c, narrowed[c])
	}
	return err
}

// keepPresent refuses those of some changes to one table that would alter a row which it has.
func (f *Files) keepPresent(ctx context.Context, conn tables.Conn, changes []*batch.Change) error {
	if len(changes) == 0 {
		return nil
	}
	b := changes[0].To
	speller, err := f.batch.Speller(ctx, conn, b)
	if err != nil {
		return err
	}
	present, err := speller.PresentRows(ctx, conn, changes)
	if err != nil {
		return err
	}
	for c, row := range present {
		same := c.Action != batch.Delete
		for at, v := range c.Values {
			same = same && (v.Type() == sdk.TypeAbsent || speller.Index.Same(b.Columns[at], v, row[slices.Index(b.Table.Columns, b.Columns[at])]))
		}
		if !same {
			// With a key it would pass for a record that is watched.
			c.Fault, c.Keyed = mayBeLater, false
		}
	}
	return nil
}
