package supersede

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/xflow-etl/xflow/plugins/kit/db/arrivals"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var mayBeLater = &batch.Fault{Reason: "the table has another row with its key, and it is no longer known which is the later; " +
	"drop this one, or export it and send it again"}

// Files is the part of one batch that belongs in the journal of arrivals, which has each
// record of a file under the key that its table really uses.
type Files struct {
	journal arrivals.Journal
	batch   *batch.Batch
	// keyNamed is set if the load's settings name the key.
	keyNamed bool
	runs     []arrivals.Run
	// places has the position in runs of each of the batch's.
	places map[int]int
	// changes has, for each run that is retried, the change of each of its rows.
	changes [][]*batch.Change
	// ended has the files whose last run is here.
	ended []uint64
}

// OpenFiles finds the runs of b that belong in the journal under dataDir. With no dataDir, there are none.
func OpenFiles(dataDir string, b *batch.Batch, keyNamed bool) (*Files, error) {
	f := &Files{journal: arrivals.Journal(filepath.Join(dataDir, "arrivals")), batch: b, keyNamed: keyNamed, places: map[int]int{}}
	for i, run := range b.Source.Rows {
		if dataDir == "" || run.File == nil {
			continue
		}
		// A retry gives a file a new ID.
		file := xxhash.Sum64String(fmt.Sprintf("%q %q %d %d", b.Source.Origin, run.File.Name, run.File.Size, run.File.ModTime.UnixNano()))
		if run.Last && !run.Abort && !run.Retried && !run.Table.Captured() {
			f.ended = append(f.ended, file)
		}
		if !journals(run, b.Bindings[i]) {
			continue
		}
		f.places[i] = len(f.runs)
		f.runs = append(f.runs, arrivals.Run{
			File: file, First: run.First, Retried: run.Retried, Withdrawn: withdrawn(run), Rows: make([]arrivals.Row, 0, run.Len()),
		})
	}
	if err := f.journal.MarkLate(f.runs); err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	return f, nil
}

// journals reports whether a file's run belongs in the journal. The stages before this one can
// follow a database's rows by the source's key.
func journals(run *sdk.Rows, b *schema.Binding) bool {
	if b == nil {
		// All its records may have been set aside on the way.
		return run.First || withdrawn(run)
	}
	return b.Key != nil && (!b.Captured || len(run.Table.Key) == 0)
}

// withdrawn reports whether a run stands for a file that could not be read. The copy of a table has no size.
func withdrawn(run *sdk.Rows) bool { return run.Abort && run.File.Size > 0 }

// Late reports whether any of the records had been set aside.
func (f *Files) Late() bool {
	return slices.ContainsFunc(f.runs, func(r arrivals.Run) bool { return r.Retried })
}

// List gives the runs their rows, once the batch is prepared.
func (f *Files) List(ctx context.Context, conn tables.Conn) error {
	f.changes = make([][]*batch.Change, len(f.runs))
	for changes := f.batch.Changes; len(changes) > 0 && len(f.runs) > 0; {
		n := 1
		for n < len(changes) && changes[n].Run == changes[0].Run {
			n++
		}
		list, err := f.Lister(ctx, conn, changes[0].Run)
		if err != nil {
			return err
		}
		for i := range n {
			list(&changes[i])
		}
		changes = changes[n:]
	}
	return nil
}

// Lister returns what adds, in order, the changes of one of the batch's runs to its rows. It keeps
// a change only if the run is retried.
func (f *Files) Lister(ctx context.Context, conn tables.Conn, at int) (func(*batch.Change), error) {
	place, ok := f.places[at]
	b := f.batch.Bindings[at]
	if !ok || b == nil {
		return func(*batch.Change) {}, nil
	}
	speller, err := f.batch.Speller(ctx, conn, b)
	if err != nil {
		return nil, err
	}
	var text []byte
	var header []uint64
	if b.LacksColumns() {
		header = hashColumns(b, nil)
	}
	run := &f.runs[place]
	return func(c *batch.Change) {
		if !c.Keyed {
			return
		}
		text = append(text[:0], b.Table.Name...)
		for _, at := range speller.KeyAt {
			text = speller.Append(text, b.Columns[at], c.Values[at])
		}
		run.Rows = append(run.Rows, arrivals.Row{Key: xxhash.Sum64(text), Number: c.Number})
		switch {
		case c.Action == batch.Delete:
		case c.Partial:
			run.SetColumns(hashColumns(b, c.Values))
		case header != nil:
			run.SetColumns(header)
		}
		if run.Retried {
			f.changes[place] = append(f.changes[place], c)
		}
	}, nil
}

// Unlist takes back all that has been listed of one of the batch's runs.
func (f *Files) Unlist(at int) {
	if place, ok := f.places[at]; ok {
		f.runs[place].Clear()
	}
}

// hashColumns returns the hashes of a binding's columns, but for those that are absent from values.
func hashColumns(b *schema.Binding, values []sdk.Value) (hashes []uint64) {
	for at, column := range b.Columns {
		if values == nil || values[at].Type() != sdk.TypeAbsent {
			hashes = append(hashes, xxhash.Sum64String(column.Name))
		}
	}
	return hashes
}

// Append adds the runs to the journal. It comes before the commit. Should that fail, the batch still comes again.
func (f *Files) Append() error {
	if len(f.runs) == 0 {
		return nil
	}
	if err := f.journal.Append(f.runs); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

// Committed follows the commit. It forgets that the files which have now come whole were once set aside.
func (f *Files) Committed() error {
	if err := f.journal.Forget(f.ended); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}
