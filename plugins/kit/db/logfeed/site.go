package logfeed

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A site is the database as a survey left it. A method that finds it out of date returns [capture.ErrReplan].
type site struct {
	block block
	conn  tables.Conn
	log   Log
	// followed has the tables in the order of their copies.
	followed []*followed
	// loaded is set if the database has the loads' table of positions, and trails is that table if it can be read.
	loaded bool
	trails *tables.Table
	// shape is [Catalog.Shape] at the survey. It was last found the same at the time checked.
	shape   string
	checked time.Time
	// labels is [marks.Labels] at the survey.
	labels string
	// altered is set if the stream has shown a change to the catalog since then, and reshaped once the shape is known to differ.
	altered, reshaped bool
	// renewed is set if the survey started the log anew because a stream had found it lost.
	renewed bool
	// setUp is set if the survey started the log, and so has probably changed the shape itself, until that is checked.
	setUp bool
	// surveyed is the end of the log after the survey.
	surveyed uint64
	// run is the [Status.Run] of its session's server.
	run string
}

// A followed is a table whose changes are read.
type followed struct {
	*capture.Table
	record *record
}

// list returns the tables of its stream: those that are followed, and then the trails.
func (at *site) list() (list []*tables.Table) {
	for _, t := range at.followed {
		list = append(list, t.Local)
	}
	if at.trails != nil {
		list = append(list, at.trails)
	}
	return list
}

// checkShape looks for any change to the database's tables.
func (at *site) checkShape(ctx context.Context) error {
	shape, err := at.log.Shape(ctx)
	if err != nil {
		return err
	}
	if shape != at.shape {
		return capture.ErrReplan
	}
	at.checked = time.Now()
	at.altered = false
	return nil
}

// checkPresent looks whether those of some names that are followed still have tables. A reader
// whose plan is older than a rename that has been noted would take that for the loss of the table.
func (at *site) checkPresent(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	refs, err := at.conn.Tables(ctx)
	if err != nil {
		return err
	}
	for _, t := range at.followed {
		if _, found := tables.Named(refs, t.Local.Name); !found && slices.Contains(names, t.Local.Name) {
			return capture.ErrReplan
		}
	}
	return nil
}

// checkLabels looks whether some tables' rows may have a label that a load must first be told to add.
func (at *site) checkLabels(ctx context.Context, some map[*followed]bool) error {
	for t := range some {
		if !at.block.env.Alters || !t.record.Marks.Labelled() {
			continue
		}
		labels, err := marks.Labels(ctx, at.conn)
		if err == nil && labels != at.labels {
			return capture.ErrReplan
		}
		return err
	}
	return nil
}

// checkTables is checkShape for only some tables, so that a catalog which keeps changing elsewhere cannot keep
// their rows from being sent. The table of trails counts too, since without it a load's changes pass for the application's.
func (at *site) checkTables(ctx context.Context, some map[*followed]bool) error {
	if !at.reshaped {
		if err := at.checkShape(ctx); !errors.Is(err, capture.ErrReplan) {
			return err
		}
		at.reshaped = true
	}
	refs, err := at.conn.Tables(ctx)
	if err != nil {
		return err
	}
	if _, loaded := tables.Named(refs, tables.Positions); loaded != at.loaded {
		return capture.ErrReplan
	}
	for t := range some {
		ref, found := tables.Named(refs, t.Local.Name)
		if !found {
			return capture.ErrReplan
		}
		if err := at.checkTable(ctx, t, ref); err != nil {
			return err
		}
	}
	return nil
}

func (at *site) checkTable(ctx context.Context, t *followed, ref tables.Ref) error {
	local, err := at.conn.Describe(ctx, ref)
	if err != nil {
		return fmt.Errorf("describe table %q: %w", ref.Name, err)
	}
	t.Narrow(local)
	if !t.record.Describes(local) {
		return capture.ErrReplan
	}
	now, err := readMarks(ctx, at.log, local)
	if err == nil && !reflect.DeepEqual(now, t.record.Marks) {
		return capture.ErrReplan
	}
	return err
}

// readMarks returns them as a record would give them back.
func readMarks(ctx context.Context, log Log, t *tables.Table) (*marks.Marks, error) {
	read, err := log.Marks(ctx, t)
	if err != nil {
		return nil, err
	}
	return marks.AsStored(read)
}
