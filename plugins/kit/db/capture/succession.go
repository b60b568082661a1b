package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// When a block's mode is edited, the new feed begins to record, and then the old one sends all that it has. One
// checkpoint then puts the new feed's state in the place of the old one's. Its token has the old feed removed from the database.

// retirePrefix is followed, in that token, by the old feed's name.
const retirePrefix = "retire 1:"

// A Predecessor is the [Feed] of a mode that the block may have had before. Its readers are [Testator]s.
type Predecessor interface {
	Feed
	Detacher
	// Name is the mode, as in the settings.
	Name() string
	// Present reports whether it is recording changes. It may remove what an unfinished set-up has left.
	Present(ctx context.Context, conn tables.Conn) (bool, error)
	// Owns reports whether a token is one that its readers emit.
	Owns(token []byte) bool
	// StateKeys lists all that its readers may have stored.
	StateKeys() []string
	// Retire removes it from the database, whatever it has not sent. It runs as Ack does, and may be repeated.
	Retire(ctx context.Context, conn tables.Conn) error
}

// An Incumbent is a [Feed] that may have been recording since before a predecessor was set up,
// as when an edit of the mode is undone before it has taken effect.
type Incumbent interface {
	// Continuous reports whether the state, at the last rewind, had its place. No predecessor then has anything to add.
	Continuous() bool
}

// A Testator is a [Reader] whose feed another may take over from.
type Testator interface {
	// Legacies is by the names that the tables travel under.
	Legacies() map[string]Legacy
}

// An Heir is a [Reader] that need not copy again what a predecessor has copied. Any other makes copies of its own.
type Heir interface {
	// Inherit is the only call that it gets before it is dropped. It returns what to store in the state.
	Inherit(ctx context.Context, legacies map[string]Legacy) (state map[string][]byte, err error)
}

// A succession is a block's feed, which first takes over from any predecessor.
type succession struct {
	env     *sdk.Env
	dialect tables.Dialect
	feed    Feed
	earlier []Predecessor
	// query is set if the block now reads a query, in place of tables.
	query bool
	// absent has those that have been found not to be present, and handed those that this call from xflow has taken over from.
	absent, handed map[Predecessor]bool
}

func newSuccession(env *sdk.Env, s snapshot.Settings, d tables.Dialect, feed Feed, earlier []Predecessor) *succession {
	return &succession{
		env: env, dialect: d, feed: feed, earlier: earlier, query: s.Query != "",
		absent: map[Predecessor]bool{}, handed: map[Predecessor]bool{},
	}
}

// rewind starts a call from xflow, and reports whether the reader must be dropped.
func (s *succession) rewind(ctx context.Context) (moved bool, err error) {
	// A predecessor has been retired by now, unless the checkpoint that took over from it was not stored.
	moved = len(s.handed) > 0
	clear(s.handed)
	feeds := []Feed{s.feed}
	for _, p := range s.earlier {
		if !s.absent[p] {
			feeds = append(feeds, p)
		}
	}
	for _, feed := range feeds {
		if r, ok := feed.(Rewinder); ok {
			went, err := r.Rewind(ctx)
			if err != nil {
				return true, err
			}
			moved = moved || went
		}
	}
	return moved, nil
}

// Prepare implements [Feed].
func (s *succession) Prepare(ctx context.Context, conn tables.Conn, planner Planner) (Reader, error) {
	old, err := s.predecessor(ctx, conn)
	if err != nil {
		return nil, err
	}
	next, err := s.feed.Prepare(ctx, conn, planner)
	if err != nil || old == nil {
		return next, err
	}
	last, err := s.lastReader(ctx, conn, planner, old)
	if err != nil {
		closeReader(next)
		return nil, fmt.Errorf("take over from mode %q, which xflow detach would give up: %w", old.Name(), err)
	}
	return &handover{Reader: last, old: old, next: next, done: func() { s.handed[old] = true }}, nil
}

func (s *succession) lastReader(ctx context.Context, conn tables.Conn, planner Planner, old Predecessor) (Reader, error) {
	if _, versions := old.(Versioner); s.query || (s.env.Versioned && !versions) {
		return abandoner{env: s.env, mode: old.Name()}, nil
	}
	return old.Prepare(ctx, conn, planner)
}

// predecessor returns one that is present and has changes to hand over, or nil.
func (s *succession) predecessor(ctx context.Context, conn tables.Conn) (Predecessor, error) {
	for _, p := range s.earlier {
		if s.absent[p] || s.handed[p] {
			continue
		}
		present, err := p.Present(ctx, conn)
		if err != nil {
			return nil, err
		}
		if present {
			if incumbent, ok := s.feed.(Incumbent); !ok || !incumbent.Continuous() {
				return p, nil
			}
			if err := s.retire(ctx, p); err != nil {
				return nil, err
			}
		}
		s.absent[p] = true
	}
	return nil, nil
}

// Ack implements [Feed].
func (s *succession) Ack(ctx context.Context, token []byte) error {
	name, retires := bytes.CutPrefix(token, []byte(retirePrefix))
	for _, p := range s.earlier {
		switch {
		case retires && p.Name() == string(name):
			return s.retire(ctx, p)
		case p.Owns(token):
			return p.Ack(ctx, token)
		}
	}
	if retires {
		// The mode has been edited back.
		return nil
	}
	return s.feed.Ack(ctx, token)
}

func (s *succession) retire(ctx context.Context, p Predecessor) error {
	link := tables.Link{Dialect: s.dialect}
	defer link.Close()
	if err := link.Use(ctx, func(conn tables.Conn) error { return p.Retire(ctx, conn) }); err != nil {
		return fmt.Errorf("remove what mode %q kept in the database: %w", p.Name(), err)
	}
	s.env.Log.Info("the block has a new mode, and what the old one kept in the database has been removed", "old_mode", p.Name())
	return nil
}

// detaches reports whether any feed may keep something in the database.
func (s *succession) detaches() bool {
	_, ok := s.feed.(Detacher)
	return ok || len(s.earlier) > 0
}

// detach removes every feed, since the block may have had any mode when it last ran.
func (s *succession) detach(ctx context.Context, conn tables.Conn, force bool) error {
	for _, p := range s.earlier {
		present, err := p.Present(ctx, conn)
		if present {
			err = p.Detach(ctx, conn, force)
		}
		if err != nil {
			return err
		}
	}
	if detacher, ok := s.feed.(Detacher); ok {
		return detacher.Detach(ctx, conn, force)
	}
	return nil
}

// Close closes every feed.
func (s *succession) Close() error {
	feeds := []Feed{s.feed}
	for _, p := range s.earlier {
		feeds = append(feeds, p)
	}
	var errs []error
	for _, feed := range feeds {
		if closer, ok := feed.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}
