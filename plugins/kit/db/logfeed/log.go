package logfeed

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Conn is a session whose database has a log of changes. A dialect's [tables.Conn] need not be one.
type Conn interface {
	tables.Conn
	// Log returns one block's view of the log, and does no I/O. The name is for whatever the block keeps
	// on the server. It has at most 40 lower-case letters, digits and "_", and starts with "xflow_".
	// Blocks on other databases of the server may have the same one.
	Log(name string) Log
}

// A Log works through the session that made it, outside any transaction, and is used by one goroutine.
// It keeps nothing between calls that another session would need: several may exist for one block.
type Log interface {
	Catalog
	// Check returns an error that names each missing setting or privilege, with the statement that mends it.
	// It changes nothing. The warnings are logged when the log is started. The limit is log_limit, in bytes.
	Check(ctx context.Context, limit int64) (warnings []string, err error)
	// Publish makes the log record just these tables, none of which is refused. Once it returns, each change to
	// them, even by a transaction that is open, is visible already or will be in the log. It is called before
	// Start and at each survey, and is cheap when there is nothing to do. The list may be empty.
	Publish(ctx context.Context, list []*tables.Table) error
	// Start has the server keep the log from now on, in place of whatever it kept for this block.
	// Each transaction is visible when it returns, or comes after the position.
	Start(ctx context.Context) (Place, error)
	// Status says whether the log can be read from a place, and what it costs. It changes nothing,
	// and may run beside another session's stream. From a zero place, only [Status.Kept] matters.
	Status(ctx context.Context, from Place) (Status, error)
	// End returns an offset that no transaction which is visible now is beyond.
	End(ctx context.Context) (uint64, error)
	// Stream opens a connection that reads what was committed after a position, of the listed tables.
	// The context bounds only the opening. If an earlier stream has not yet let go, it waits for that.
	Stream(ctx context.Context, from Position, list []*tables.Table) (Stream, error)
	// Release has the server keep no more log for this block, and ends any stream that is in the way.
	// It does nothing if none is kept, and then needs no privilege.
	Release(ctx context.Context) error
	// Remove is Release, and also removes all else that Publish and Start made. It too needs
	// no privilege or server setting if there is nothing to remove.
	Remove(ctx context.Context) error
}

// A Catalog shows traces of the changes that the log does not carry.
type Catalog interface {
	// Shape returns text that changes when a table appears or goes, or its layout, marks or verdict may have changed.
	Shape(ctx context.Context) (string, error)
	// Judge says whether a table, which has a key, can be followed. It changes nothing.
	Judge(ctx context.Context, t *tables.Table) (Verdict, error)
	// Marks reads a table's marks, after Publish. [marks.Marks.Triggers] is for whatever
	// shows that the log has not recorded the table all along, such as its row in a publication.
	Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error)
	// Explain says what a change of [marks.Marks.Storage] means, and is called only when that differs.
	// Whatever the stream reports by itself, as a truncation or as [Unknown], is harmless here.
	Explain(ctx context.Context, t *tables.Table, before, after *marks.Marks) (marks.Finding, error)
}

// A Verdict says how well a table can be followed.
type Verdict struct {
	// Refusal, if set, says why it cannot be, and what to do, as in "it is a view; set mode = ...".
	// It is not published, it is in doubt, and the other tables go on.
	Refusal string
	// Doubts say why the target may be wrong for as long as the table stays as it is, and what to do.
	Doubts []string
	// Warnings are logged when the table is first followed.
	Warnings []string
}

// A Position is a point between two transactions. It is stored in the node's state.
type Position struct {
	// Offset rises in the order of commits, within one [Place.Identity]. It is never 0.
	Offset uint64 `json:"offset"`
	// Detail is whatever else the dialect needs to go on from here, such as a set of GTIDs. It is UTF-8.
	Detail string `json:"detail,omitempty"`
}

// A Place is a position in one log.
type Place struct {
	// Identity names the log: the server, its timeline, the database, and the like.
	Identity string `json:"identity"`
	Position
}

// A Status is the state of a log, as seen from a place.
type Status struct {
	// Lost, if set, says why some of what follows the place cannot be read, as in "the replication slot is gone".
	// That is so if the identity differs, if the log ends before the place, and if the server has been told
	// of a later position. A server that is merely out of reach is an error instead.
	Lost string
	// Behind is set beside Lost unless the database is known to descend from the one that was read, as after a dropped
	// slot, a purge or a failover. It may have gone back, or be another, so it is copied again and no row is deleted for it.
	Behind bool
	// Unproven is set beside Lost if a restore could look the same. No row is then
	// deleted, unless the log has been seen whole in this Run, so that there was no restore.
	Unproven bool
	// Run, unless it is empty, changes each time that the server starts. It is given even from a zero place.
	Run string
	// Unread is about how many bytes follow the place. Kept is how many the server keeps only for this block,
	// and that Release would free. It is given even if the log is lost.
	Unread, Kept int64
}

