// Package binlog is the [logfeed.Log] of MySQL and MariaDB: their binary log, read as a replica reads it.
// It makes nothing on the server, which keeps and purges its log by its own settings.
//
// A [stream] has one goroutine, the [follower], which reads each transaction as a [group] of steps,
// and has a [translator] turn those into the feed's events.
package binlog

import (
	"context"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// A Server is the way to a database, for connections besides the log's own session.
type Server struct {
	dump.Server
	tables.Dialect
	// Version is what version() returns.
	Version string
}

// A Plugin is what a session shares with capture by triggers.
type Plugin interface {
	// Account returns the session's account, as a GRANT names it.
	Account(ctx context.Context) (string, error)
	// Shape, Marks and Explain are as in a [logfeed.Catalog], and take no statement to be logged.
	Shape(ctx context.Context) (string, error)
	Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error)
	Explain(ctx context.Context, t *tables.Table, before, after *marks.Marks) (marks.Finding, error)
}

// A Log is a [logfeed.Log].
type Log struct {
	catalog
	server Server
}

// New returns the log that a session's server has. It does no I/O.
func New(s tables.Session, p Plugin, server Server) *Log {
	return &Log{catalog: catalog{plugin: p, session: server.session(s)}, server: server}
}

// Publish has nothing to record, as the log has every table. It waits until a copy will see what earlier streams have passed over.
func (l *Log) Publish(ctx context.Context, _ []*tables.Table) error {
	_, err := l.session.settle(ctx)
	return err
}

// Release has nothing to do.
func (l *Log) Release(context.Context) error { return nil }

// Remove has nothing to do.
func (l *Log) Remove(context.Context) error { return nil }

// End implements [logfeed.Log].
func (l *Log) End(ctx context.Context) (uint64, error) {
	h, err := l.session.head(ctx)
	return h.order(), err
}

// Start implements [logfeed.Log].
func (l *Log) Start(ctx context.Context) (logfeed.Place, error) {
	v, err := l.session.variables(ctx)
	if err != nil {
		return logfeed.Place{}, err
	}
	at := position{Version: positionVersion, Host: v.host(), Unlogged: v.unlogged()}
	if at.point, err = l.session.settle(ctx); err != nil {
		return logfeed.Place{}, err
	}
	if at.GTIDs, err = l.session.gtidsAt(ctx, v, at.point); err != nil {
		return logfeed.Place{}, err
	}
	if at.Stamp, err = l.server.stampOf(ctx, at.point); err != nil {
		return logfeed.Place{}, err
	}
	return logfeed.Place{Identity: v.identity(), Position: at.encode()}, nil
}

// stampOf returns the [point.Stamp] of a point's file.
func (s Server) stampOf(ctx context.Context, p point) (uint64, error) {
	r, stamp, err := s.open(ctx, p, false)
	if err != nil {
		return 0, err
	}
	r.Close()
	return stamp, nil
}

// open starts a dump, and reads up to the event that describes its first file.
func (s Server) open(ctx context.Context, p point, follow bool) (_ *dump.Reader, stamp uint64, err error) {
	r, err := s.Open(ctx, dump.Request{File: p.File, Offset: p.Offset, Follow: follow})
	if err != nil {
		return nil, 0, err
	}
	for {
		e, err := r.Next()
		switch {
		case err != nil:
			r.Close()
			return nil, 0, explain(err)
		case e.EventType != replication.FORMAT_DESCRIPTION_EVENT:
		case p.Stamp != 0 && stampIn(e) != p.Stamp:
			r.Close()
			return nil, 0, lostError(reset)
		default:
			return r, stampIn(e), nil
		}
	}
}

// explain turns the server's failure to read its log, or damage to that, into a [logfeed.LostError].
func explain(err error) error {
	const cannotRead = 1236
	switch {
	case number(err) == cannotRead:
		return &logfeed.LostError{Cause: "the server could not send its binary log from where xflow had read to"}
	case damaged(err):
		return &logfeed.LostError{Cause: "the binary log is damaged"}
	}
	return fmt.Errorf("read the binary log: %w", err)
}
