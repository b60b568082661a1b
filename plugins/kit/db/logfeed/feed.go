// Package logfeed is the [capture.Feed] that reads a database's own log of changes.
// A dialect implements [Conn], and all that does not depend on the database is here.
//
// It keeps nothing in the database's tables. The ledger, which is in the node's state and is stored with
// each batch, has the position in the log and a record of each table. The server is told of a position only
// once that is durable, so a server that is ahead of the ledger has always discarded something unread.
//
// A survey compares the catalog with the ledger, and leaves a site. A reader follows that site's tables: its
// decoder turns the stream's events into steps, the rereader completes those that lack values, and the
// batcher emits them. Beside all that, a watcher keeps the server's log within its limit, and frees any table whose writes the server refuses.
package logfeed

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Options are the settings that only some databases have.
type Options struct {
	// Limit is the most bytes of log that the server may keep for the block. It is 0 if the server keeps none for it.
	Limit int64
}

// A block is an extract block's settings, and its name on the server. It never changes.
type block struct {
	env     *sdk.Env
	options Options
	dialect tables.Dialect
	name    string
}

// logOf returns the block's log, as a session sees it.
func (b block) logOf(session tables.Conn) (Log, error) {
	conn, ok := session.(Conn)
	if !ok {
		return nil, sdk.Invalid(errors.New(`this kind of database has no log that xflow can read; choose another mode`))
	}
	return conn.Log(b.name), nil
}

// A Feed is also a [capture.Rewinder], a [capture.Limiter], a [capture.Predecessor], a [capture.Incumbent] and an [sdk.Backlogger].
// It owns what outlasts a reader.
type Feed struct {
	block     block
	ledger    *ledger
	confirmer *confirmer
	watcher   *watcher
}

// New returns the feed of an extract block. The dialect's sessions must be [Conn]s.
func New(env *sdk.Env, o Options, d tables.Dialect) *Feed {
	b := block{env: env, options: o, dialect: d, name: tables.OwnPrefix + tables.ID(env.Node, env.Pipeline, env.Block)[:12]}
	return &Feed{block: b, ledger: &ledger{env: env}, confirmer: new(confirmer), watcher: newWatcher(b)}
}

// Rewind implements [capture.Rewinder].
func (f *Feed) Rewind(ctx context.Context) (moved bool, err error) {
	f.watcher.start()
	moved, err = f.ledger.rewind(ctx)
	if err != nil {
		return false, err
	}
	f.confirmer.confirm(f.ledger.stored)
	if moved {
		f.watcher.noteRead(f.ledger.position.Place)
	}
	return moved, nil
}

// Prepare implements [capture.Feed].
func (f *Feed) Prepare(ctx context.Context, conn tables.Conn, planner capture.Planner) (capture.Reader, error) {
	log, err := f.block.logOf(conn)
	if err != nil {
		return nil, err
	}
	if err := f.ledger.open(ctx); err != nil {
		return nil, err
	}
	releases := f.watcher.releases.Load()
	f.watcher.freed.Store(false)
	const mostSurveys = 4
	s := &surveyor{block: f.block, conn: conn, log: log, ledger: f.ledger, noteSighting: f.watcher.noteSighting}
	at, err := s.survey(ctx, planner)
	// It may find the log lost, or a table just renamed.
	for tries := 1; errors.Is(err, capture.ErrReplan) && tries < mostSurveys; tries++ {
		at, err = s.survey(ctx, planner)
	}
	if err != nil {
		return nil, err
	}
	return newReader(at, f.ledger, f.confirmer, f.watcher, releases), nil
}

// Ack implements [capture.Feed].
func (f *Feed) Ack(_ context.Context, data []byte) error {
	t, ours, err := readToken(data)
	if ours && err == nil {
		f.confirmer.confirm(t)
	}
	return err
}

// Limit implements [capture.Limiter].
func (f *Feed) Limit(ctx context.Context) {
	if limit := f.block.options.Limit; limit > 0 && noted(f.block.env) {
		// A server that is out of reach also fails the listing.
		_ = f.watcher.look(ctx, &gauge{limit: limit})
		f.watcher.start()
	}
}

// Backlog implements [sdk.Backlogger].
func (f *Feed) Backlog(ctx context.Context) (sdk.Backlog, error) { return f.watcher.backlog(ctx) }

// Close stops the watcher.
func (f *Feed) Close() error { return f.watcher.close() }
