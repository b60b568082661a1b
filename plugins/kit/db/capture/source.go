package capture

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/sdk"
)

// begunKey is in the state once the first copy is whole.
const begunKey = "capture/begun"

// A Source is also an [sdk.Copier], an [sdk.Waiter], an [sdk.Acker], an [sdk.Scanner],
// an [sdk.Detacher] and an [sdk.Backlogger].
type Source struct {
	env     *sdk.Env
	dialect tables.Dialect
	feed    Feed
	copier  *snapshot.Source
	session session
	// hang keeps for Read the error of a connection that hung during Wait, whose errors xflow does not show.
	hang atomic.Pointer[error]
}

// New returns a source that copies what the settings choose, and then follows feed.
// It first takes over from whichever of the earlier feeds is present. It connects when it is first used.
func New(env *sdk.Env, s snapshot.Settings, d tables.Dialect, feed Feed, earlier ...Predecessor) (*Source, error) {
	if _, ok := feed.(Versioner); env.Versioned && !ok {
		return nil, sdk.Invalid(errors.New(`mode: it gives changes no versions, which a load with conflict = "newest" needs`))
	}
	copier := snapshot.NewFollowed(env, s, d)
	return &Source{
		env: env, dialect: d, feed: feed, copier: copier,
		session: session{feeds: newSuccession(env, s, d, feed, earlier), planner: copier, link: tables.Link{Dialect: d}},
	}, nil
}

// Begun reports whether the state shows that the block's first copy is whole.
func Begun(ctx context.Context, env *sdk.Env) (bool, error) {
	for _, err := range env.State(ctx, begunKey) {
		return true, err
	}
	return false, nil
}

// Read implements [sdk.Source]. A table that needs another copy gets it after the
// waiting changes, which the target can then follow in order.
func (s *Source) Read(ctx context.Context, emit Emit) error {
	if hang := s.hang.Swap(nil); hang != nil {
		return *hang
	}
	return s.session.use(ctx, func(conn tables.Conn) error {
		herald := s.copier.Herald()
		s.copier.Rewind()
		if err := s.session.rewind(ctx); err != nil {
			return err
		}
		err := s.session.follow(ctx, func(f *follower) error {
			if err := f.Resume(ctx); err != nil {
				return err
			}
			if err := herald.Announce(ctx, conn, f.Units(), emit); err != nil {
				return err
			}
			return s.begin(ctx, f, emit)
		})
		if err != nil {
			return err
		}
		return s.session.follow(ctx, func(f *follower) error {
			if err := herald.Announce(ctx, conn, f.Units(), emit); err != nil {
				return err
			}
			if err := s.readChanges(ctx, conn, f, emit); err != nil {
				return err
			}
			if err := herald.Refresh(ctx, conn); err != nil {
				return err
			}
			return s.copyOwed(ctx, f, emit)
		})
	})
}

func (s *Source) readChanges(ctx context.Context, conn tables.Conn, f *follower, emit Emit) (err error) {
	if !f.copied {
		if emit, err = s.copier.Introducing(ctx, conn, f.Units(), emit); err != nil {
			return err
		}
	}
	return f.Read(ctx, s.copier.Herald().Watching(emit))
}

// begin finishes the first copy, unless that is whole.
func (s *Source) begin(ctx context.Context, f *follower, emit Emit) error {
	if f.copied {
		return nil
	}
	begun, err := Begun(ctx, s.env)
	if err != nil || begun {
		return err
	}
	if err := s.copyOwed(ctx, f, emit); err != nil {
		return err
	}
	return emit(&sdk.Batch{}, sdk.Checkpoint{State: map[string][]byte{begunKey: {1}}})
}

// copyOwed copies those of a reader's units that have not been copied whole.
func (s *Source) copyOwed(ctx context.Context, f *follower, emit Emit) error {
	if f.copied {
		return nil
	}
	if err := record(ctx, f.Reader, emit); err != nil {
		return err
	}
	err := s.copier.Continue(ctx, f.Units(), completing(ctx, f.Reader, dating(ctx, s, emit)))
	f.copied = err == nil
	return err
}

// completing returns an emit that passes each batch of a copy through the reader, if that is a [Completer].
func completing[Place any](ctx context.Context, r Reader, emit func(*sdk.Batch, Place) error) func(*sdk.Batch, Place) error {
	completer, ok := r.(Completer)
	if !ok {
		return emit
	}
	return func(b *sdk.Batch, place Place) error {
		b, err := completer.Complete(ctx, b.Rows[0])
		if err != nil {
			return err
		}
		return emit(b, place)
	}
}

// Copy implements [sdk.Copier]. The changes that wait meanwhile follow it, and bring
// each row that they concern to its present state again.
func (s *Source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	return s.session.use(ctx, func(tables.Conn) error {
		// It has a reader of its own, which sees the tables as they are now.
		s.session.drop()
		defer s.session.drop()
		if err := s.session.rewind(ctx); err != nil {
			return err
		}
		return s.session.follow(ctx, func(f *follower) error {
			return s.copier.CopyUnits(ctx, f.Units(), from, completing(ctx, f.Reader, dating(ctx, s, emit)))
		})
	})
}

// Wait implements [sdk.Waiter].
func (s *Source) Wait(ctx context.Context) error {
	for due := false; !due && ctx.Err() == nil; {
		err := s.session.use(ctx, func(tables.Conn) (err error) {
			due, err = s.session.wait(ctx)
			return err
		})
		if errors.Is(err, watchdog.ErrHung) {
			s.hang.Store(&err)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// Ack implements [sdk.Acker].
func (s *Source) Ack(ctx context.Context, token []byte) error {
	if snapshot.IsToken(token) {
		return s.copier.Ack(ctx, token)
	}
	return s.session.feeds.Ack(ctx, token)
}

// Backlog implements [sdk.Backlogger]. It is empty unless the feed is one too.
func (s *Source) Backlog(ctx context.Context) (sdk.Backlog, error) {
	feed, ok := s.feed.(sdk.Backlogger)
	if !ok {
		return sdk.Backlog{}, nil
	}
	return feed.Backlog(ctx)
}

// Scan implements [sdk.Scanner].
func (s *Source) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	if limiter, ok := s.feed.(Limiter); ok && t.Name == "" {
		limiter.Limit(ctx)
	}
	versioner, ok := s.feed.(Versioner)
	if !ok || !s.env.Versioned || t.Name == "" {
		return s.copier.Scan(ctx, t, emit)
	}
	return s.session.use(ctx, func(conn tables.Conn) error {
		attach, err := versioner.Versions(ctx, conn)
		if err != nil {
			return err
		}
		return s.copier.ScanUnits(ctx, t.Name, func(u *snapshot.Unit, run *sdk.Rows) error {
			run, err := attach(ctx, u, run)
			if err != nil {
				return err
			}
			return emit(run)
		})
	})
}

// Detach implements [sdk.Detacher].
func (s *Source) Detach(ctx context.Context, force bool) error {
	if !s.session.feeds.detaches() || s.dialect.Absent() {
		return nil
	}
	return s.session.use(ctx, func(conn tables.Conn) error {
		s.session.drop()
		return s.session.feeds.detach(ctx, conn, force)
	})
}

// Close ends the session, and closes the feed.
func (s *Source) Close() error { return s.session.close() }
