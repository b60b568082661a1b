// Package capture is change data capture (CDC) for any database: a [Source] makes a
// first copy of the tables, and then follows a [Feed] of their changes.
//
// It does not know how changes are recorded. A capture mode is one Feed, such as package
// trigger's. The feed records changes from before the copy begins, and they are sent after
// it, so a change that the copy has already seen must do no harm when it is applied again.
package capture

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Feed is one way to learn of a database's changes. It may also be a [Detacher], a
// [Rewinder], a [Versioner], an [sdk.Backlogger] or an [io.Closer]. Only Ack and Backlog run beside other
// calls to it or its reader, so Backlog needs a connection of the feed's own.
type Feed interface {
	// Prepare makes sure that every later change to the planned tables will be recorded, and
	// returns a reader that may use conn. It is called again whenever a reader has been
	// dropped: after any error, after [ErrReplan], with each new session, and for a resync.
	Prepare(ctx context.Context, conn tables.Conn, planner Planner) (Reader, error)
	// Ack is given the tokens that its readers emitted, as [sdk.Acker] describes. It may come
	// before any Prepare. A token must not be one of [snapshot.IsToken].
	Ack(ctx context.Context, token []byte) error
}

// A Planner says what the block's settings choose. See the methods of [snapshot.Source].
type Planner interface {
	Plan(ctx context.Context, conn tables.Conn) ([]*snapshot.Unit, error)
	PlanTables(ctx context.Context, conn tables.Conn, excuse func(name string) bool) ([]*snapshot.Unit, error)
	Chooses(table string) bool
	SetWitness(lineage.Witness)
}

// A Reader follows the tables as they were when it was prepared. It may also be a
// [Completer], a [Recorder], and an [io.Closer] that is closed when it is dropped.
type Reader interface {
	// Units lists the tables that it follows, parents first. Each is copied once for each
	// [snapshot.Unit.ID], so a feed that has missed changes gives the table another ID.
	Units() []*snapshot.Unit
	// Resume starts each of xflow's reads. Every batch that reached the outbox has been
	// acknowledged by then, and any other must be emitted again. A reader that is prepared
	// later in the same read goes on after the batches that were emitted before it.
	Resume(ctx context.Context) error
	// Read emits the changes that wait, and returns even if more keep coming.
	Read(ctx context.Context, emit Emit) error
	// Wait reports whether it is time to read. It returns false when ctx ends, and may do
	// so sooner, to be called again once the session has been checked.
	Wait(ctx context.Context) (due bool, err error)
}

// Emit hands a batch to xflow. A feed's keys in the state must not start with "copy/".
type Emit = func(*sdk.Batch, sdk.Checkpoint) error

// ErrReplan is returned, outside any transaction, by a [Reader] whose tables have changed
// or need another copy. It is no fault: another reader is prepared in the same session.
var ErrReplan = errors.New("the captured tables have changed")

// A Completer is a [Reader] that adds to a copy what a plain one lacks.
type Completer interface {
	// Complete returns the batch that is sent for one of a copy's runs, with that run last.
	Complete(ctx context.Context, run *sdk.Rows) (*sdk.Batch, error)
}

// A Rewinder is a [Feed] that remembers what it has emitted.
type Rewinder interface {
	// Rewind starts each of xflow's reads and copies, when the state has every checkpoint that will
	// ever be stored. It goes back to that, and reports whether that has put its reader out of date.
	Rewind(ctx context.Context) (moved bool, err error)
}

// A Limiter is a [Feed] that bounds what the database keeps for it.
type Limiter interface {
	// Limit enforces the bound at once, and from then on. It is called whenever xflow lists the tables,
	// which is all that it does while a transform's settings or a retry keep it from its first read.
	Limit(ctx context.Context)
}

// A Recorder is a [Reader] whose feed keeps its place in the state.
type Recorder interface {
	// Record emits whatever must be stored before its units are copied.
	Record(ctx context.Context, emit Emit) error
}

func record(ctx context.Context, r Reader, emit Emit) error {
	if recorder, ok := r.(Recorder); ok {
		return recorder.Record(ctx, emit)
	}
	return nil
}

// A Detacher is a [Feed] that keeps something in the database. See [sdk.Detacher].
type Detacher interface {
	Detach(ctx context.Context, conn tables.Conn, force bool) error
}

// A Versioner is a [Feed] that gives rows the versions that conflict = "newest" needs.
// Any other is refused in such a pipeline.
type Versioner interface {
	// Versions returns the function that adds them to the runs of one scan. It changes nothing.
	Versions(ctx context.Context, conn tables.Conn) (Attach, error)
}

// Attach returns a run of a unit's rows with their versions.
type Attach func(ctx context.Context, u *snapshot.Unit, run *sdk.Rows) (*sdk.Rows, error)

// An Adviser is a session that can say how to mend an error.
type Adviser interface {
	// Advise adds, to an error about a privilege, the statement that grants it.
	Advise(ctx context.Context, err error) error
}
