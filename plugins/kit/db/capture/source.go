// Package capture is the extract block of every database, where it follows changes.
//
// It installs triggers, copies the tables, and then empties the triggers' buffer.
// Entries are numbered when they are made, not when they commit, so there is no
// cursor: it reads the lowest that are not on their way to the outbox, and deletes
// exactly those that have reached it.
package capture

import (
	"context"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// The buffer is polled after a twentieth of the time for which it has been empty,
	// within these bounds. Any sooner, a trickle makes packets faster than they can be
	// applied. NOTIFY would make the application's commits take turns, and refuse two-phase ones.
	shortestPause, longestPause = 20 * time.Millisecond, time.Second
	// shapeEvery is how often to look for new tables and lost triggers.
	shapeEvery = 10 * time.Second
	// begunKey is in the state once the first copy is whole.
	begunKey = "capture/begun"
)

// Options are the settings that only some databases have.
type Options struct {
	// KeysOnly has the triggers name no column but the key.
	KeysOnly bool
}

// New returns the source that the settings ask for. It connects when it is first used.
func New(env *sdk.Env, s snapshot.Settings, o Options, d tables.Dialect) sdk.Source {
	copier := snapshot.New(env, s, d)
	if !s.Captures() {
		return copier
	}
	id := tables.ID(env.Node, env.Pipeline, env.Block)[:12]
	return &source{
		Options: o, env: env, copier: copier, link: tables.Link{Dialect: d}, flight: flight{link: tables.Link{Dialect: d}},
		id: id, name: tables.BufferPrefix + id, prefix: tables.OwnPrefix + id + "_", limit: firstLimit,
	}
}

type source struct {
	Options
	env    *sdk.Env
	copier *snapshot.Source
	// name is the buffer's, and prefix starts the triggers'.
	id, name, prefix string
	flight           flight

	// mu guards the rest, since a Wait that was cancelled may outlast its call.
	mu   sync.Mutex
	link tables.Link
	// site is nil until the database has been surveyed, and again after any fault.
	site *site
	// woken is set if Wait saw entries, and busy is when there last were some.
	woken bool
	busy  time.Time
	// limit is how many entries to list for a batch.
	limit    int
	disorder disorder
	// resumed is set once the stored position has been read.
	resumed bool
	// session is the one that the site was surveyed in.
	session tables.Conn
	// hang is set if the connection hung during Wait, whose errors xflow does not show.
	hang error
}

func (s *source) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flight.close()
	return s.link.Close()
}

func (s *source) use(ctx context.Context, f func(buffer.Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link.Use(ctx, func(conn tables.Conn) error {
		if conn != s.session {
			// The database may have crashed, or been restored.
			s.site, s.session = nil, conn
		}
		err := f(conn.(buffer.Conn))
		if err != nil {
			s.site, err = nil, conn.(buffer.Conn).Advise(ctx, err)
		}
		return err
	})
}

// Read implements [sdk.Source].
func (s *source) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if err := s.swapHang(nil); err != nil {
		return err
	}
	return s.use(ctx, func(conn buffer.Conn) error {
		// All that reached the outbox has been acknowledged by now; the rest is read again.
		s.flight.reset()
		s.copier.Rewind()
		if s.site != nil && (!s.woken || time.Since(s.site.checked) > shapeEvery) {
			if err := s.checkShape(ctx, conn); err != nil {
				return err
			}
		}
		s.woken = false
		if err := s.survey(ctx, conn); err != nil {
			return err
		}
		if err := s.checkHandover(ctx, conn); err != nil {
			return err
		}
		for {
			if err := s.readOnce(ctx, conn, emit); err != nil || s.site != nil {
				return err
			}
		}
	})
}

// readOnce leaves no site if a table has changed under it. A table that needs another
// copy gets it after the waiting changes, which the target can then follow in order.
func (s *source) readOnce(ctx context.Context, conn buffer.Conn, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if err := s.survey(ctx, conn); err != nil {
		return err
	}
	if err := s.checkWitnesses(ctx, conn); err != nil || s.site == nil {
		return err
	}
	at := s.site
	copyTables := func() error {
		if at.copied {
			return nil
		}
		at.copied = true
		k := s.newCopying(conn)
		return s.copier.Continue(ctx, func(b *sdk.Batch, c sdk.Checkpoint) error {
			return k.complete(ctx, b.Rows[0], func(b *sdk.Batch) error { return emit(b, c) })
		})
	}
	if begun, err := s.begun(ctx); err != nil {
		return err
	} else if !begun {
		if err := copyTables(); err != nil {
			return err
		}
		if err := emit(&sdk.Batch{}, sdk.Checkpoint{State: map[string][]byte{begunKey: {1}}}); err != nil {
			return err
		}
	}
	if err := s.drain(ctx, conn, emit); err != nil || s.site == nil {
		return err
	}
	if err := s.checkWitnesses(ctx, conn); err != nil || s.site == nil {
		return err
	}
	return copyTables()
}

// begun reports whether the first copy is whole.
func (s *source) begun(ctx context.Context) (bool, error) {
	if s.site != nil && s.site.copied {
		return true, nil
	}
	for _, err := range s.env.State(ctx, begunKey) {
		return true, err
	}
	return false, nil
}

// Copy implements [sdk.Copier]. The changes that wait meanwhile follow it, and bring
// each row that they concern to its present state again.
func (s *source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	return s.use(ctx, func(conn buffer.Conn) error {
		s.site = nil
		if err := s.survey(ctx, conn); err != nil {
			return err
		}
		k := s.newCopying(conn)
		return s.copier.Copy(ctx, from, func(b *sdk.Batch, cursor []byte) error {
			return k.complete(ctx, b.Rows[0], func(b *sdk.Batch) error { return emit(b, cursor) })
		})
	})
}

// Scan implements [sdk.Scanner].
func (s *source) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	if !s.env.Versioned || t.Name == "" {
		return s.copier.Scan(ctx, t, emit)
	}
	return s.use(ctx, func(conn buffer.Conn) error {
		store, err := conflict.Existing(ctx, conn)
		var records []*buffer.Record
		if store != nil && err == nil {
			var register buffer.Register
			if register.Table, err = tables.Existing(ctx, conn, buffer.RegisterLayout); err == nil {
				records, err = register.Records(ctx, conn)
			}
		}
		if err != nil {
			return err
		}
		original := sdk.Version{Clock: conflict.Original, Node: s.author(records)}
		return s.copier.ScanUnits(ctx, t.Name, func(u *snapshot.Unit, run *sdk.Rows) error {
			run, err := store.Attach(ctx, conn, rowkey.NewIndex(u.Local, u.Local.Key()), run, original)
			if err != nil {
				return err
			}
			return emit(run)
		})
	})
}
