// Package wal is PostgreSQL's write-ahead log as a [logfeed.Log]. A block reads it by
// logical decoding, through a publication and a replication slot of its own.
package wal

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/publication"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/walsender"
	"github.com/xflow-etl/xflow/sdk"
)

// Config is what a log needs beside its session.
type Config struct {
	publication.Options
	// Server opens replication connections, and Dialect ordinary ones.
	Server  walsender.Server
	Dialect tables.Dialect
	Logger  *slog.Logger
	// Catalog is what the dialect knows of tables, however they are captured.
	Catalog Tracer
	// Encoding is the database's.
	Encoding string
	// ReadValue returns a value that borrows text, or what it appends to room.
	ReadValue func(room []byte, c *tables.Column, text []byte) (sdk.Value, []byte)
}

// A Log implements [logfeed.Log].
type Log struct {
	catalog
	conn   publication.Conn
	name   string
	config Config
	slot   slot
}

var _ logfeed.Log = (*Log)(nil)

// New does no I/O. The name is the publication's, and starts the slot's.
func New(conn publication.Conn, name string, c Config) *Log {
	return &Log{
		catalog: catalog{conn: conn, tracer: c.Catalog, publication: publication.New(conn, name, c.Options)},
		conn:    conn, name: name, config: c, slot: slot{conn: conn, block: name},
	}
}

// Publish implements [logfeed.Log].
func (l *Log) Publish(ctx context.Context, list []*tables.Table) error {
	return l.publication.Publish(ctx, list)
}

// Start implements [logfeed.Log]. The publication must be older than the slot, or the first change could not be decoded.
func (l *Log) Start(ctx context.Context) (logfeed.Place, error) {
	s, err := l.slot.awaitFree(ctx)
	if err != nil {
		return logfeed.Place{}, err
	}
	if err := l.slot.drop(ctx); err != nil {
		return logfeed.Place{}, err
	}
	if err := createSlot(ctx, l.conn, l.config, s.name); err != nil {
		return logfeed.Place{}, err
	}
	s, err = l.slot.read(ctx)
	if err != nil {
		return logfeed.Place{}, err
	} else if s.confirmed == 0 {
		return logfeed.Place{}, s.errorf("was dropped as soon as it was made")
	}
	return logfeed.Place{Identity: s.identity.String(), Position: logfeed.Position{Offset: uint64(s.confirmed)}}, nil
}

// Status implements [logfeed.Log].
func (l *Log) Status(ctx context.Context, from logfeed.Place) (logfeed.Status, error) {
	s, err := l.slot.read(ctx)
	if err != nil {
		return logfeed.Status{}, err
	}
	var h history
	if s.identity.follows(parseIdentity(from.Identity)) {
		if h, err = readHistory(ctx, l.config.Server, s.identity.timeline); err != nil {
			return logfeed.Status{}, err
		}
	}
	status := logfeed.Status{Run: s.run}
	if s.restart != 0 && !s.foreign {
		status.Kept = max(0, int64(s.flushed-s.restart))
	}
	if loss := s.lossSince(from, h); loss != nil {
		status.Lost, status.Behind = loss.Cause, loss.Behind
		status.Unproven = loss.Unproven
	} else {
		status.Unread = max(0, int64(uint64(s.flushed)-from.Offset))
	}
	return status, nil
}

// End implements [logfeed.Log].
func (l *Log) End(ctx context.Context) (uint64, error) {
	inserted, _, err := ends(ctx, l.conn)
	return uint64(inserted), err
}

// Release implements [logfeed.Log].
func (l *Log) Release(ctx context.Context) error { return l.slot.drop(ctx) }

// Remove implements [logfeed.Log].
func (l *Log) Remove(ctx context.Context) error {
	if err := l.slot.drop(ctx); err != nil {
		return err
	}
	return l.publication.Remove(ctx)
}

// ends returns how far the log has been written, and how much of that is on disk and so can be decoded.
func ends(ctx context.Context, s tables.Session) (inserted, flushed pglogrepl.LSN, err error) {
	rows, err := tables.Texts(ctx, s, "SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()")
	if err != nil {
		return 0, 0, err
	}
	return parseLSN(rows[0][0]), parseLSN(rows[0][1]), nil
}

// parseLSN is given a value of the type pg_lsn, and returns 0 for null.
func parseLSN(text string) pglogrepl.LSN {
	lsn, _ := pglogrepl.ParseLSN(text)
	return lsn
}

// poll calls check, less and less often, and reports whether it held within a while.
func poll(ctx context.Context, within time.Duration, check func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(within)
	for delay := time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		if ok, err := check(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		if !pause.For(ctx, delay) {
			return false, ctx.Err()
		}
	}
}
