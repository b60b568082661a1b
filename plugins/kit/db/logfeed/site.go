package logfeed

import (
	"context"
	"errors"
	"reflect"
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
	// trails is the loads' table of positions, if it is read too.
	trails *tables.Table
	// shape is [Catalog.Shape] at the survey. It was last found the same at the time checked,
	// and that vouches for every transaction up to the offset vouched.
	shape   string
	checked time.Time
	vouched uint64
	// surveyed is the end of the log after the survey.
	surveyed uint64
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
	return nil
}

// checkSchema is for a [Schema] event, in the transaction that began at an offset.
func (at *site) checkSchema(ctx context.Context, s Stream, begin uint64) error {
	if begin <= at.vouched {
		return nil
	}
	if err := s.Visible(ctx); err != nil {
		return err
	}
	if err := at.checkShape(ctx); err != nil {
		return err
	}
	at.vouched = begin
	return nil
}

// checkLately is checkTables, unless the shape has just been checked.
func (at *site) checkLately(ctx context.Context, some map[*followed]bool) error {
	if time.Since(at.checked) < time.Second {
		return nil
	}
	return at.checkTables(ctx, some)
}

// checkTables is checkShape for only some tables, so that changes to others cannot keep their rows from being sent.
func (at *site) checkTables(ctx context.Context, some map[*followed]bool) error {
	if err := at.checkShape(ctx); !errors.Is(err, capture.ErrReplan) {
		return err
	}
	refs, err := at.conn.Tables(ctx)
	if err != nil {
		return err
	}
	for t := range some {
		if _, found := tables.Named(refs, t.Local.Name); !found {
			return capture.ErrReplan
		}
		now, err := readMarks(ctx, at.log, t.Local)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(now, t.record.Marks) {
			return capture.ErrReplan
		}
	}
	return nil
}

// readMarks returns them as a record would give them back.
func readMarks(ctx context.Context, log Log, t *tables.Table) (*marks.Marks, error) {
	read, err := log.Marks(ctx, t)
	if err != nil {
		return nil, err
	}
	return marks.AsStored(read)
}
