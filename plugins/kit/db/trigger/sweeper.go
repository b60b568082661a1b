package trigger

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// largestLeftover is the size at which one is deleted however busy the application is.
const largestLeftover = 16 << 20

// A sweeper deletes the entries that have reached the outbox, and has the database count their batches.
type sweeper struct {
	// name is the buffer's.
	name   string
	flight *flight
	// watching is set once a reader waits, and so will notice when the application pauses.
	watching atomic.Bool

	// mu guards the rest. It has a session of its own, as acknowledgements come beside reads.
	mu   sync.Mutex
	link tables.Link
	// buffer and register are valid while located is set.
	located  bool
	buffer   tables.Ref
	register buffer.Register
	gauge    gauge
}

func (s *sweeper) keepWatch() { s.watching.Store(true) }

func (s *sweeper) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link.Close()
}

// use calls f, unless the buffer has been dropped.
func (s *sweeper) use(ctx context.Context, f func(buffer.Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.link.Use(ctx, func(session tables.Conn) error {
		conn, err := withTriggers(session)
		if err != nil {
			return err
		}
		if err := s.locate(ctx, conn); err != nil || !s.located {
			return err
		}
		return f(conn)
	})
	if err != nil {
		s.located = false
	}
	return err
}

func (s *sweeper) locate(ctx context.Context, conn buffer.Conn) error {
	if s.located {
		return nil
	}
	ref, found, err := findBuffer(ctx, conn, s.name)
	if err != nil || !found {
		return err
	}
	s.register.Table, err = tables.Existing(ctx, conn, buffer.RegisterLayout)
	s.buffer = ref
	s.located = err == nil
	return err
}

// ack deletes a batch's entries, or else adds them to the leftover.
func (s *sweeper) ack(ctx context.Context, t token) error {
	if t.left.Batch != 0 {
		s.flight.land(t)
		return s.tidy(ctx, !s.watching.Load())
	}
	err := s.use(ctx, func(conn buffer.Conn) error {
		if err := conn.Begin(ctx, tables.Write); err != nil {
			return err
		}
		if err := buffer.Delete(ctx, conn, s.buffer, t.seqs); err != nil {
			return err
		}
		if err := countBatch(ctx, conn, s.register, s.name, t); err != nil {
			return err
		}
		return conn.Commit(ctx)
	})
	if err == nil {
		s.flight.land(t)
	}
	return err
}

// tidy deletes a leftover that has outgrown its bound. With lastChance set there may be no
// pause to wait for, so it also deletes one if the application has made no entry since.
func (s *sweeper) tidy(ctx context.Context, lastChance bool) error {
	left, ok := s.flight.leftover()
	if !ok {
		return nil
	}
	return s.use(ctx, func(conn buffer.Conn) error {
		size, err := s.gauge.measure(ctx, conn, s.buffer, left)
		if err != nil {
			return err
		}
		highest, err := buffer.Highest(ctx, conn, s.buffer)
		if err != nil {
			return err
		}
		if size >= largestLeftover || (lastChance && highest == left.Seq) {
			_, err = s.delete(ctx, conn, left)
		}
		return err
	})
}

// sweep deletes the leftover, if there is one. It reports whether the database has lost it instead.
func (s *sweeper) sweep(ctx context.Context) (lost bool, err error) {
	left, ok := s.flight.leftover()
	if !ok {
		return false, nil
	}
	deleted := false
	err = s.use(ctx, func(conn buffer.Conn) (err error) {
		deleted, err = s.delete(ctx, conn, left)
		return err
	})
	return !deleted, err
}

// delete removes a leftover and counts its batches, in one transaction. If the buffer does
// not have it, the entries there have not been sent, and the count must go on showing that.
func (s *sweeper) delete(ctx context.Context, conn buffer.Conn, left leftover) (deleted bool, err error) {
	if err := conn.Begin(ctx, tables.Write); err != nil {
		return false, err
	}
	present, err := left.isIn(ctx, conn, s.buffer)
	if err != nil {
		return false, err
	}
	if !present {
		return false, conn.Commit(ctx)
	}
	if err := tables.Run(ctx, conn, fmt.Sprintf("DELETE FROM %s WHERE seq <= %d", s.buffer.SQL, left.Seq)); err != nil {
		return false, err
	}
	if err := countLeftover(ctx, conn, s.register, s.name, left); err != nil {
		return false, err
	}
	if err := conn.Commit(ctx); err != nil {
		return false, err
	}
	s.gauge = gauge{}
	s.flight.forget(left)
	return true, nil
}
