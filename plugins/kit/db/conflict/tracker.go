package conflict

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Tracker is what a load needs from the change capture of its own database. Each
// way of capturing implements one. It is used by one goroutine at a time.
type Tracker interface {
	// Captures reads what is captured now. The other methods work on what it last read.
	Captures(ctx context.Context, conn tables.Conn) (Captures, error)
	// Stamp gives a version to each committed change that has none yet. The caller holds the store's lock.
	Stamp(ctx context.Context, conn tables.Conn, store *Store, watch Watch) error
	// Additions lists the columns that were added to t while changes to it waited to be sent.
	Additions(ctx context.Context, conn tables.Conn, t *tables.Table) ([]Addition, error)
}

// An OpenTracker returns the tracker of a database. With create, it is called outside a
// transaction, and makes what the tracker needs to notice a capture that begins later.
// Without, it writes nothing, and the tracker serves only the present use of conn.
type OpenTracker func(ctx context.Context, conn tables.Conn, create bool) (Tracker, error)

// A Watch lets a load follow [Tracker.Stamp]. Either function may be nil.
type Watch struct {
	// Loaded tells, by their trails, the changes that the load has just made. They keep
	// the versions that the store has for their rows.
	Loaded func(Trail) bool
	// Local is given the ID of each row that the other changes touch.
	Local func(id string)
}

// A Capture says that a pipeline captures a table of this database.
type Capture struct {
	Table string
	// Leg is the first that the table's changes travel.
	Leg Trail
	// Author names this database in versions. It is empty unless the changes have versions.
	Author string
	// RecopiedAt is when a fresh copy was last ordered, in microseconds, or 0 if there has been only the first.
	RecopiedAt int64
}

// Captures are all those of a database.
type Captures []Capture

// Author returns the name that a table's own changes have in versions, or "" if they have none.
func (cs Captures) Author(table string) string {
	for _, c := range cs {
		if c.Table == table && c.Author != "" {
			return c.Author
		}
	}
	return ""
}

// DropEchoes leaves out the changes that have come back to a table which they left. It reuses changes.
func (cs Captures) DropEchoes(changes []*batch.Change) []*batch.Change {
	return slices.DeleteFunc(changes, func(change *batch.Change) bool {
		echo := change.Trail != "" && change.To.Table != nil && slices.ContainsFunc(cs, func(c Capture) bool {
			return c.Table == change.To.Table.Name && Trail(change.Trail).Includes(c.Leg)
		})
		if echo {
			change.Fault = nil
		}
		return echo
	})
}

// An Addition is a column that was added while changes by Author, with clocks from First to Last, waited.
type Addition struct {
	Column, Author string
	First, Last    int64
}

// Untracked is the [OpenTracker] of a database that is only loaded.
func Untracked(context.Context, tables.Conn, bool) (Tracker, error) { return untracked{}, nil }

type untracked struct{}

func (untracked) Captures(context.Context, tables.Conn) (Captures, error) { return nil, nil }

func (untracked) Stamp(context.Context, tables.Conn, *Store, Watch) error { return nil }

func (untracked) Additions(context.Context, tables.Conn, *tables.Table) ([]Addition, error) {
	return nil, nil
}
