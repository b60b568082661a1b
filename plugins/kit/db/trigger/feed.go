// Package trigger is the [capture.Feed] that works by triggers. They write each change as an
// entry in a buffer table, which package buffer describes and a dialect implements.
//
// Entries are numbered when they are made, not when they commit, so there is no
// cursor: it reads the lowest that are not on their way to the outbox, and deletes
// exactly those that have reached it.
//
// A survey installs the triggers, looks for changes that fired none, and leaves a site. A reader
// sends that site's entries. The flight knows which are on their way, and the sweeper deletes them.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// lastSweepTimeout bounds what a stop spends on deleting entries.
const lastSweepTimeout = 2 * time.Second

// Options are the settings that only some databases have.
type Options struct {
	// KeysOnly has the triggers name no column but the key.
	KeysOnly bool
	// Inlets has each table's triggers write to a table of their own. See [buffer.Gatherer].
	Inlets bool
}

// A Feed is also a [capture.Detacher], a [capture.Versioner] and an [sdk.Backlogger]. It owns what outlasts a reader.
type Feed struct {
	block    block
	flight   *flight
	sweeper  *sweeper
	disorder *disorder
	dialect  tables.Dialect
	// resumed is set once the stored position has been read.
	resumed bool
}

// New returns the feed of an extract block. The dialect's sessions must be [buffer.Conn]s.
func New(env *sdk.Env, o Options, d tables.Dialect) *Feed {
	b, f := newBlock(env, o), newFlight()
	return &Feed{
		block: b, flight: f, sweeper: &sweeper{name: b.name, flight: f, link: tables.Link{Dialect: d}}, disorder: new(disorder),
		dialect: d,
	}
}

// withTriggers returns a session as one that can have triggers.
func withTriggers(session tables.Conn) (buffer.Conn, error) {
	conn, ok := session.(buffer.Conn)
	if !ok {
		return nil, sdk.Invalid(errors.New(`this kind of database cannot capture changes by triggers; set mode = "copy"`))
	}
	return conn, nil
}

// Prepare implements [capture.Feed].
func (f *Feed) Prepare(ctx context.Context, session tables.Conn, planner capture.Planner) (capture.Reader, error) {
	conn, err := withTriggers(session)
	if err != nil {
		return nil, err
	}
	if err := f.resume(ctx); err != nil {
		return nil, err
	}
	at, err := survey(ctx, f.block, conn, planner, f.flight)
	if err != nil {
		return nil, err
	}
	return newReader(at, f.flight, f.sweeper, f.disorder), nil
}

// resume reads the stored position. The state cannot go back under a running source, so once is enough.
func (f *Feed) resume(ctx context.Context) error {
	if f.resumed {
		return nil
	}
	p, err := readPosition(ctx, f.block.env)
	if err != nil {
		return err
	}
	f.disorder.resume(p.Split)
	f.flight.resume(p.Batches, p.Leftover)
	f.resumed = true
	return nil
}

// Ack implements [capture.Feed].
func (f *Feed) Ack(ctx context.Context, data []byte) error {
	t, ours, err := readToken(data)
	if err != nil || !ours {
		return err
	}
	if err := f.sweeper.ack(ctx, t); err != nil {
		return fmt.Errorf("delete what has been sent from %s: %w", f.block.name, err)
	}
	return nil
}

// Versions implements [capture.Versioner].
func (f *Feed) Versions(ctx context.Context, conn tables.Conn) (capture.Attach, error) {
	store, err := conflict.Existing(ctx, conn)
	if err != nil {
		return nil, err
	}
	_, records, err := existingRecords(ctx, conn)
	if err != nil {
		return nil, err
	}
	original := sdk.Version{Clock: conflict.Original, Node: f.block.author(records)}
	return func(ctx context.Context, u *snapshot.Unit, run *sdk.Rows) (*sdk.Rows, error) {
		return store.Attach(ctx, conn, rowkey.NewIndex(u.Local, u.Local.Key()), run, original)
	}, nil
}

// Close deletes the leftover, unless the application is at work, and ends the feed's own sessions.
func (f *Feed) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastSweepTimeout)
	defer cancel()
	// What stays is deleted by a later run.
	_ = f.sweeper.tidy(ctx, true)
	return f.sweeper.close()
}