// A LostError is returned by [Log.Stream] or [Stream.Next] if they find what [Status.Lost] describes.
type LostError struct {
	Cause string
	// Behind is as in a [Status].
	Behind bool
	// Unproven is as in a [Status]. A stream need not set it.
	Unproven bool
}

func (e *LostError) Error() string { return e.Cause }

// A Stream gives committed transactions, whole and in the order of their commits, and the same changes in the same
// order each time that one is read. Its memory is bounded. It keeps its connection alive while Next is not called,
// however long that is. Only Confirm runs beside other calls, and none is made after Close or an error of Next's own.
type Stream interface {
	// Next waits for the next event, which it lends until it is called again. If ctx ends first,
	// it returns ctx's error, has lost nothing, and may be called again.
	Next(ctx context.Context) (*Event, error)
	// Target is [Log.End], and makes sure that Next soon gives a [Commit] or a [Progress] at or beyond that offset,
	// even if nothing more is written, unless it has done so or the stream began there. It may use the log's session.
	Target(ctx context.Context) (uint64, error)
	// Visible waits until each transaction that Next has begun is visible to a new statement in any session.
	// A commit reaches the log a little before that. It may use the log's session.
	Visible(ctx context.Context) error
	// Confirm lets the server discard the log up to a position, which is durable in the node's state. It does not
	// block. The server must never be told of any other position, not even the one at which the stream
	// began, which may not be durable yet. So a position may be before that one.
	Confirm(at Position)
	// Close first passes on the last position that was confirmed, if it can do so promptly.
	Close() error
}

// Kind says what an [Event] is.
type Kind uint8

// The kinds. A transaction that has nothing for the listed tables may be left out, or be a Progress.
const (
	// Begin starts a transaction. Its Offset is the same each time that it is read. It is above that of
	// every position before the transaction, and at most that of its Commit. So it is
	// above an offset from [Log.End] just if the transaction committed after that.
	Begin Kind = iota
	// Change is one row's change, or a table's truncation, in a transaction.
	Change
	// Commit ends a transaction. A stream that is opened at its Position starts with the next one.
	Commit
	// Progress comes between transactions, and says that nothing else lies before its Position.
	Progress
	// Unknown, in a transaction, says that a table may have changed in ways that cannot be read. It is healed.
	Unknown
	// Schema, in a transaction, says that the catalog may have changed, for any table, listed or not. It comes before
	// any change in a new layout. The feed then compares [Catalog.Shape], and opens another stream if that differs.
	Schema
)

// AllTables is the [Event.Table] of an [Unknown] that may concern any table.
const AllTables = -1

// An Event is one step of a [Stream].
type Event struct {
	Kind Kind
	// Position is set for Begin, Commit and Progress.
	Position Position
	// Clock is a Begin's: when its transaction committed, in Unix microseconds.
	Clock int64
	// Table is an index into the stream's list, for Change and Unknown. A partition's changes are its root's.
	Table int
	// Op, Values and Old are a Change's, as in an [sdk.Row]. A truncation has no values.
	//
	// A row has a value for each of the table's Columns, just as [tables.Session.Query] would give it, or else an absent
	// one. The log's columns are matched by name, and those that the table lacks are passed over. A value is absent if the
	// log lacks it, has it in another type than the column's, or if it cannot be read exactly: the feed then reads the row again.
	// Values always has the whole key, and so has Old unless it is nil, which says that the key has not changed.
	// A change whose key cannot be given is an Unknown.
	Op          sdk.Op
	Values, Old []sdk.Value
	// Reread marks a Change that says only which keys may have changed, as under a deferrable key. The row of each
	// is sent as it now is, or deleted if it has gone. Such changes need not be the same each time that they are read.
	Reread bool
	// Cause is an Unknown's: a clause about the table, such as "a statement that changed it was logged as text".
	// It quotes no statement, since that may hold a secret.
	Cause string
	// Replaced marks an Unknown of one table that was dropped or gave its name to another, as when a dump is restored.
	// Its healing deletes nothing. It is needed only where [marks.Marks.Identity] is empty.
	Replaced bool
	// Renames are those that a Schema has made, in order, of any of the database's tables. They are
	// needed only where [marks.Marks.Identity] is empty, and are given even if the stream lists no table.
	Renames []Rename
	// Discards names the tables that a Schema has dropped, given what some file holds, or moved to another
	// database, and is given as Renames is. DiscardsAll is set if it may have done so to any table.
	Discards    []string
	DiscardsAll bool
	// Altered has the indexes of the tables that a Schema's statement may have given new dates. See [Dater].
	Altered []int
}

// A Rename has a table's [tables.Ref.Name] before and after.
type Rename struct{ From, To string }
