package apply

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/xflow-etl/xflow/plugins/kit/db/arrivals"
	"github.com/xflow-etl/xflow/sdk"
)

// The records of a file do not know their key, so only here can it be seen that two of
// them are of one row. The journal has each under the key that its table really uses.

var mayBeLater = &fault{reason: "the table has another row with its key, and it is no longer known which is the later; " +
	"drop this one, or export it and send it again"}

// journalled is the part of a batch that belongs in the journal.
type journalled struct {
	runs []arrivals.Run
	// places has the position in runs of each of the batch's.
	places map[int]int
	// changes has, for each run that is retried, the change of each of its rows.
	changes [][]*change
}

func (t *transaction) arrivals() arrivals.Journal {
	return arrivals.Journal(filepath.Join(t.env.DataDir, "arrivals"))
}

// journals reports whether a run belongs in the journal. Versions order changes by themselves,
// and the stages before this one can follow a database's rows by the source's key.
func (t *transaction) journals(i int) bool {
	run, b := t.batch.Rows[i], t.bindings[i]
	switch {
	case run.File == nil || t.newest() || t.env.DataDir == "":
		return false
	case b == nil:
		// All its records may have been set aside on the way.
		return run.First || withdrawn(run)
	}
	return b.key != nil && (!b.captured || len(run.Table.Key) == 0)
}

// withdrawn reports whether a run stands for a file that could not be read. The copy of a table has no size.
func withdrawn(run *sdk.Rows) bool { return run.Abort && run.File.Size > 0 }

// journalled returns the batch's runs, with no rows yet.
func (t *transaction) journalled() (*journalled, error) {
	j := &journalled{places: map[int]int{}}
	for i, run := range t.batch.Rows {
		if !t.journals(i) {
			continue
		}
		// A retry gives a file a new ID.
		version := fmt.Sprintf("%q %q %d %d", t.batch.Origin, run.File.Name, run.File.Size, run.File.ModTime.UnixNano())
		j.places[i] = len(j.runs)
		j.runs = append(j.runs, arrivals.Run{
			File: xxhash.Sum64String(version), First: run.First, Retried: run.Retried, Withdrawn: withdrawn(run),
			Rows: make([]arrivals.Row, 0, run.Len()),
		})
	}
	if err := t.arrivals().MarkLate(j.runs); err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	return j, nil
}

// late reports whether any of the records had been set aside.
func (j *journalled) late() bool {
	return slices.ContainsFunc(j.runs, func(r arrivals.Run) bool { return r.Retried })
}

// fill gives the runs of j their rows, once the changes are made.
func (t *transaction) fill(ctx context.Context, j *journalled) error {
	j.changes = make([][]*change, len(j.runs))
	for changes := t.changes; len(changes) > 0 && len(j.runs) > 0; {
		n := 1
		for n < len(changes) && changes[n].run == changes[0].run {
			n++
		}
		if place, ok := j.places[changes[0].run]; ok {
			if err := t.listRows(ctx, j, place, changes[:n]); err != nil {
				return err
			}
		}
		changes = changes[n:]
	}
	return nil
}

// listRows fills a run of j with the changes of one run of the batch.
func (t *transaction) listRows(ctx context.Context, j *journalled, place int, changes []change) error {
	b, run := changes[0].to, &j.runs[place]
	speller, err := t.speller(ctx, b)
	if err != nil {
		return err
	}
	var text []byte
	for i := range changes {
		c := &changes[i]
		if !c.keyed {
			continue
		}
		text = append(text[:0], b.table.Name...)
		for _, at := range speller.keyAt {
			text = speller.append(text, b.columns[at], c.values[at])
		}
		run.Rows = append(run.Rows, arrivals.Row{Key: xxhash.Sum64(text), Number: c.number})
		if run.Retried {
			j.changes[place] = append(j.changes[place], c)
		}
	}
	return nil
}

// dropOutdated returns changes without the retried ones whose rows a later record has had.
func (t *transaction) dropOutdated(ctx context.Context, j *journalled, changes []*change) ([]*change, error) {
	if !j.late() {
		return changes, nil
	}
	outdated := map[*change]bool{}
	err := t.arrivals().Place(j.runs)
	if err == nil {
		err = t.arrivals().Superseded(j.runs, func(run, row int) { outdated[j.changes[run][row]] = true })
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	for c := range outdated {
		c.fault = nil
	}
	for i, run := range j.runs {
		if !run.Retried || run.At != arrivals.Unknown {
			continue
		}
		unsure := slices.DeleteFunc(j.changes[i], func(c *change) bool {
			// Where a key is named, the stage that kept the record has watched it.
			return outdated[c] || c.fault != nil || len(t.Key) > 0 || len(t.batch.Rows[c.run].Table.Key) > 0
		})
		if err := t.keepPresent(ctx, unsure); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(changes, func(c *change) bool { return outdated[c] }), nil
}

// keepPresent refuses those of some changes to one table that would alter a row which it has.
func (t *transaction) keepPresent(ctx context.Context, changes []*change) error {
	if len(changes) == 0 {
		return nil
	}
	b := changes[0].to
	speller, err := t.speller(ctx, b)
	if err != nil {
		return err
	}
	present, err := t.presentRows(ctx, speller, changes)
	if err != nil {
		return err
	}
	for c, row := range present {
		same := c.action != remove
		for at, v := range c.values {
			same = same && (v.Type() == sdk.TypeAbsent || speller.index.Same(b.columns[at], v, row[slices.Index(b.table.Columns, b.columns[at])]))
		}
		if !same {
			// With a key it would pass for a record that is watched.
			c.fault, c.keyed = mayBeLater, false
		}
	}
	return nil
}

// noteInJournal comes before the commit. Should that fail, the batch still comes again.
func (t *transaction) noteInJournal(j *journalled) error {
	if len(j.runs) == 0 {
		return nil
	}
	if err := t.arrivals().Append(j.runs); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}
