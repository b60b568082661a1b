package binlog

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/image"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
)

// The causes for which any table may have changed.
const (
	causeStatement = "a statement that may have changed it was logged as text, by a session whose binlog_format was not ROW"
	causeLong      = "a statement that may have changed it was logged as text that is too long, or in an unknown character set"
	causeIncident  = "the server noted in its binary log that changes are missing from it"
	causeStrange   = "the binary log has an event that this version does not know"
)

// A step is something in a transaction that concerns the listed tables. Just one of rows, statement and unknown is set.
type step struct {
	// rows are of table, and nil with it set says that they were too large to read.
	table *table
	rows  *dump.Event
	// statement changes definitions, or empties a table.
	statement *sqltext.Statement
	// unknown is the cause for which any table may have changed.
	unknown string
}

// size is about how many bytes it holds.
func (s step) size() int {
	const overhead = 200
	if s.rows == nil {
		return overhead
	}
	return overhead + len(s.rows.Body)
}

// A group reads the events of one transaction, or of one statement outside any.
type group struct {
	reader *dump.Reader
	scope  *scope
	// tables has those of the present statement, by their IDs. One of no concern is nil.
	tables map[uint64]*table
	// open is set if it goes on until an event ends it. Otherwise it ends with its statement.
	open, ended bool

	// undone is set once it has rolled back some of its rows, which stay in the log if it has also changed a table with no transactions.
	undone bool
	// xa says what it does to the XA transaction xid: it is [sqltext.XAStart] if it has that one's rows, or else the outcome.
	xa  sqltext.Kind
	xid string
	// onePhase is set if it has the rows, and also commits them.
	onePhase bool
}

func startsGroup(e *dump.Event) bool {
	switch e.EventType {
	case replication.GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.MARIADB_GTID_EVENT:
		return true
	}
	return false
}

// newGroup is given the event that starts it.
func newGroup(r *dump.Reader, s *scope, first *dump.Event) *group {
	const flagsAt, preparesXA = 12, 64
	g := &group{reader: r, scope: s, tables: map[uint64]*table{}}
	if first.EventType == replication.MARIADB_GTID_EVENT && len(first.Body) > flagsAt {
		flags := first.Body[flagsAt]
		g.open = flags&replication.BINLOG_MARIADB_FL_STANDALONE == 0
		if flags&preparesXA != 0 {
			g.xa = sqltext.XAStart
		}
	}
	return g
}

// hold reads steps until the group ends, or they take over so many bytes.
func (g *group) hold(ctx context.Context, most int) (steps []step, size int, err error) {
	for !g.ended && size <= most {
		e, err := g.reader.Next()
		if err != nil {
			return nil, 0, explain(err)
		}
		s, err := g.read(ctx, e)
		if damaged(err) {
			return nil, 0, explain(err)
		} else if err != nil {
			return nil, 0, err
		}
		if s != (step{}) {
			steps = append(steps, s)
			size += s.size()
		}
	}
	return steps, size, nil
}

// read returns the zero step for an event that is of no concern.
func (g *group) read(ctx context.Context, e *dump.Event) (step, error) {
	if id, isRows := image.TableOf(e); isRows {
		return g.readRows(e, id)
	}
	switch e.EventType {
	case replication.TABLE_MAP_EVENT:
		return step{}, g.readTableMap(ctx, e)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return g.readQuery(ctx, e)
	case replication.EXECUTE_LOAD_QUERY_EVENT:
		g.ended = !g.open
		return step{unknown: causeStatement}, nil
	case replication.XID_EVENT:
		g.ended = true
	case replication.XA_PREPARE_LOG_EVENT:
		g.ended = true
		g.onePhase = len(e.Body) > 0 && e.Body[0] != 0
	case replication.INCIDENT_EVENT:
		g.ended = !g.open
		return step{unknown: causeIncident}, nil
	case replication.FORMAT_DESCRIPTION_EVENT:
		// Its file ended before it did.
		return step{}, dump.ErrMalformed
	default:
		if startsGroup(e) {
			return step{}, dump.ErrMalformed
		}
		if !inert(e) {
			return step{unknown: causeStrange}, nil
		}
	}
	return step{}, nil
}

