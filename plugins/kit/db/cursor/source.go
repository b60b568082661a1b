// Package cursor finds a database's changes by polling a column that rises whenever a row is
// written. It only reads the database, and keeps its place in the node's state. It sees no deletes.
//
// Each table has a floor, below which no row can still be committed. A poll reads all the rows from
// there on, with those whose cursor is null, by one statement, so ties need no order. A ledger has
// a digest of each such row as it was last sent, and only those that differ are sent again.
package cursor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Mode is the value of the setting mode that chooses this package.
const Mode = "cursor"

// A Source is also an [sdk.Copier], an [sdk.Waiter], an [sdk.Acker], an [sdk.Scanner], an
// [sdk.Detacher] and an [sdk.Backlogger]. It is no [capture.Feed], since it stores state with each batch of a copy.
type Source struct {
	env      *sdk.Env
	settings Settings
	dialect  tables.Dialect
	link     tables.Link
	copier   *snapshot.Source
	// former looks after what the block may have put in the database in another mode.
	former  *capture.Source
	timer   timer
	advisor advisor
	// started is set once the first read has cleared up after earlier runs and modes.
	started bool
	// doubts are those that were last reported, or nil.
	doubts *capture.Plan
}

// New returns a source that connects when it is first used. The settings have passed
// [Settings.CheckMode], and the dialect's sessions must be [Conn]s. It first takes over from any of the earlier feeds.
func New(env *sdk.Env, s Settings, common snapshot.Settings, d tables.Dialect, earlier ...capture.Predecessor) (*Source, error) {
	timing, err := common.Timing()
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	common.Polled = true
	former, err := capture.New(env, common, d, successor{}, earlier...)
	if err != nil {
		return nil, err
	}
	return &Source{
		env: env, settings: s, dialect: d, link: tables.Link{Dialect: d}, copier: snapshot.NewFollowed(env, common, d), former: former,
		timer: timer{env: env, timing: timing}, advisor: advisor{env: env, told: map[advice]bool{}},
	}, nil
}

func (s *Source) scratchDir() string { return filepath.Join(s.env.DataDir, "poll") }

// Read implements [sdk.Source].
func (s *Source) Read(ctx context.Context, emit capture.Emit) error {
	if err := s.start(ctx, emit); err != nil {
		return err
	}
	s.copier.EndFreshCopies()
	due, err := s.timer.due(ctx)
	if err != nil {
		return err
	}
	if s.timer.slow() {
		defer s.link.Close()
	}
	began := time.Now()
	tracks, err := s.plan(ctx)
	if err != nil {
		return err
	}
	space := &room{dir: s.scratchDir(), free: listMemory}
	for _, t := range tracks {
		t.sent.room = space
	}
	r := &round{
		env: s.env, link: &s.link, copier: s.copier, advisor: &s.advisor, overlap: s.settings.Overlap, emit: emit,
		spool: scratch{room: space}, cost: time.Since(began),
	}
	defer func() {
		r.spool.discard()
		for _, t := range tracks {
			t.sent.discard()
		}
	}()
	s.copier.Rewind()
	if err := s.announce(ctx, tracks, emit); err != nil {
		return err
	}
	if err := r.run(ctx, tracks, due); err != nil {
		return err
	}
	if len(r.failures) > 0 || !due {
		return errors.Join(r.failures...)
	}
	if state := s.timer.polled(began, r.cost); state != nil {
		return emit(new(sdk.Batch), sdk.Checkpoint{State: state})
	}
	return nil
}

func (s *Source) announce(ctx context.Context, tracks []*track, emit capture.Emit) error {
	units := make([]*snapshot.Unit, len(tracks))
	for i, t := range tracks {
		units[i] = t.Unit
	}
	return s.link.Use(ctx, func(conn tables.Conn) error { return s.copier.Herald().Announce(ctx, conn, units, emit) })
}

func (s *Source) start(ctx context.Context, emit capture.Emit) error {
	if s.started {
		return nil
	}
	if err := os.RemoveAll(s.scratchDir()); err != nil {
		return err
	}
	err := takeOver(ctx, s.env, s.former, emit)
	s.started = err == nil
	return err
}

// plan returns the tables as they are now, parents first, and reports those that cannot be polled.
func (s *Source) plan(ctx context.Context) (tracks []*track, err error) {
	positions, err := readPositions(ctx, s.env)
	if err != nil {
		return nil, err
	}
	var known []tables.Ref
	for _, p := range positions {
		known = append(known, tables.Ref{Name: p.Table})
	}
	var plan *capture.Plan
	var definitions map[*snapshot.Unit]string
	err = withConn(ctx, &s.link, func(conn Conn) (err error) {
		plan, err = capture.NewWholePlan(ctx, conn, s.copier, known)
		if err != nil {
			return err
		}
		definitions, err = inspect(ctx, conn, plan)
		return err
	})
	if err != nil {
		return nil, err
	}
	list, err := s.settings.pollable(plan)
	if err != nil {
		return nil, err
	}
	if s.doubts == nil || !slices.Equal(s.doubts.Doubts, plan.Doubts) {
		if err := plan.Report(ctx, s.env); err != nil {
			return nil, err
		}
		s.doubts = &capture.Plan{Doubts: plan.Doubts}
	}
	for _, t := range list {
		t.definition = definitions[t.Unit]
		tracks = append(tracks, &track{table: t, at: positions[t.ID]})
	}
	return tracks, nil
}

// Copy implements [sdk.Copier]. A row that has changed since the last poll is sent again by the next.
func (s *Source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	tracks, err := s.plan(ctx)
	if err != nil {
		return err
	}
	var units []*snapshot.Unit
	bySent := map[string]*track{}
	for _, t := range tracks {
		units = append(units, t.copyUnit(t.at))
		bySent[t.Sent.Name] = t
	}
	return s.copier.CopyUnits(ctx, units, from, func(b *sdk.Batch, next []byte) error {
		run := b.Rows[0]
		t := bySent[run.File.Name]
		if err := t.nextList(s.env).add(t.digestsOf(run)); err != nil {
			return fmt.Errorf("note the rows that are copied: %w", err)
		}
		return emit(b, next)
	})
}

// Wait implements [sdk.Waiter].
func (s *Source) Wait(ctx context.Context) error {
	s.timer.wait(ctx)
	return nil
}

// Ack implements [sdk.Acker].
func (s *Source) Ack(ctx context.Context, token []byte) error {
	if snapshot.IsToken(token) {
		return s.copier.Ack(ctx, token)
	}
	return s.former.Ack(ctx, token)
}

// Scan implements [sdk.Scanner].
func (s *Source) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	return s.copier.Scan(ctx, t, emit)
}

// Detach implements [sdk.Detacher]. Only another mode can have left anything.
func (s *Source) Detach(ctx context.Context, force bool) error { return s.former.Detach(ctx, force) }

// Close ends the sessions.
func (s *Source) Close() error { return errors.Join(s.link.Close(), s.former.Close()) }