// inert reports whether an event changes nothing by itself.
func inert(e *dump.Event) bool {
	switch e.EventType {
	case replication.ROTATE_EVENT, replication.STOP_EVENT, replication.FORMAT_DESCRIPTION_EVENT, replication.PREVIOUS_GTIDS_EVENT,
		replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT,
		replication.ROWS_QUERY_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT:
		return true
	}
	return e.IsHeartbeat() || e.Flags&replication.LOG_EVENT_IGNORABLE_F != 0
}

func (g *group) readTableMap(ctx context.Context, e *dump.Event) error {
	if err := g.reader.Complete(e); err != nil {
		return err
	}
	m, err := image.ParseTableMap(e.Body)
	if err != nil {
		return err
	}
	g.tables[m.ID], err = g.scope.bind(ctx, m)
	return err
}

func (g *group) readRows(e *dump.Event, id uint64) (step, error) {
	// A statement may end with an event that has no rows, and this ID.
	const noTable = 0xffffff
	t, mapped := g.tables[id]
	switch {
	case !mapped && id != noTable:
		return step{unknown: causeStrange}, nil
	case t == nil:
		return step{}, nil
	case len(e.Body)+e.Unread > image.MaxEvent:
		return step{table: t}, nil
	}
	return step{table: t, rows: e}, g.reader.Complete(e)
}

func (g *group) readQuery(ctx context.Context, e *dump.Event) (step, error) {
	g.ended = !g.open
	q, err := e.Query()
	if errors.Is(err, dump.ErrTooLarge) {
		return step{unknown: causeLong}, nil
	} else if err != nil {
		return step{}, err
	}
	text, legible, err := g.textOf(ctx, q)
	if err != nil || !legible {
		return step{unknown: causeLong}, err
	}
	s := g.parse(q, text)
	switch s.Kind {
	case sqltext.Harmless:
	case sqltext.Begin:
		g.open, g.ended = true, false
	case sqltext.XAStart:
		g.open, g.ended = true, false
		g.xa = s.Kind
	case sqltext.XAEnd:
		g.xid = s.XID
	case sqltext.XACommit, sqltext.XARollback:
		g.xa, g.xid = s.Kind, s.XID
		g.ended = true
	case sqltext.Commit:
		g.ended = true
	case sqltext.Rollback:
		g.ended, g.undone = true, true
	case sqltext.RollbackToSavepoint:
		g.undone = true
	case sqltext.Write:
		if q.Reached == nil || slices.ContainsFunc(q.Reached, g.inFamily) {
			return step{unknown: causeStatement}, nil
		}
	default:
		if s.Kind == sqltext.Truncate && (q.Failed || q.Temporary) {
			s.Kind = sqltext.Rewrite
		}
		return step{statement: &s}, nil
	}
	return step{}, nil
}

// parse is given a query's text in UTF-8. The server writes some statements anew, in UTF-8
// whatever the event says, so a table that is named when the text is read so is healed.
func (g *group) parse(q dump.Query, text string) sqltext.Statement {
	s := sqltext.Parse(text, q.Database, sqltext.Mode(q.Mode))
	if text == string(q.Text) || !utf8.Valid(q.Text) {
		return s
	}
	verbatim := sqltext.Parse(string(q.Text), q.Database, sqltext.Mode(q.Mode))
	if slices.Equal(verbatim.Tables, s.Tables) {
		return s
	}
	s.Tables = append(s.Tables, verbatim.Tables...)
	if s.Kind == sqltext.Truncate {
		s.Kind = sqltext.Rewrite
	}
	return s
}

// inFamily reports whether a database has one of the family's tables.
func (g *group) inFamily(database string) bool {
	database = g.scope.variables.fold(database)
	return slices.ContainsFunc(g.scope.family.members, func(m member) bool { return m.Database == database })
}

// textOf returns a statement in UTF-8, apart from any bytes in its literals.
func (g *group) textOf(ctx context.Context, q dump.Query) (text string, ok bool, err error) {
	if q.Collation == 0 || !slices.ContainsFunc(q.Text, func(b byte) bool { return b >= 0x80 }) {
		return string(q.Text), true, nil
	}
	charset, err := g.scope.charsets.Of(ctx, q.Collation)
	if err != nil || charset.Unicode() {
		return string(q.Text), err == nil, err
	}
	decoded, ok, err := charset.Decode(ctx, q.Text)
	return string(decoded), ok, err
}
